// Faults modelled on the root causes in public bug reports; none of the code is from those projects.
// The launch, FAULT and the markers are as in shapes.cl.
#define GROUP 128
#define ARGS __global const int *in, __global int *out, __global int *scratch, int n
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// A channel's energy is read while its samples are still added: https://github.com/cms-sw/cmssw/pull/45452
// Finds: race
__kernel void channel_sum_read_before_barrier(ARGS) {
    __local int energy[GROUP / 8];
    int t = get_local_id(0), i = get_global_id(0), channel = t / 8, sample = t % 8;
    if (sample == 0) energy[channel] = 0;
    SYNC;
    atomic_add(&energy[channel], in[i]); // !
    if (!FAULT) SYNC;
    if (sample == 0) out[i / 8] = energy[channel]; // !
}

// Threads with no cell leave before clustering's barriers: https://github.com/acts-project/traccc/pull/338
// Finds: barrier-divergence
__kernel void idle_threads_leave_label_propagation(ARGS) {
    __local int label[GROUP];
    int t = get_local_id(0), i = get_global_id(0), cells = 90 + 10 * get_group_id(0);
    if (FAULT && t >= cells) return; // !
    bool joins_left = t > 0 && t < cells && in[i] % 4 != 0;
    label[t] = t;
    for (int pass = 0; pass < 3; ++pass) {
        SYNC; // !
        int lowest = label[joins_left ? t - 1 : t];
        SYNC; // !
        label[t] = lowest;
    }
    if (t < cells) out[i] = label[t];
}

// Cluster ids follow arrival, and a later tie follows the ids: https://github.com/cms-sw/cmssw/pull/51399
// Finds: order-dependence
__kernel void tie_broken_by_arrival_id(ARGS) {
    __local int clusters, best;
    int t = get_local_id(0), i = get_global_id(0), charge = in[i] % 4;
    if (t == 0) clusters = best = 0;
    SYNC;
    int id = atomic_inc(&clusters); // !
    int rank = charge * GROUP + (FAULT ? id : t);
    atomic_max(&best, rank); // !
    SYNC;
    if (rank == best) out[get_group_id(0)] = i; // !
}

// A pixel listed twice keeps only the charge that came last: https://github.com/cms-sw/cmssw/issues/35376
// Finds: order-dependence
__kernel void duplicate_pixel_keeps_last_charge(ARGS) {
    int i = get_global_id(0), pixel = in[i] % 500, charge = 1 + i;
    if (FAULT) atomic_xchg(&out[pixel], charge); // !
    else atomic_add(&out[pixel], charge);
}

#ifdef cl_khr_subgroups
// Storage for each lane is sized for warps of 32: https://github.com/cms-sw/cmssw/pull/46426
// Finds: out-of-bounds on wave64
__kernel void lane_table_sized_for_32(ARGS) {
    enum { LANES = FAULT ? 32 : 64 };
    __local int by_lane[LANES];
    int t = get_local_id(0);
    if (t < LANES) by_lane[t] = 0;
    SYNC;
    atomic_add(&by_lane[get_sub_group_local_id()], in[get_global_id(0)]); // !
    SYNC;
    if (t < LANES) atomic_add(&out[get_group_id(0)], by_lane[t]);
}
#endif

// With nothing to unpack, the channel count is never zeroed: https://github.com/cms-sw/cmssw/pull/34765
// Finds: uninitialized
__kernel void count_not_set_for_empty_input(ARGS) {
    int t = get_local_id(0), i = get_global_id(0), group = get_group_id(0), words = in[group] % 4 * 30;
    __global int *channels = &scratch[group];
    if (t == 0 && (!FAULT || words > 0)) *channels = words / 3;
    SYNC;
    if (t < *channels) out[i] = in[i]; // !
}

// A copy of a table of columns leaves out one, the chi-square: https://github.com/cms-sw/cmssw/pull/47256
// Finds: uninitialized
__kernel void column_left_out_of_copy(ARGS) {
    enum { ENERGY, TIME, CHI2, FLAGS, ROWS = 32 };
    int t = get_local_id(0), first = get_group_id(0) * GROUP;
    __global int *copy = scratch + first;
    if (t / ROWS <= (FAULT ? TIME : CHI2)) copy[t] = in[first + t];
    SYNC;
    if (t >= ROWS) return;
    int chi2 = copy[CHI2 * ROWS + t]; // !
    out[first + t] = chi2 < 300 ? copy[ENERGY * ROWS + t] + copy[TIME * ROWS + t] : -1; // !
}
