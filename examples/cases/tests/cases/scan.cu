// The sum of the elements before each one, in one warp.
__global__ void scan(const int *in, int *out, const int count)
{
    const int i = threadIdx.x;
    int sum = i > 0 && i <= count ? in[i - 1] : 0;
    for (int step = 1; step < GROUP; step *= 2) {
        const int lower = __shfl_up_sync(~0u, sum, step);
        sum += i >= step ? lower : 0;
    }
    if (i < count)
        out[i] = sum;
}
