// The forms of image and buffer instructions that HIP's own functions do not reach, by LLVM's intrinsics.
#include "textures.h"

#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
using Four = VECTOR(float, 4);
using Halves = VECTOR(_Float16, 4);
using Words = VECTOR(int, 4);
using Image = VECTOR(int, 8);
using Half = _Float16;
#define SAMPLE(result, name, suffix, ...) \
  __device__ result name(int, __VA_ARGS__, Image, Words, bool, int, int) __asm("llvm.amdgcn.image." suffix)
SAMPLE(Four, with_offsets, "sample.l.o.2d.v4f32.f32", int, float, float, float);
SAMPLE(Four, with_bias, "sample.b.cl.2d.v4f32.f32.f32", float, float, float, float);
SAMPLE(Four, of_cube, "sample.lz.cube.v4f32.f32", float, float, float);
SAMPLE(Halves, to_halves, "sample.lz.2d.v4f16.f32", float, float);
SAMPLE(Four, at_halves, "sample.l.2darray.v4f32.f16", Half, Half, Half, Half);
SAMPLE(Four, by_halves, "sample.d.2d.v4f32.f16.f16", Half, Half, Half, Half, Half, Half);
SAMPLE(Four, in_volume, "sample.d.3d.v4f32.f32.f32", float, float, float, float, float, float, float, float, float);
__device__ Four load_level(int, int, int, int, Image, int, int) __asm("llvm.amdgcn.image.load.mip.2d.v4f32.i32");
__device__ Four measure(int, int, Image, int, int) __asm("llvm.amdgcn.image.getresinfo.2d.v4f32.i32");
__device__ void store(Four, int, int, Image, int, int) __asm("llvm.amdgcn.image.store.1d.v4f32.i32");
__device__ void store_halves(Halves, int, int, Image, int, int) __asm("llvm.amdgcn.image.store.1d.v4f16.i32");
__device__ void store_format(Four, Words, int, int, int, int) __asm("llvm.amdgcn.struct.buffer.store.format.v4f32");
__device__ Halves load_halves(Words, int, int, int, int) __asm("llvm.amdgcn.struct.buffer.load.format.v4f16");
__device__ Four load_typed(Words, int, int, int, int, int) __asm("llvm.amdgcn.struct.tbuffer.load.v4f32");

// 10, 10, 10 and 2 bits as unsigned norms, and two signed halves of a word as scaled integers.
#if defined(__GFX8__) || defined(__GFX9__)
constexpr int kTens = 9, kScaled = 5 | 3 << 4;
#elif defined(__GFX10__)
constexpr int kTens = 50, kScaled = 26;
#else
constexpr int kTens = 36, kScaled = 26;
#endif

struct Objects {
  hipTextureObject_t plane, layers, volume, mipmap, bytes, buffer;
};

#define IMAGE(object) *(const Image *)objects.object
#define BOTH(object) IMAGE(object), ((const Words *)objects.object)[3], false, 0, 0

__device__ Four wide(Halves halves) { return __builtin_convertvector(halves, Four); }

__global__ void each_form(float *out, Objects objects, float one) {
  const int lane = threadIdx.x;
  const float x = lane + one / 2;
  out += 32 * lane;
  *out++ = with_offsets(15, 2 | (-1 & 63) << 8, x, 3.5f * one, 0, BOTH(plane))[0];
  *out++ = wide(to_halves(15, x, 2.5f * one, BOTH(plane)))[0];
  *out++ = wide(to_halves(15, x, 2.5f * one, BOTH(plane)))[3];
  *out++ = in_volume(15, one, 2 * one, 3 * one, 4 * one, 5 * one, 6 * one, x, 1.5f * one, 2.5f * one, BOTH(volume))[0];
  // Twelve layers are two cubes. This is face 4 of the second.
  Image cube = IMAGE(layers);
  cube[3] = cube[3] & 0x0fffffff | 11u << 28;
  *out++ = of_cube(15, 1 + x / 4, 1.6f * one, 12 * one, cube, ((const Words *)objects.layers)[3], false, 0, 0)[0];

  const Words buffer = *(const Words *)objects.buffer;
  const Four tens = load_typed(buffer, lane, 0, 0, kTens, 0), scaled = load_typed(buffer, lane, 0, 0, kScaled, 0);
  for (float value : {tens[0] * 1023, tens[1] * 1023, tens[2] * 1023, tens[3] * 3, scaled[0], scaled[1], scaled[3]}) *out++ = value;
  *out++ = wide(load_halves(buffer, lane, 0, 0, 0))[1];
  store_format(Four{2, -1, 0.5f, lane / 255.f}, buffer, 4 + lane, 0, 0, 0);
  store(Four{2, -2, 0.5f, lane / 127.f}, 15, lane, IMAGE(bytes), 0, 0);
  store_halves(Halves{1, 0, Half(-0.25f), Half(lane)}, 15, 4 + lane, IMAGE(bytes), 0, 0);
#ifndef __GFX8__
  *out++ = at_halves(15, x / 4, 0.6f * one, 7 * one, 0, BOTH(layers))[0];
  *out++ = with_bias(15, lane * one, one / 2, one / 2, one, BOTH(mipmap))[0];
  *out++ = by_halves(15, 0, (1 << lane) / 8.f, one / 64, 0, one / 2, one / 2, BOTH(mipmap))[0];
  *out++ = load_level(15, 1, 0, lane, IMAGE(mipmap), 0, 0)[0];
  const Words size = __builtin_bit_cast(Words, measure(15, lane, IMAGE(mipmap), 0, 0));
  for (int value : {size[0], size[1], size[3]}) *out++ = value;
#endif
}

