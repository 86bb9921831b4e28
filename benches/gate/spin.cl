// Three kernels whose time follows `steps`. A xorshift never reaches 0, which no compiler knows.

#ifndef HELPER
#define HELPER
#endif

HELPER void spin(__global uint *out, const uint steps)
{
    uint state = get_global_id(0) + 1;
    for (uint step = 0; step < steps; step++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    if (state == 0)
        out[0] = 1;
}

__kernel void first(__global uint *out, const uint steps) { spin(out, steps); }
__kernel void second(__global uint *out, const uint steps) { spin(out, steps); }
__kernel void third(__global uint *out, const uint steps) { spin(out, steps); }
