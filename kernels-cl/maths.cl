// Arithmetic that gives the same bits everywhere. chains/src/maths.rs has its twins.

// The largest size of a term of an ExactSum.
#define MAX_TERM 2.0e9f

// A sum in fixed point, in units of 2^-32, whose order cannot matter. It is high * 2^32 + low.
typedef struct {
    long high;
    ulong low;
} ExactSum;

// Cuts `term` toward zero to a whole number of units. The limits make any value safe.
ExactSum add_exactly(const ExactSum sum, const float term)
{
    const long units = (long)(fmin(fmax(term, -MAX_TERM), MAX_TERM) * 0x1p32f);
    const ExactSum more = {sum.high + (units >> 32), sum.low + (uint)units};
    return more;
}

// The nearest float.
float round_sum(const ExactSum sum)
{
    const long high = sum.high + (long)(sum.low >> 32);
    const uint low = (uint)sum.low;
    if (high == (int)high)
        return (float)(long)((ulong)high << 32 | low) * 0x1p-32f;
    // The bits of `low` are so far below the float's that they can only break a tie.
    return (float)(high | (low != 0));
}

// The natural logarithm of a positive normal number, to within 2 ULP.
float natural_log(const float x)
{
    // Takes the mantissa to between the roots of 1/2 and of 2.
    const int exponent = ((int)as_uint(x) - 0x3f3504f3) >> 23;
    const float mantissa = as_float(as_uint(x) - ((uint)exponent << 23));
    const float s = (mantissa - 1.0f) / (mantissa + 1.0f);
    const float s2 = s * s;
    const float tail = s2 * (0.6666667f + s2 * (0.4f + s2 * (0.2857143f + s2 * 0.22222222f)));
    return (float)exponent * 0.6931472f + (2.0f * s + s * tail);
}
