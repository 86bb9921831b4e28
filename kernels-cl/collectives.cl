// Group collectives for any sub-group width. kernels-cu/collectives.cuh has CUDA's.
//
// The whole group must call a collective together. It orders no memory but its own scratch, which
// must not be used again before a barrier.

#define MAX_GROUP_SIZE 1024
#define RUN_LENGTH 32

typedef struct {
    // A spare word after each run holds its total, and spreads the runs over the memory banks.
    uint runs[MAX_GROUP_SIZE / RUN_LENGTH][RUN_LENGTH + 1];
} GroupScratch;

typedef struct {
    uint before; // over the work-items with a lower local index
    uint total;  // over the group
} PrefixSum;

PrefixSum group_prefix_sum(const uint value, LOCAL_POINTER GroupScratch *scratch)
{
    const uint my_run = local_index() / RUN_LENGTH;
    const uint my_place = local_index() % RUN_LENGTH;
    const uint runs = (group_size() + RUN_LENGTH - 1) / RUN_LENGTH;
    scratch->runs[my_run][my_place] = value;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (local_index() < runs) {
        LOCAL_POINTER uint *run = scratch->runs[local_index()];
        uint total = 0;
        for (uint place = 0; place < min(group_size(), (uint)RUN_LENGTH); place++) {
            const uint next = run[place];
            run[place] = total;
            total += next;
        }
        run[RUN_LENGTH] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    PrefixSum sum = {scratch->runs[my_run][my_place], 0};
    for (uint run = 0; run < runs; run++) {
        const uint total = scratch->runs[run][RUN_LENGTH];
        sum.before += run < my_run ? total : 0;
        sum.total += total;
    }
    return sum;
}

uint group_sum(const uint value, LOCAL_POINTER GroupScratch *scratch)
{
    return group_prefix_sum(value, scratch).total;
}
