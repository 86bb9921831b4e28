// The collectives of kernels-cl/collectives.cl, with the same contract and results, built on
// shuffles. Groups are whole warps.

constexpr uint WARP = 32;
constexpr uint ALL_LANES = 0xffffffffu;

struct GroupScratch {
    uint warp_totals[1024 / WARP];
};

struct PrefixSum {
    uint before;
    uint total;
};

uint warp_inclusive_sum(uint value)
{
    for (uint step = 1; step < WARP; step *= 2) {
        const uint lower = __shfl_up_sync(ALL_LANES, value, step);
        value += threadIdx.x % WARP >= step ? lower : 0;
    }
    return value;
}

PrefixSum group_prefix_sum(const uint value, GroupScratch *scratch)
{
    const uint lane = threadIdx.x % WARP;
    const uint warp = threadIdx.x / WARP;
    const uint within_warp = warp_inclusive_sum(value);
    if (lane == WARP - 1)
        scratch->warp_totals[warp] = within_warp;
    __syncthreads();

    // Every warp scans the totals for itself, which saves a second barrier.
    const uint warp_total = lane < blockDim.x / WARP ? scratch->warp_totals[lane] : 0;
    const uint across_warps = warp_inclusive_sum(warp_total);
    const uint before_warp = __shfl_sync(ALL_LANES, across_warps - warp_total, warp);
    return {before_warp + within_warp - value, __shfl_sync(ALL_LANES, across_warps, WARP - 1)};
}

uint group_sum(const uint value, GroupScratch *scratch)
{
    return group_prefix_sum(value, scratch).total;
}
