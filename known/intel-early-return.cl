// Intel's runtime for CPUs runs no work-item of `within_limits` to its end, if `first_only` comes
// before it in the program. `first_only` is never launched. Without it, or with -cl-opt-disable,
// the result is right.

__kernel void first_only(__global uint *out)
{
    if ((uint)get_group_id(0) * (uint)get_local_size(0) + (uint)get_local_id(0) != 0)
        return;
    out[0] = 1;
}

__kernel void within_limits(__global const uint *limits, __global uint *out)
{
    for (uint axis = 0; axis < 3; axis++)
        if ((uint)get_local_id(axis) >= limits[axis])
            return;
    out[get_local_id(0)] = 1;
}
