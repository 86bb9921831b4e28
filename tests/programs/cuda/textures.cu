// Fetches from textures of every shape, format and mode, and moves bytes through surfaces. It prints
// one line for each, which `textures.txt` holds as a real GPU printed it.
//
// A line has a name and a hash of the results. Filtered `snorm8` is not exact on the simulator, so its
// lines have the first results in steps of 1/32767. With an argument, every line has all its results.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <string>
#include <vector>

#define CHECK(call) \
    if (const cudaError_t error = (call)) printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)), exit(1)

enum { SAMPLES = 256 };
enum Shape { FETCH, LINE, PLANE, PITCHED, VOLUME, LINES, PLANES, CUBE, CUBES, GATHER, SHAPES };
const char *const SHAPE_NAMES[] = {"fetch", "1d", "2d", "pitched", "3d", "1d-layered", "2d-layered", "cube", "cube-layered", "gather"};
const char *const ADDRESS_NAMES[] = {"wrap", "clamp", "mirror", "border"};

struct Format { const char *name; int bits; cudaChannelFormatKind kind; bool is_normalised; };
const Format FORMATS[] = {
    {"f32", 32, cudaChannelFormatKindFloat},          {"f16", 16, cudaChannelFormatKindFloat},
    {"unorm8", 8, cudaChannelFormatKindUnsigned, true}, {"snorm8", 8, cudaChannelFormatKindSigned, true},
    {"unorm16", 16, cudaChannelFormatKindUnsigned, true}, {"snorm16", 16, cudaChannelFormatKindSigned, true},
    {"u8", 8, cudaChannelFormatKindUnsigned},         {"s8", 8, cudaChannelFormatKindSigned},
    {"u16", 16, cudaChannelFormatKindUnsigned},       {"s16", 16, cudaChannelFormatKindSigned},
    {"u32", 32, cudaChannelFormatKindUnsigned},       {"s32", 32, cudaChannelFormatKindSigned},
};

static bool is_verbose;
static uint64_t state;
static uint32_t next() { return (state = state * 6364136223846793005u + 1442695040888963407u) >> 32; }

template <class T> __device__ T fetch(cudaTextureObject_t map, Shape shape, float4 at) {
    switch (shape) {
    case FETCH: return tex1Dfetch<T>(map, (int)at.x);
    case LINE: return threadIdx.x % 2 ? tex1D<T>(map, at.x) : tex1DLod<T>(map, at.x, 0);
    case VOLUME: return tex3D<T>(map, at.x, at.y, at.z);
    case LINES: return tex1DLayered<T>(map, at.x, (int)at.w);
    case PLANES: return tex2DLayered<T>(map, at.x, at.y, (int)at.w);
    case CUBE: return texCubemap<T>(map, at.x, at.y, at.z);
    case CUBES: return texCubemapLayered<T>(map, at.x, at.y, at.z, (int)at.w);
    case GATHER: return tex2Dgather<T>(map, at.x, at.y, threadIdx.x % 4);
    default: return threadIdx.x % 2 ? tex2D<T>(map, at.x, at.y) : tex2DLod<T>(map, at.x, at.y, 0);
    }
}

template <class T> __global__ void sample(cudaTextureObject_t map, Shape shape, const float4 *at, void *out) {
    ((T *)out)[threadIdx.x] = fetch<T>(map, shape, at[threadIdx.x]);
}

static void print(const std::string &name, const void *results, size_t bytes, bool is_exact = true) {
    std::vector<uint32_t> words(bytes / 4);
    CHECK(cudaMemcpy(words.data(), results, bytes, cudaMemcpyDefault));
    uint64_t hash = 0;
    for (uint32_t word : words) hash = (hash ^ word) * 0x9e3779b97f4a7c15u, hash ^= hash >> 32;
    printf("%s", name.c_str());
    if (is_verbose)
        for (uint32_t word : words) printf(" %x", word);
    else if (is_exact) printf(" #%08x", (uint32_t)hash);
    else
        for (int i = 0; i < 32; i++) printf(" %ld", lround(((float *)words.data())[4 * i] * 32767.0));
    puts("");
}

// Floats lie between 1/4 and 4 in size, with either sign.
static std::vector<uint8_t> contents(const Format &format, size_t channels) {
    std::vector<uint8_t> bytes(channels * format.bits / 8);
    for (size_t i = 0; i < channels; i++) {
        uint32_t value = next();
        if (format.kind == cudaChannelFormatKindFloat)
            value = format.bits == 32 ? (value & 0x81ffffff) + 0x3e800000 : (value & 0x8fff) + 0x3400;
        memcpy(&bytes[i * format.bits / 8], &value, format.bits / 8);
    }
    return bytes;
}

// In texels: on an edge or a centre, just beside one, or anywhere from before the texture to beyond it.
static float coordinate(int size, int sample) {
    const float half = (int(next() % (8 * size)) - 3 * size) * 0.5f, fraction = next() % 65536 / 65536.0f;
    switch (sample % 8) {
    case 0: return half;
    case 1: return half + (fraction - 0.5f) / 64;
    case 2: case 3: return half + fraction / 2;
    default: return fraction * size;
    }
}

