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

typedef struct {
    float3 place;
    int id;
} Module;

__constant float3 corners[] = {{1, 2, 3}, {4, 5, 6}};
__constant Module modules[] = {{{7, 8, 9}, 10}, {{11, 12, 13}, 14}};

__kernel __attribute__((noinline)) void look_up(__global int *out)
{
    const int i = get_global_id(0);
    const int3 steps[] = {{15, 16, 17}, {18, 19, 20}};
    vstore4((int4)((int)corners[i].x, (int)modules[i].place.z, modules[i].id, steps[i].y), i, out);
}

__kernel void tables(__global int *out) { look_up(out); }
