// OpenCL's images and samplers, on plain global memory. It follows the prelude, but only for a source that uses them.
//
// A sampler is the number that its flags make. An image is the address of this description, which the driver in
// frontends/opencl writes. The layers of an array count as its next axis.
typedef struct {
    __global uchar *pixels;
    int size[3];
    uint order, encoding, channels, channel_bytes, unused;
} coincide_image;

#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define COINCIDE_HELPER static __attribute__((noinline, nodebug, unused))

// clang calls this for a sampler that the source defines.
__attribute__((weak, nodebug)) __constant void *__translate_sampler_initializer(int flags) { return (__constant void *)(size_t)flags; }

// For each of red, green, blue and alpha, its place in a pixel, or -1.
COINCIDE_BUILTIN int4 coincide_places(uint order)
{
    switch (order) {
    case CLK_R: return (int4)(0, -1, -1, -1);
    case CLK_A: return (int4)(-1, -1, -1, 0);
    case CLK_RG: return (int4)(0, 1, -1, -1);
    case CLK_RA: return (int4)(0, -1, -1, 1);
    case CLK_BGRA: return (int4)(2, 1, 0, 3);
    case CLK_ARGB: return (int4)(1, 2, 3, 0);
    case CLK_INTENSITY: return (int4)(0, 0, 0, 0);
    case CLK_LUMINANCE: return (int4)(0, 0, 0, -1);
    default: return (int4)(0, 1, 2, 3);
    }
}

COINCIDE_BUILTIN int3 coincide_size(const __global coincide_image *image)
{
    return (int3)(image->size[0], image->size[1], image->size[2]);
}

// A place outside the image gives an address beyond its end, so that the checks report its use.
COINCIDE_BUILTIN __global uchar *coincide_pixel(const __global coincide_image *image, int3 at)
{
    const int3 size = coincide_size(image);
    if (any(at < 0 | at >= size)) at = (int3)(0, 0, size.z);
    return image->pixels + (((long)at.z * size.y + at.y) * size.x + at.x) * image->channels * image->channel_bytes;
}

// The bits of a channel, as a float, a signed or an unsigned integer, whichever its type is read as.
COINCIDE_BUILTIN uint coincide_decode(uint type, const __global uchar *from)
{
    switch (type) {
    case CLK_SNORM_INT8: return as_uint(max(-1.0f, (char)*from / 127.0f));
    case CLK_SNORM_INT16: return as_uint(max(-1.0f, *(const __global short *)from / 32767.0f));
    case CLK_UNORM_INT8: return as_uint(*from / 255.0f);
    case CLK_UNORM_INT16: return as_uint(*(const __global ushort *)from / 65535.0f);
    case CLK_SIGNED_INT8: return (char)*from;
    case CLK_SIGNED_INT16: return *(const __global short *)from;
    case CLK_UNSIGNED_INT8: return *from;
    case CLK_UNSIGNED_INT16: return *(const __global ushort *)from;
    case CLK_HALF_FLOAT: return as_uint((float)*(const __global half *)from);
    default: return *(const __global uint *)from;
    }
}

// It is rounded to the nearest step, and a NaN becomes 0.
COINCIDE_BUILTIN int coincide_steps(uint bits, float least, float steps)
{
    const float value = as_float(bits);
    return isnan(value) ? 0 : (int)rint(clamp(value, least, 1.0f) * steps);
}

COINCIDE_BUILTIN void coincide_encode(uint type, __global uchar *to, uint bits)
{
    switch (type) {
    case CLK_SNORM_INT8: *to = max(-128, coincide_steps(bits, -128.0f / 127, 127)); break;
    case CLK_SNORM_INT16: *(__global short *)to = coincide_steps(bits, -32768.0f / 32767, 32767); break;
    case CLK_UNORM_INT8: *to = coincide_steps(bits, 0, 255); break;
    case CLK_UNORM_INT16: *(__global ushort *)to = coincide_steps(bits, 0, 65535); break;
    case CLK_SIGNED_INT8: *to = clamp((int)bits, -128, 127); break;
    case CLK_SIGNED_INT16: *(__global short *)to = clamp((int)bits, -32768, 32767); break;
    case CLK_UNSIGNED_INT8: *to = min(bits, 255u); break;
    case CLK_UNSIGNED_INT16: *(__global ushort *)to = min(bits, 65535u); break;
    case CLK_HALF_FLOAT: *(__global half *)to = (half)as_float(bits); break;
    default: *(__global uint *)to = bits;
    }
}