static cudaChannelFormatDesc describe(const Format &format, int channels) {
    const int bits = format.bits;
    return cudaCreateChannelDesc(bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, format.kind);
}

static cudaExtent extent_of(Shape shape) {
    const cudaExtent extents[] = {{13, 0, 0}, {13, 0, 0}, {7, 5, 0}, {7, 5, 0}, {6, 4, 3}, {8, 0, 3}, {7, 4, 3}, {5, 5, 6}, {4, 4, 12}, {7, 5, 0}};
    return extents[shape];
}

static cudaMemcpy3DParms copy_of(void *host, size_t texel_bytes, cudaExtent extent, bool is_download, cudaArray_t array) {
    cudaMemcpy3DParms copy = {};
    copy.extent = {extent.width, extent.height ? extent.height : 1, extent.depth ? extent.depth : 1};
    (is_download ? copy.dstPtr : copy.srcPtr) = {host, extent.width * texel_bytes, extent.width, copy.extent.height};
    (is_download ? copy.srcArray : copy.dstArray) = array;
    copy.kind = cudaMemcpyDefault;
    return copy;
}

static cudaResourceDesc resource(Shape shape, const Format &format, int channels, unsigned flags) {
    const cudaExtent extent = extent_of(shape);
    const size_t texel = channels * format.bits / 8, height = extent.height ? extent.height : 1;
    auto bytes = contents(format, extent.width * height * (extent.depth ? extent.depth : 1) * channels);
    const auto desc = describe(format, channels);
    cudaResourceDesc made = {};
    if (shape == FETCH || shape == PITCHED) {
        void *start;
        size_t pitch, row = extent.width * texel;
        CHECK(cudaMallocPitch(&start, &pitch, row, height));
        CHECK(cudaMemcpy2D(start, pitch, bytes.data(), row, row, height, cudaMemcpyHostToDevice));
        made.resType = shape == FETCH ? cudaResourceTypeLinear : cudaResourceTypePitch2D;
        if (shape == FETCH) made.res.linear = {start, desc, row};
        else made.res.pitch2D = {start, desc, extent.width, height, pitch};
        return made;
    }
    flags |= shape == LINES || shape == PLANES || shape == CUBES ? cudaArrayLayered : 0;
    flags |= shape == CUBE || shape == CUBES ? cudaArrayCubemap : shape == GATHER ? cudaArrayTextureGather : 0;
    CHECK(cudaMalloc3DArray(&made.res.array.array, &desc, extent, flags));
    const auto copy = copy_of(bytes.data(), texel, extent, false, made.res.array.array);
    CHECK(cudaMemcpy3D(&copy));
    return made;
}

static void texture(Shape shape, const Format &format, int mode, int turn, float4 *places, void *results) {
    const int address = mode % 4, channels = 1 << turn % 3;
    const bool is_normalised = mode & 4, is_linear = mode & 8, is_cube = shape == CUBE || shape == CUBES;
    const bool gives_floats = format.kind == cudaChannelFormatKindFloat || format.is_normalised;
    if ((is_linear && !gives_floats) || (shape == FETCH && mode > 3) || (!gives_floats && turn % 4 && shape != FETCH)) return;
    state = turn;
    const cudaResourceDesc memory = resource(shape, format, channels, 0);
    cudaTextureDesc desc = {};
    for (int axis = 0; axis < 3; axis++) desc.addressMode[axis] = cudaTextureAddressMode((address + (turn % 5 ? 0 : axis)) % 4);
    for (int channel = 0; channel < 4; channel++) desc.borderColor[channel] = turn % 2 ? 0.23f * (channel + 1) : 0;
    desc.filterMode = is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
    desc.readMode = format.is_normalised ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    desc.normalizedCoords = is_normalised;
    cudaTextureObject_t map;
    CHECK(cudaCreateTextureObject(&map, &memory, &desc, nullptr));

    const cudaExtent extent = extent_of(shape);
    const int sizes[] = {int(extent.width), int(extent.height ? extent.height : 1), int(extent.depth ? extent.depth : 1)};
    float at[SAMPLES][4];
    for (int i = 0; i < SAMPLES; i++) {
        for (int axis = 0; axis < 3; axis++)
            at[i][axis] = is_cube ? (int(next() % 2000) - 1000 + 0.25f * (axis + 1)) / 512
                                  : coordinate(sizes[axis], i) / (is_normalised ? sizes[axis] : 1);
        at[i][3] = next() % 4;
    }
    CHECK(cudaMemcpy(places, at, sizeof at, cudaMemcpyHostToDevice));
    if (gives_floats) sample<float4><<<1, SAMPLES>>>(map, shape, places, results);
    else if (format.kind == cudaChannelFormatKindSigned) sample<int4><<<1, SAMPLES>>>(map, shape, places, results);
    else sample<uint4><<<1, SAMPLES>>>(map, shape, places, results);
    print(std::string(SHAPE_NAMES[shape]) + "/" + format.name + "x" + std::to_string(channels) + "/" + ADDRESS_NAMES[address] +
              (is_normalised ? "/normalised" : "/texels") + (is_linear ? "/linear" : "/point"),
          results, SAMPLES * 16, &format != &FORMATS[3] || !(is_linear || shape == GATHER));
    CHECK(cudaDestroyTextureObject(map));
    CHECK(memory.resType == cudaResourceTypeArray ? cudaFreeArray(memory.res.array.array) : cudaFree(memory.res.linear.devPtr));
}

