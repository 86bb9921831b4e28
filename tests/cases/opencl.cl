#include "scale.h"

typedef struct {
    char tag;
    float weight;
} Weighted;

__kernel void ids(__global int *out, __constant int *table, Weighted weighted, int2 pair, __local int *tile)
{
    const int own = get_local_id(0) + 2 * get_local_id(1);
    tile[own] = SCALED(table[own]) + weighted.tag * pair.y;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0) + get_global_size(0) * get_global_id(1)] =
        tile[3 - own] + (int)weighted.weight * get_work_dim() + OFFSET * get_group_id(0);
}

__kernel void arithmetic(__global const float *in, __global float *exact, __global float *near)
{
    const int i = get_global_id(0);
    exact[i] = sqrt(in[i]) / (in[i] * in[i] + 1.0f) + fma(in[i], 1e-39f, 1e-39f) * 1e38f;
    near[i] = exp(in[i]) + native_log2(in[i] + 2.0f);
}
