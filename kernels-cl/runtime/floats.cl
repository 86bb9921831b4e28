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
