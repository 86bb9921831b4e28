// Each line gives 1 if a built-in function on halves has the value that OpenCL specifies.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define SAME(a, b) all(as_ushort4((half4)(a)) == as_ushort4((half4)(b)))

kernel void halves(global const float *in, global int *out)
{
    // The input holds 1, so that the compiler cannot fold the calls.
    const half one = in[0], least = as_half((ushort)1) * one;
    const half4 v = (half4)(-2.5h, -0.0h, 0.75h, 9.0h) * one;
    const float third = in[0] / 3;
    half4 whole;
    int4 power;
    half room[9];
    vstore4(v, 1, room + 1);

    *out++ = as_ushort(convert_half(third)) == 0x3555 && as_ushort(convert_half_rtp(third)) == 0x3556;
    *out++ = as_ushort(convert_half_rtn(-third)) == 0xb556 && convert_half_rtz(70000 * (int)one) == 65504;
    *out++ = convert_half(2049 * (long)one) == 2048 && convert_half(2049 * (double)one + 1e-9) == 2050;
    *out++ = all(convert_int4(v) == (int4)(-2, 0, 0, 9)) && all(convert_uchar4_sat_rtp(v * 100.0h) == (uchar4)(0, 0, 75, 255));
    *out++ = SAME(sqrt(v.w), 3) && SAME(exp2(v.w), 512) && as_ushort(sin(one)) == 0x3abb;
    *out++ = SAME(rint(v), (half4)(-2, -0.0h, 1, 9)) && SAME(clamp(v, -one, one), (half4)(-1, -0.0h, 0.75h, 1));
    *out++ = SAME(fma(one + 0x1p-10h, one - 0x1p-10h, -one), -0x1p-20h);
    *out++ = SAME(nextafter(one, 0.0h), 0x1.ffcp-1h) && SAME(nextafter(v.y, one), least) && SAME(nextafter(-least, one), -0.0h);
    *out++ = SAME(modf(v, &whole), (half4)(-0.5h, -0.0h, 0.75h, 0)) && SAME(whole, (half4)(-2, -0.0h, 0, 9));
    *out++ = SAME(fract((half4)-least, &whole), 0x1.ffcp-1h) && SAME(whole, -1);
    *out++ = frexp(v, &power).w == 0.5625h && power.w == 4 && ilogb(least) == -24 && ldexp(v, 2).x == -10;
    *out++ = signbit(v.y) == 1 && all(signbit(v) == (short4)(-1, -1, 0, 0)) && isnormal(least) == 0;
    *out++ = isinf(one / 0.0h) == 1 && isnan(nan((ushort)one)) == 1 && all(isgreater(v, (half4)0) == (short4)(0, 0, -1, -1));
    *out++ = select(one, least, (short)1) == least && SAME(select(v, (half4)one, (short4)(1, -1, 0, 0)), (half4)(-2.5h, 1, v.zw));
    *out++ = dot(v, v) == 87.8125h && length((half2)(300, 400) * one) == 500;
    *out++ = SAME(vload4(0, room + 5), v) && SAME(shuffle(v, (ushort4)(3, 2, 1, 4)), v.wzyx);
    *out++ = sub_group_reduce_max(v.x) == -2.5h && sin(third) == (float)sin((double)third);
}