int main() {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  const bool has_levels = strncmp(properties.gcnArchName, "gfx8", 4);
  const hipChannelFormatDesc floats = hipCreateChannelDesc<float>();
  hipMipmappedArray_t levels;
  CHECK(hipMallocMipmappedArray(&levels, &floats, {16, 8, 0}, has_levels ? 4 : 1, 0));
  for (int level = 0; level < (has_levels ? 4 : 1); level++) {
    hipArray_t array;
    CHECK(hipGetMipmappedArrayLevel(&array, levels, level));
    upload(array, {16 >> level, 8 >> level, 0}, std::vector<float>(128, 10 + level));
  }
  const Array plane({8, 8, 0}, ramp(64)), layers({4, 4, 12, true}, ramp(192)), volume({4, 4, 4}, ramp(64));
  const Array bytes({8, 0, 0}, hipCreateChannelDesc<char4>());
  std::vector<unsigned> words(8);
  for (int i = 0; i < 4; i++) words[i] = i << 30 | 700 << 20 | 63 << 10 | 1000 + i;
  DeviceArray<unsigned> memory(words);
  hipTextureDesc as_floats = reading();
  as_floats.readMode = hipReadModeNormalizedFloat;
  // HIP 5.2 takes a `uchar4` for signed.
  hipResourceDesc linear = resource(memory.get(), 8);
  linear.res.linear.desc = {8, 8, 8, 8, hipChannelFormatKindUnsigned};
  const hipTextureDesc normalized = reading(hipAddressModeClamp, false, true);
  const Texture textures[] = {{resource(plane.handle), reading()},   {resource(layers.handle), normalized},
                              {resource(volume.handle), reading()},  {resource(levels), normalized},
                              {resource(bytes.handle), as_floats}, {linear, as_floats}};
  DeviceArray<float> out(4 * 32);
  each_form<<<1, 4>>>(out.get(), *(const Objects *)textures, 1);
  CHECK_KERNELS();

  const std::vector<float> got = out.download();
  const std::vector<unsigned> in_memory = memory.download(), in_array = download<unsigned>(bytes.handle, {8, 0, 0});
  for (int lane = 0; lane < 4; lane++) {
    const unsigned word = words[lane];
    std::vector<double> want = {18. + lane, 16. + lane, 1, 36. + lane, 168. + lane, 1000. + lane, 63, 700, 1. * lane,
                                1. * short(word), 1. * short(word >> 16), 1, (word >> 8 & 255) / 255.};
    if (has_levels)
      for (int value : {120 + lane, 10 + std::max(lane, 1), 10 + lane, 10 + lane, 16 >> lane, 8 >> lane, 4}) want.push_back(value);
    expect_near("a form", std::vector<float>(&got[32 * lane], &got[32 * lane + want.size()]), want, 5e-4);
    expect_equal("unsigned norms in a buffer", in_memory[4 + lane], 0x0080'00ff | lane << 24);
    expect_equal("signed norms in an image", in_array[lane], 0x0040'817f | lane << 24);
    expect_equal("the same from halves", in_array[4 + lane], 0x00e0'007f | (lane ? 127 : 0) << 24);
  }
  return pass();
}
