// The probes that need 64-bit integers. A device without them is not given this file, or maths.cl.

// Widens each value to 64 bits. Narrow ones precede wide ones, so that padding matters.
//
// Launch:  one group.
__kernel void echo_values(const Slice slice, const uchar a, const ulong b, const short c,
                          const float d, const uchar e, const ushort f, const int g, const long h,
                          const uint i, __global ulong *echo, const uchar j, const uchar k,
                          const float l, const short m, const long n, const int o, const ushort p,
                          const ulong q, const uint r)
{
    if (global_index(slice) != 0)
        return;
    echo[0] = a;
    echo[1] = b;
    echo[2] = (ulong)(long)c;
    echo[3] = as_uint(d);
    echo[4] = e;
    echo[5] = f;
    echo[6] = (ulong)(long)g;
    echo[7] = (ulong)h;
    echo[8] = i;
    echo[9] = j;
    echo[10] = k;
    echo[11] = as_uint(l);
    echo[12] = (ulong)(long)m;
    echo[13] = (ulong)n;
    echo[14] = (ulong)(long)o;
    echo[15] = p;
    echo[16] = q;
    echo[17] = r;
}

// 24 bytes, of which 9 are padding.
typedef struct {
    uchar tiny;
    ulong wide;
    ushort narrow;
    float real;
} Padded;

// Widens a struct's members, and the values on either side of it, to 64 bits.
//
// Launch:  one group.
__kernel void echo_struct(const Slice slice, __global ulong *echo, const uchar before,
                          const Padded padded, const ushort after)
{
    if (global_index(slice) != 0)
        return;
    echo[0] = before;
    echo[1] = padded.tiny;
    echo[2] = padded.wide;
    echo[3] = padded.narrow;
    echo[4] = as_uint(padded.real);
    echo[5] = after;
}

// Floats are clamped first, as in every kernel, since a cast out of range differs between compilers.
//
// Launch:  one work-item for each of `count` rows, any group size; surplus work-items do nothing.
// Writes:  three integers for each float, and four floats for each integer.
__kernel void convert_numbers(const Slice slice, __global const float *floats, __global long *cut,
                              __global const long *integers, __global float *rounded,
                              const uint count)
{
    const uint row = global_index(slice);
    if (row >= count)
        return;
    cut[3 * row] = (int)fmin(fmax(floats[row], -2.0e9f), 2.0e9f);
    cut[3 * row + 1] = (uint)fmin(fmax(floats[row], 0.0f), 4.0e9f);
    cut[3 * row + 2] = (long)fmin(fmax(floats[row], -9.0e18f), 9.0e18f);
    rounded[4 * row] = (float)(int)integers[row];
    rounded[4 * row + 1] = (float)(uint)integers[row];
    rounded[4 * row + 2] = (float)integers[row];
    rounded[4 * row + 3] = (float)(ulong)integers[row];
}

// The functions of maths.cl.
//
// Launch:  one work-item for each of `count` rows, any group size; surplus work-items do nothing.
// Reads:   three operands a row, of which the first is positive and normal.
// Writes:  two results a row: the logarithm of the first operand, and the exact sum of all three.
__kernel void use_own_maths(const Slice slice, __global const float *operands,
                            __global float *results, const uint count)
{
    const uint row = global_index(slice);
    if (row >= count)
        return;
    ExactSum sum = {0, 0};
    for (uint term = 0; term < 3; term++)
        sum = add_exactly(sum, operands[3 * row + term]);
    results[2 * row] = natural_log(operands[3 * row]);
    results[2 * row + 1] = round_sum(sum);
}