// `one` is the bits of an alpha that the image lacks. Outside an image that `has_border`, the other channels are 0.
COINCIDE_HELPER uint4 coincide_fetch_pixel(const __global coincide_image *image, int3 at, uint one, bool has_border)
{
    const int4 places = coincide_places(image->order);
    uint4 colour = (uint4)(0, 0, 0, places.w < 0 ? one : 0);
    if (has_border && any(at < 0 | at >= coincide_size(image))) return colour;
    const __global uchar *pixel = coincide_pixel(image, at);
    _Pragma("unroll") for (int k = 0; k < 4; k++)
        if (places[k] >= 0) colour[k] = coincide_decode(image->encoding, pixel + places[k] * image->channel_bytes);
    return colour;
}

COINCIDE_HELPER void coincide_put_pixel(const __global coincide_image *image, int3 at, uint4 colour)
{
    const int4 places = coincide_places(image->order);
    const int count = image->order == CLK_INTENSITY || image->order == CLK_LUMINANCE ? 1 : 4;
    __global uchar *pixel = coincide_pixel(image, at);
    _Pragma("unroll") for (int k = 0; k < 4; k++)
        if (k < count && places[k] >= 0) coincide_encode(image->encoding, pixel + places[k] * image->channel_bytes, colour[k]);
}

// The pixels at `low` and after it, along each of the first `axes`, as the addressing `mode` moves them.
COINCIDE_BUILTIN int3 coincide_address_of(const __global coincide_image *image, int3 at, int axes, uint mode)
{
    const int3 size = coincide_size(image), is_layer = (int3)(0, 1, 2) >= axes, clamped = clamp(at, (int3)0, size - 1);
    if (mode == CLK_ADDRESS_REPEAT) at = (at % size + size) % size;
    else if (mode == CLK_ADDRESS_CLAMP_TO_EDGE || mode == CLK_ADDRESS_MIRRORED_REPEAT) at = clamped;
    return select(at, clamped, is_layer);
}

COINCIDE_HELPER uint4 coincide_sample_at(const __global coincide_image *image, uint sampler, int3 at, int axes, uint one)
{
    const uint mode = sampler & 14;
    return coincide_fetch_pixel(image, coincide_address_of(image, at, axes, mode), one, mode == CLK_ADDRESS_CLAMP);
}

COINCIDE_HELPER uint4 coincide_sample_near(const __global coincide_image *image, uint sampler, float3 at, int axes, uint one)
{
    const uint mode = sampler & 14;
    const int3 size = coincide_size(image), is_layer = (int3)(0, 1, 2) >= axes;
    const float3 layer = rint(at);
    if (mode == CLK_ADDRESS_REPEAT) at -= floor(at);
    if (mode == CLK_ADDRESS_MIRRORED_REPEAT) at = fabs(at - 2 * rint(at / 2));
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) at *= convert_float3(size);
    const bool is_linear = sampler & CLK_FILTER_LINEAR;
    at = select(is_linear ? at - 0.5f : at, layer, is_layer);
    const int3 low = convert_int3(clamp(floor(at), -2.0f, 0x1p30f));
    if (!is_linear) return coincide_sample_at(image, sampler, low, axes, one);
    const float3 share = at - floor(at);
    float4 sum = 0;
    for (int corner = 0; corner < 1 << axes; corner++) {
        const int3 step = (int3)corner >> (int3)(0, 1, 2) & 1;
        const float3 weights = select(1 - share, share, step != 0);
        const float weight = weights.x * weights.y * weights.z;
        if (weight != 0) sum += weight * as_float4(coincide_sample_at(image, sampler, low + step, axes, one));
    }
    return as_uint4(sum);
}

#define COINCIDE_HANDLE(result, type)                                      \
    COINCIDE_BUILTIN result coincide_handle(type given)                    \
    {                                                                      \
        ulong bits;                                                        \
        __asm__("mov.u64 %0, %1;" : "=l"(bits) : "l"(given));              \
        return (result)bits;                                               \
    }
COINCIDE_HANDLE(uint, sampler_t)

#define COINCIDE_WIDEN(type)                                                             \
    COINCIDE_BUILTIN type##3 coincide_widen(type at) { return (type##3)(at, 0, 0); }     \
    COINCIDE_BUILTIN type##3 coincide_widen(type##2 at) { return (type##3)(at, 0); }     \
    COINCIDE_BUILTIN type##3 coincide_widen(type##4 at) { return at.xyz; }
COINCIDE_WIDEN(int)
COINCIDE_WIDEN(float)

// Each type of colour has the suffix of its functions, the bits of its 1, and the ways from and to its bits.
#define COINCIDE_TO_HALVES(bits) __builtin_convertvector(as_float4(bits), half4)
#define COINCIDE_OF_HALVES(colour) as_uint4(__builtin_convertvector(colour, float4))
#define COINCIDE_COLOURS(define, ...)                                                    \
    define(float4, f, 0x3f800000, as_float4, as_uint4, __VA_ARGS__)                      \
    define(half4, h, 0x3f800000, COINCIDE_TO_HALVES, COINCIDE_OF_HALVES, __VA_ARGS__)    \
    define(int4, i, 1, as_int4, as_uint4, __VA_ARGS__)                                   \
    define(uint4, ui, 1, as_uint4, as_uint4, __VA_ARGS__)
