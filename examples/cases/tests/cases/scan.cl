// The sum of the elements before each one, in one group.
__kernel void scan(__global const int *in, __global int *out, const int count)
{
    __local int sums[GROUP];
    const int i = get_local_id(0);
    sums[i] = i > 0 && i <= count ? in[i - 1] : 0;
    for (int step = 1; step < GROUP; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int lower = i >= step ? sums[i - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[i] += lower;
    }
    if (i < count)
        out[i] = sums[i];
}