// Threads read at places in and around the surface. One thread then writes to such places.
template <class T> __global__ void move(cudaSurfaceObject_t map, Shape shape, cudaSurfaceBoundaryMode mode, int bytes, T *out) {
    for (int i = 0; i < 2 * SAMPLES; i++) {
        const unsigned bits = (i + 1) * 2654435761u >> 8;
        const int margin = mode == cudaBoundaryModeTrap ? 0 : 2;
        const auto index = [=](int size, int shift) { return int((bits >> shift) % (size + 2 * margin)) - margin; };
        const int x = index(bytes / sizeof(T), 0) * sizeof(T), y = index(4, 7), z = index(3, 14), layer = (bits >> 14) % (3 + margin);
        T &value = out[i % SAMPLES];
        if (i == SAMPLES) __syncthreads();
        if (i == threadIdx.x)
            value = shape == LINE ? surf1Dread<T>(map, x, mode)
                  : shape == PLANE ? surf2Dread<T>(map, x, y, mode)
                  : shape == VOLUME ? surf3Dread<T>(map, x, y, z, mode)
                  : shape == LINES ? surf1DLayeredread<T>(map, x, layer, mode)
                                   : surf2DLayeredread<T>(map, x, y, layer, mode);
        if (i < SAMPLES || i % 8 || threadIdx.x) continue;
        if (shape == LINE) surf1Dwrite(value, map, x, mode);
        if (shape == PLANE) surf2Dwrite(value, map, x, y, mode);
        if (shape == VOLUME) surf3Dwrite(value, map, x, y, z, mode);
        if (shape == LINES) surf1DLayeredwrite(value, map, x, layer, mode);
        if (shape == PLANES) surf2DLayeredwrite(value, map, x, y, layer, mode);
    }
}

template <class T> void surfaces(const char *type, const Format &format, int channels, void *results) {
    for (Shape shape : {LINE, PLANE, VOLUME, LINES, PLANES})
        for (int mode = 0; mode < 3; mode++) {
            state = mode;
            const cudaResourceDesc memory = resource(shape, format, channels, cudaArraySurfaceLoadStore);
            const int texel = channels * format.bits / 8;
            cudaSurfaceObject_t map;
            CHECK(cudaCreateSurfaceObject(&map, &memory));
            move<<<1, SAMPLES>>>(map, shape, cudaSurfaceBoundaryMode(mode), extent_of(shape).width * texel, (T *)results);
            const std::string name = std::string("surface/") + SHAPE_NAMES[shape] + "/" + type + "-of-" + format.name + "x" +
                                     std::to_string(channels) + (mode == 0 ? "/zero" : mode == 1 ? "/clamp" : "/trap");
            print(name + "/read", results, SAMPLES * sizeof(T));
            std::vector<uint8_t> after(84 * 16);
            const auto copy = copy_of(after.data(), texel, extent_of(shape), true, memory.res.array.array);
            CHECK(cudaMemcpy3D(&copy));
            print(name + "/written", after.data(), after.size());
            CHECK(cudaDestroySurfaceObject(map));
            CHECK(cudaFreeArray(memory.res.array.array));
        }
}

int main(int argc, char **) {
    is_verbose = argc > 1;
    float4 *places, *results;
    CHECK(cudaMalloc(&places, SAMPLES * 16));
    CHECK(cudaMalloc(&results, SAMPLES * 16));
    int turn = 0;
    for (int shape = 0; shape < SHAPES; shape++)
        for (int mode = 0; mode < 16; mode++, turn++)
            for (const Format &format : FORMATS) texture(Shape(shape), format, mode, turn++, places, results);
    surfaces<unsigned char>("u8", FORMATS[6], 1, results);
    surfaces<unsigned char>("u8", FORMATS[10], 1, results);
    surfaces<ushort2>("u16x2", FORMATS[8], 2, results);
    surfaces<unsigned>("u32", FORMATS[6], 4, results);
    surfaces<unsigned>("u32", FORMATS[6], 1, results);
    surfaces<uchar4>("u8x4", FORMATS[6], 4, results);
    surfaces<unsigned long long>("u64", FORMATS[10], 2, results);
    surfaces<uint4>("u32x4", FORMATS[10], 4, results);
    CHECK(cudaFree(places));
    CHECK(cudaFree(results));
}