#define COINCIDE_READ(colour, suffix, one, of_bits, to_bits, type, n)                                            \
    COINCIDE_BUILTIN colour read_image##suffix(type image, int##n at)                                            \
    {                                                                                                            \
        return of_bits(coincide_fetch_pixel(coincide_handle(image), coincide_widen(at), one, false));            \
    }
#define COINCIDE_SAMPLE_WITH(number, helper, colour, suffix, one, of_bits, type, axes)                           \
    COINCIDE_BUILTIN colour read_image##suffix(type image, sampler_t sampler, number at)                         \
    {                                                                                                            \
        return of_bits(helper(coincide_handle(image), coincide_handle(sampler), coincide_widen(at), axes, one)); \
    }
#define COINCIDE_SAMPLE(colour, suffix, one, of_bits, to_bits, type, n, axes)                                    \
    COINCIDE_SAMPLE_WITH(int##n, coincide_sample_at, colour, suffix, one, of_bits, type, axes)                   \
    COINCIDE_SAMPLE_WITH(float##n, coincide_sample_near, colour, suffix, one, of_bits, type, axes)
#define COINCIDE_WRITE(colour, suffix, one, of_bits, to_bits, type, n)                                           \
    COINCIDE_BUILTIN void write_image##suffix(type image, int##n at, colour value)                               \
    {                                                                                                            \
        coincide_put_pixel(coincide_handle(image), coincide_widen(at), to_bits(value));                          \
    }

#define COINCIDE_QUERY(type, result, name, value) \
    COINCIDE_BUILTIN result get_image_##name(type given) { const __global coincide_image *image = coincide_handle(given); return value; }
#define COINCIDE_1D(type)                                              \
    COINCIDE_HANDLE(const __global coincide_image *, type)             \
    COINCIDE_QUERY(type, int, width, image->size[0])                   \
    COINCIDE_QUERY(type, int, channel_order, image->order)             \
    COINCIDE_QUERY(type, int, channel_data_type, image->encoding)
#define COINCIDE_1D_ARRAY(type) COINCIDE_1D(type) COINCIDE_QUERY(type, size_t, array_size, image->size[1])
#define COINCIDE_2D(type) \
    COINCIDE_1D(type) COINCIDE_QUERY(type, int, height, image->size[1]) COINCIDE_QUERY(type, int2, dim, coincide_size(image).xy)
#define COINCIDE_2D_ARRAY(type) COINCIDE_2D(type) COINCIDE_QUERY(type, size_t, array_size, image->size[2])
#define COINCIDE_3D(type)                                                                                   \
    COINCIDE_1D(type) COINCIDE_QUERY(type, int, height, image->size[1])                                     \
    COINCIDE_QUERY(type, int, depth, image->size[2]) COINCIDE_QUERY(type, int4, dim, (int4)(coincide_size(image), 0))

#if __OPENCL_C_VERSION__ >= 200
#define COINCIDE_BOTH_WAYS(type, queries, n) \
    queries(read_write type) COINCIDE_COLOURS(COINCIDE_READ, read_write type, n) COINCIDE_COLOURS(COINCIDE_WRITE, read_write type, n)
#else
#define COINCIDE_BOTH_WAYS(type, queries, n)
#endif
// A place in the image is a vector of `n` numbers, of which so many `axes` can be filtered.
#define COINCIDE_IMAGE(type, queries, n, axes)                                                              \
    queries(read_only type) queries(write_only type) COINCIDE_BOTH_WAYS(type, queries, n)                   \
    COINCIDE_COLOURS(COINCIDE_READ, read_only type, n) COINCIDE_COLOURS(COINCIDE_WRITE, write_only type, n) \
    COINCIDE_COLOURS(COINCIDE_SAMPLE, read_only type, n, axes)
COINCIDE_IMAGE(image1d_t, COINCIDE_1D, , 1)
COINCIDE_IMAGE(image1d_buffer_t, COINCIDE_1D, , 1)
COINCIDE_IMAGE(image1d_array_t, COINCIDE_1D_ARRAY, 2, 1)
COINCIDE_IMAGE(image2d_t, COINCIDE_2D, 2, 2)
COINCIDE_IMAGE(image2d_array_t, COINCIDE_2D_ARRAY, 4, 2)
COINCIDE_IMAGE(image3d_t, COINCIDE_3D, 4, 3)

#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : disable
