// Whole numbers that sort as floats do.

// A key that rises with `value`.
uint key_of(const float value)
{
    return as_uint(value) >> 31 ? ~as_uint(value) : as_uint(value) | 0x80000000u;
}

float value_of(const uint key) { return as_float(key >> 31 ? key & 0x7fffffffu : ~key); }
