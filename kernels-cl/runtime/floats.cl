// Probes of arithmetic.
//
// Launch:  one work-item for each of `count` rows, any group size; surplus work-items do nothing.

// Each product has one use, so that nothing but the rule keeps a compiler from fusing it.
//
// Reads:   three operands a row.
// Writes:  three results a row.
__kernel void multiply_then_add(const Slice slice, __global const float *operands,
                                __global float *results, const uint count)
{
    const uint row = global_index(slice);
    if (row >= count)
        return;
    const float a = operands[3 * row], b = operands[3 * row + 1], c = operands[3 * row + 2];
    results[3 * row] = a * b + c;
    results[3 * row + 1] = a - b * c;
    const float product = a * c;
    results[3 * row + 2] = product + b;
}

// Single operations, and expressions that an optimiser must not simplify.
//
// Reads:   three operands a row.
// Writes:  twenty results a row.
__kernel void operate(const Slice slice, __global const float *operands, __global float *results,
                      const uint count)
{
    const uint row = global_index(slice);
    if (row >= count)
        return;
    const float a = operands[3 * row], b = operands[3 * row + 1], c = operands[3 * row + 2];
    __global float *own = results + 20 * row;
    own[0] = a + b;
    own[1] = a - b;
    own[2] = a * b;
    own[3] = (a + c) - c;
    own[4] = fma(a, b, c);
    own[5] = a / b;
    own[6] = a / 3.0f;
    own[7] = sqrt(a);
    own[8] = 1.0f / sqrt(b);
    own[9] = floor(a);
    own[10] = fabs(a);
    own[11] = -a;
    own[12] = fmin(a, b);
    own[13] = fmax(a, b);
    own[14] = a + 0.0f;
    own[15] = a * 0.0f;
    own[16] = a - a;
    own[17] = a < b ? 1.0f : 0.0f;
    own[18] = a >= b ? 1.0f : 0.0f;
    own[19] = a != b ? 1.0f : 0.0f;
}

// Floats are clamped first, as in every kernel, since a cast out of range differs between compilers.
//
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
