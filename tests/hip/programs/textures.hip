// Textures, surfaces and arrays against the host's arithmetic. With `cuda` for `hip` it builds with nvcc.
// Usage: textures [common]
// `common` leaves out what AMD's own HIP lacks.
#include "textures.h"

#ifdef __NVCC__
// NVIDIA's texture unit also rounds the products of weights to 8 bits, and sRGB more coarsely.
constexpr double kProductSlack = 0.02, kSrgbSlack = 0.004, kLodSlack = 0.05;
constexpr int kGreen = 1;
#else
constexpr double kProductSlack = 1e-6, kSrgbSlack = 1e-6, kLodSlack = 1e-6;
// The header of HIP 5.2 counts the channels of a gather from 1.
constexpr int kGreen = 2;
#endif

static bool is_common;
static Random generator(7);

struct Point {
  float at[3];
  // A level of detail, or the length of a gradient.
  float detail;
};

enum Way { kPlain, kLevel, kGradient };

__device__ float fetch(hipTextureObject_t texture, int axes, bool is_layered, Way way, Point point) {
  const float x = point.at[0], y = point.at[1], z = point.at[2], d = point.detail;
  if (way == kPlain && is_layered)
    return axes == 1 ? tex1DLayered<float>(texture, x, int(z)) : tex2DLayered<float>(texture, x, y, int(z));
  if (way == kPlain)
    return axes == 1 ? tex1D<float>(texture, x) : axes == 2 ? tex2D<float>(texture, x, y) : tex3D<float>(texture, x, y, z);
#ifndef __gfx90a__
  if (way == kLevel)
    return axes == 1   ? tex1DLod<float>(texture, x, d)
           : axes == 2 ? tex2DLod<float>(texture, x, y, d)
                       : tex3DLod<float>(texture, x, y, z, d);
  const float2 across = make_float2(d, 0), down = make_float2(0, d / 8);
  if (is_layered)
    return axes == 1 ? tex1DLayeredGrad<float>(texture, x, int(z), d / 2, d)
                     : tex2DLayeredGrad<float>(texture, x, y, int(z), down, across);
  return axes == 1   ? tex1DGrad<float>(texture, x, d, 0.f)
         : axes == 2 ? tex2DGrad<float>(texture, x, y, across, down)
                     : tex3DGrad<float>(texture, x, y, z, make_float4(d, 0, 0, 0), make_float4(0, 0, d / 8, 0));
#endif
  return -1;
}

__global__ void sample(float *out, const Point *points, hipTextureObject_t texture, int axes, bool is_layered, Way way) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = fetch(texture, axes, is_layered, way, points[i]);
}

static std::vector<float> sampled(const Texture &texture, Shape shape, const std::vector<Point> &points, Way way = kPlain) {
  DeviceArray<Point> in(points);
  DeviceArray<float> out(points.size());
  sample<<<points.size() / 128, 128>>>(out.get(), in.get(), texture.object, shape.axes(), shape.is_layered, way);
  CHECK_KERNELS();
  return out.download();
}

// The texel that an index stands for, or -1 for the border.
static int resolve(hipTextureAddressMode mode, int index, int size) {
  const int twice = (index % (2 * size) + 2 * size) % (2 * size);
  switch (mode) {
  case hipAddressModeWrap: return twice % size;
  case hipAddressModeMirror: return twice < size ? twice : 2 * size - 1 - twice;
  case hipAddressModeClamp: return std::clamp(index, 0, size - 1);
  default: return index >= 0 && index < size ? index : -1;
  }
}

// "Texture Fetching" in CUDA's programming guide: weights have 8 bits of fraction.
static double model(const std::vector<float> &texels, Shape shape, const hipTextureDesc &how, Point point) {
  double sum = 0;
  const bool is_linear = how.filterMode == hipFilterModeLinear;
  for (int corner = 0; corner < (is_linear ? 1 << shape.axes() : 1); corner++) {
    int at[3] = {0, 0, shape.is_layered ? std::clamp(int(point.at[2]), 0, shape.depth - 1) : 0};
    double weight = 1;
    for (int axis = 0; axis < shape.axes(); axis++) {
      const double x = double(point.at[axis]) * (how.normalizedCoords ? shape.along(axis) : 1) - 0.5 * is_linear;
      const double fraction = std::round((x - std::floor(x)) * 256) / 256;
      const int side = corner >> axis & 1;
      weight *= !is_linear ? 1 : side ? fraction : 1 - fraction;
      at[axis] = resolve(how.addressMode[axis], int(std::floor(x)) + side, shape.along(axis));
    }
    if (*std::min_element(at, at + 3) >= 0) sum += weight * texels[(at[2] * shape.along(1) + at[1]) * shape.width + at[0]];
  }
  return sum;
}

// From twice the size before the image to twice behind it, and clear of where rounding could go either way.
static std::vector<Point> scattered(Shape shape, bool is_normalized, int count) {
  std::vector<Point> points(count);
  for (Point &point : points) {
    for (int axis = 0; axis < shape.axes(); axis++) {
      const int size = shape.along(axis), reach = generator.integer(0, 3) ? 0 : 2 * size;
      const double at = generator.integer(-reach - 1, size + reach) + (generator.integer(0, 509) * 2 + 1) / 1024.0;
      point.at[axis] = at / (is_normalized ? size : 1);
    }
    if (shape.is_layered) point.at[2] = generator.integer(0, shape.depth);
  }
  return points;
}

static void compare(const char *what, const Texture &texture, const std::vector<float> &texels, Shape shape,
                    const hipTextureDesc &how, int count = 512) {
  const std::vector<Point> points = scattered(shape, how.normalizedCoords, count);
  std::vector<double> want;
  for (Point point : points) want.push_back(model(texels, shape, how, point));
  char name[200];
  snprintf(name, sizeof name, "%s of %d x %d x %d%s, modes %d %d %d, filter %d, normalized %d", what, shape.width, shape.height,
           shape.depth, shape.is_layered ? " layers" : "", how.addressMode[0], how.addressMode[1], how.addressMode[2],
           how.filterMode, how.normalizedCoords);
  const bool has_products = shape.axes() > 1 && how.filterMode == hipFilterModeLinear;
  expect_near(name, sampled(texture, shape, points), want, has_products ? kProductSlack : 1e-6);
}

static std::vector<float> noise(Shape shape) { return generator.reals<float>(shape.count(), 0, 1); }

static void filters_and_modes(bool filters_depth) {
  for (Shape shape : {Shape{77, 0, 0}, {70, 9, 0}, {13, 6, 5}, {67, 0, 3, true}, {11, 7, 4, true}}) {
    if (is_common && shape.is_layered && !shape.height) continue;
    const std::vector<float> texels = noise(shape);
    const Array array(shape, texels);
    for (int flags = 0; flags < 4; flags++) {
      const bool is_linear = flags & 1, is_normalized = flags & 2;
      if (is_linear && shape.depth && !filters_depth) continue;
      for (int mode = !is_normalized; mode < 4; mode += 2 - is_normalized) {
        hipTextureDesc how = reading(hipTextureAddressMode(mode), is_linear, is_normalized);
        // NVIDIA samples a line as the upper edge of a plane.
        if (shape.axes() == 1) how.addressMode[1] = hipAddressModeClamp;
        compare("an array", Texture(resource(array.handle), how), texels, shape, how);
        if (shape.axes() == 1 || is_common || !is_normalized) continue;
        for (int axis = 1; axis < 3; axis++) how.addressMode[axis] = hipTextureAddressMode((mode + axis) % 4);
        compare("an array", Texture(resource(array.handle), how), texels, shape, how);
      }
    }
  }
  // As wide as there is.
  const Shape wide = {16384, 40, 0};
  const std::vector<float> texels = noise(wide);
  const hipTextureDesc how = reading(hipAddressModeWrap, false, true);
  const Array array(wide, texels);
  std::vector<Point> centres;
  for (int x = 0; x < wide.width; x++) centres.push_back({(x + 0.5f) / wide.width, 39.5f / 40});
  expect_equal("the last row", sampled(Texture(resource(array.handle), how), wide, centres),
               std::vector<float>(texels.end() - wide.width, texels.end()));
}

static void pitched_memory(size_t row_bytes) {
  const Shape shape = {50, 21, 0};
  const std::vector<float> texels = noise(shape);
  void *rows;
  size_t pitch;
  CHECK(hipMallocPitch(&rows, &pitch, row_bytes, shape.height));
  CHECK(hipMemcpy2D(rows, pitch, texels.data(), 4 * shape.width, 4 * shape.width, shape.height, hipMemcpyHostToDevice));
  hipResourceDesc source = {};
  source.resType = hipResourceTypePitch2D;
  source.res.pitch2D = {rows, hipCreateChannelDesc<float>(), size_t(shape.width), size_t(shape.height), pitch};
  const hipTextureDesc how = reading(hipAddressModeBorder, true);
  compare("pitched memory", Texture(source, how), texels, shape, how, 1 << 17);
  CHECK(hipFree(rows));
}

template <class Result> __global__ void read_all(Result *out, hipTextureObject_t texture, bool is_linear) {
  const int i = threadIdx.x;
  out[i] = is_linear ? tex1Dfetch<Result>(texture, i) : tex2D<Result>(texture, i % 16 + 0.5f, i / 16 + 0.5f);
}

// 256 texels of random channels, from an array and from linear memory. `meaning` gives what one is read as.
template <class Channel, class Read, class Result, class Meaning>
void format(hipChannelFormatKind kind, bool reads_floats, Meaning meaning, bool is_srgb = false) {
  constexpr int channels = sizeof(Result) / sizeof(Read), bits = 8 * sizeof(Channel);
  std::vector<Channel> stored(256 * channels);
  for (Channel &channel : stored) channel = generator.bits32() & (kind == hipChannelFormatKindFloat ? 0xbfff : ~0);
  stored[0] = 1ull << (bits - 1), stored[1] = stored[0] - (kind != hipChannelFormatKindFloat);
  const auto description = hipCreateChannelDesc(bits, bits * (channels > 1), bits * (channels > 2), bits * (channels > 2), kind);
  const Array array({16, 16, 0}, description);
  transfer(array.handle, {16, 16, 0}, stored.data(), channels * sizeof(Channel), hipMemcpyHostToDevice);
  DeviceArray<Channel> memory(stored);
  hipResourceDesc linear = resource((char *)memory.get(), stored.size() * sizeof(Channel));
  linear.res.linear.desc = description;
  hipTextureDesc how = reading();
  how.readMode = reads_floats ? hipReadModeNormalizedFloat : hipReadModeElementType;
  how.sRGB = is_srgb;
  std::vector<double> want;
  for (size_t i = 0; i < stored.size(); i++) want.push_back(meaning(stored[i], i % channels));
  for (int is_linear = 0; is_linear < 2 - is_srgb; is_linear++) {
    const Texture texture(is_linear ? linear : resource(array.handle), how);
    DeviceArray<Read> out(stored.size());
    read_all<<<1, 256>>>((Result *)out.get(), texture.object, is_linear);
    CHECK_KERNELS();
    expect_near(__PRETTY_FUNCTION__, out.download(), want, is_srgb ? kSrgbSlack : reads_floats ? 1e-6 : 0);
  }
}

static void formats() {
  const auto kSigned = hipChannelFormatKindSigned, kUnsigned = hipChannelFormatKindUnsigned;
  auto same = [](auto channel, int) { return double(channel); };
  auto scaled = [](auto channel, int) { return std::max(-1.0, double(channel) / std::numeric_limits<decltype(channel)>::max()); };
  format<uint8_t, uint8_t, uchar4>(kUnsigned, false, same);
  format<int8_t, int8_t, char2>(kSigned, false, same);
  format<int16_t, int16_t, short>(kSigned, false, same);
  format<uint16_t, uint16_t, ushort4>(kUnsigned, false, same);
  format<int32_t, int32_t, int2>(kSigned, false, same);
  format<uint32_t, uint32_t, uint4>(kUnsigned, false, same);
  format<uint8_t, float, float>(kUnsigned, true, scaled);
  format<int8_t, float, float4>(kSigned, true, scaled);
  format<uint16_t, float, float2>(kUnsigned, true, scaled);
  format<int16_t, float, float2>(kSigned, true, scaled);
  format<uint16_t, float, float4>(hipChannelFormatKindFloat, false, [](uint16_t half, int) {
    const int exponent = half >> 10 & 31;
    return std::ldexp((half & 1023) + (exponent ? 1024 : 0), std::max(exponent, 1) - 25) * (half >> 15 ? -1 : 1);
  });
  format<uint8_t, float, float4>(kUnsigned, true, [](uint8_t byte, int channel) {
    const double x = byte / 255.0;
    return channel == 3 ? x : x <= 0.04045 ? x / 12.92 : std::pow((x + 0.055) / 1.055, 2.4);
  }, true);

  // A view reads the same bits in another format.
  const Array floats({16, 16, 0}, ramp(256));
  const hipResourceViewDesc view = {hipResViewFormatUnsignedInt1, 16, 16, 0};
  DeviceArray<float> out(256);
  const Texture as_words(resource(floats.handle), reading(), &view);
  read_all<<<1, 256>>>((unsigned *)out.get(), as_words.object, false);
  expect_equal("a view", out.download(), ramp(256));
  if (is_common) return;

  DeviceArray<float> memory(ramp(256, 1));
  const Texture part(resource(memory.get(), 100), reading());
  read_all<<<1, 256>>>(out.get(), part.object, true);
  std::vector<float> want = ramp(100, 1);
  want.resize(256);
  expect_equal("fetches past the end", out.download(), want);
}

__global__ void gather(float4 *out, hipTextureObject_t texture) {
#ifndef __gfx90a__
  out[threadIdx.x] = tex2Dgather<float4>(texture, threadIdx.x % 8 + 0.75f, threadIdx.x / 8 + 1.25f, kGreen);
#endif
}

static void gathers() {
  std::vector<float2> texels;
  for (int i = 0; i < 64; i++) texels.push_back(make_float2(-1, i));
  const Array array({8, 8, 0}, texels, is_common ? 0 : hipArrayTextureGather);
  const Texture texture(resource(array.handle), reading(hipAddressModeClamp, true));
  DeviceArray<float> out(4 * 64);
  gather<<<1, 64>>>((float4 *)out.get(), texture.object);
  std::vector<float> want;
  for (int i = 0; i < 64; i++) {
    const int left = i % 8, right = std::min(left + 1, 7), upper = i / 8 * 8, lower = std::min(upper + 8, 56);
    for (int texel : {lower + left, lower + right, upper + right, upper + left}) want.push_back(texel);
  }
  expect_equal("a gather", out.download(), want);
}

static void mipmap(Shape shape, int count) {
  const hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  hipMipmappedArray_t mipmap;
  CHECK(hipMallocMipmappedArray(&mipmap, &format, shape.extent(), count, shape.flags()));
  std::vector<std::vector<float>> levels;
  std::vector<hipArray_t> arrays(count);
  for (int level = 0; level < count; level++) {
    CHECK(hipGetMipmappedArrayLevel(&arrays[level], mipmap, level));
    upload(arrays[level], shape.level(level), levels.emplace_back(noise(shape.level(level))));
  }
  for (int level = 0; level < count; level++) {
    const hipTextureDesc how = reading(hipAddressModeMirror, shape.depth != 0, true);
    if (!shape.depth) compare("a level", Texture(resource(arrays[level]), how), levels[level], shape.level(level), how);
    expect_equal("a level read back", download<float>(arrays[level], shape.level(level)), levels[level]);
  }

  for (Way way : {kLevel, kGradient})
    for (int flags = 0; flags < 4; flags++) {
      // HIP's header drops the level of a layered fetch.
      if (way == kLevel && shape.is_layered) continue;
      const bool blends = flags & 1, is_narrowed = flags & 2;
      hipTextureDesc how = reading(hipAddressModeWrap, true, true);
      how.mipmapFilterMode = blends ? hipFilterModeLinear : hipFilterModePoint;
      how.minMipmapLevelClamp = is_narrowed;
      how.maxMipmapLevelClamp = count - 1 - is_narrowed;
      std::vector<Point> points(256);
      std::vector<double> want;
      for (Point &point : points) {
        for (float &at : point.at) at = generator.integer(-64, 192) / 128.0;
        if (shape.is_layered) point.at[2] = generator.integer(0, shape.depth - 1);
        const double given = generator.integer(-4, 4 * count) / 4.0 + 0.125;
        point.detail = way == kLevel ? given : std::exp2(given) / shape.width;
        const double lod = std::clamp<double>(given, how.minMipmapLevelClamp, how.maxMipmapLevelClamp);
        auto at = [&](int level) { return model(levels[level], shape.level(level), how, point); };
        const double next = lod - int(lod);
        want.push_back(blends ? (1 - next) * at(lod) + next * at(std::ceil(lod)) : at(lod + 0.5));
      }
      char name[100];
      snprintf(name, sizeof name, "a mipmap of %d x %d x %d, way %d, flags %d", shape.width, shape.height, shape.depth, way, flags);
      expect_near(name, sampled(Texture(resource(mipmap), how), shape, points, way), want, kLodSlack);
    }
  CHECK(hipFreeMipmappedArray(mipmap));
}

// One more thread than there are texels along each axis.
__global__ void negate(hipSurfaceObject_t surface, int axes, int width, float *beyond) {
  const int x = threadIdx.x * sizeof(float2), y = blockIdx.x, z = blockIdx.y;
  const bool is_outside = threadIdx.x == width || y == gridDim.x - 1 && axes > 1 || z == gridDim.y - 1 && axes > 2;
  float2 texel;
#ifdef __NVCC__
#define OR_ZERO , cudaBoundaryModeZero
#else
#define OR_ZERO
#endif
  if (axes == 1) surf1Dread(&texel, surface, x OR_ZERO);
  if (axes == 2) surf2Dread(&texel, surface, x, y OR_ZERO);
  if (axes == 3) surf3Dread(&texel, surface, x, y, z OR_ZERO);
  if (is_outside && (texel.x != 0 || texel.y != 0)) atomicAdd(beyond, 1);
  texel = make_float2(-texel.y, -texel.x - is_outside);
  if (axes == 1) surf1Dwrite(texel, surface, x OR_ZERO);
  if (axes == 2) surf2Dwrite(texel, surface, x, y OR_ZERO);
  if (axes == 3) surf3Dwrite(texel, surface, x, y, z OR_ZERO);
}

static void surfaces() {
  // Rows of 32 have no padding, so a write past one would land in the next.
  for (Shape shape : {Shape{100, 0, 0}, {32, 5, 0}, {33, 3, 4}}) {
    std::vector<float2> texels;
    for (int i = 0; i < shape.count(); i++) texels.push_back(make_float2(i + 1, 2 * i));
    const Array array(shape, texels, is_common ? 0 : hipArraySurfaceLoadStore);
    const hipResourceDesc source = resource(array.handle);
    hipSurfaceObject_t surface;
    CHECK(hipCreateSurfaceObject(&surface, &source));
    DeviceArray<float> beyond(std::vector<float>{0});
    negate<<<dim3(shape.height + 1, shape.depth + 1), shape.width + 1>>>(surface, shape.axes(), shape.width, beyond.get());
    CHECK_KERNELS();
    CHECK(hipDestroySurfaceObject(surface));
    expect_equal("reads beyond a surface", beyond.download()[0], 0);
    const std::vector<float2> got = download<float2>(array.handle, shape);
    for (int i = 0; i < shape.count(); i++)
      if (got[i].x != -2 * i || got[i].y != -i - 1) fail("texel %d of a surface is %g, %g", i, got[i].x, got[i].y);
  }
}

static void copies() {
  const Shape shape = {37, 10, 0};
  std::vector<float> want = ramp(shape.count());
  const std::vector<float> other = ramp(shape.count(), 1000);
  const Array array(shape, want), second(shape, other);
  auto block = [&](int x, int y, int width, int height, int from, int pitch) {
    for (int i = 0; i < width * height; i++) want[(y + i / width) * 37 + x + i % width] = other[from + i / width * pitch + i % width];
  };
  DeviceArray<float> on_device(other);
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipMemcpy2DToArray(array.handle, 8, 1, other.data(), 40, 20, 3, hipMemcpyHostToDevice));
  block(2, 1, 5, 3, 0, 10);
  // AMD's HIP 5.2 takes packed rows from the start of the allocation.
  const int skipped = is_common ? 0 : 3, pitch = is_common ? 7 : 9;
  CHECK(hipMemcpy2DToArrayAsync(array.handle, 120, 8, on_device.get() + skipped, 4 * pitch, 28, 2, hipMemcpyDeviceToDevice, stream));
  block(30, 8, 7, 2, skipped, pitch);
  hipMemcpy3DParms copy = {};
  copy.srcArray = second.handle, copy.srcPos = make_hipPos(4, 5, 0);
  copy.dstArray = array.handle, copy.dstPos = make_hipPos(20, 0, 0);
  copy.extent = make_hipExtent(6, 4, 1), copy.kind = hipMemcpyDeviceToDevice;
  CHECK(hipMemcpy3DAsync(&copy, stream));
  block(20, 0, 6, 4, 5 * 37 + 4, 37);
  if (!is_common) {
    // A captured copy and a node of its own.
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t replay;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(hipMemcpy2DToArrayAsync(array.handle, 0, 8, on_device.get(), 8, 8, 2, hipMemcpyDeviceToDevice, stream));
    CHECK(hipStreamEndCapture(stream, &graph));
    copy.dstPos = make_hipPos(12, 0, 0);
    CHECK(hipGraphAddMemcpyNode(&node, graph, nullptr, 0, &copy));
    CHECK(hipGraphInstantiateWithFlags(&replay, graph, 0));
    CHECK(hipGraphLaunch(replay, stream));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipGraphExecDestroy(replay));
    CHECK(hipGraphDestroy(graph));
    block(0, 8, 2, 2, 0, 2), block(12, 0, 6, 4, 5 * 37 + 4, 37);
  }
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipStreamDestroy(stream));
  if (!is_common) {
    // The rest of a row, two whole ones, and the start of another.
    CHECK(hipMemcpyToArray(array.handle, 4 * 35, 4, other.data(), 4 * 80, hipMemcpyHostToDevice));
    std::copy_n(other.begin(), 80, want.begin() + 4 * 37 + 35);
    std::vector<float> run(50);
    CHECK(hipMemcpyFromArray(run.data(), array.handle, 4 * 30, 0, 4 * 50, hipMemcpyDeviceToHost));
    expect_equal("a run of bytes", run, std::vector<float>(&want[30], &want[80]));
  }
#ifndef __NVCC__
  CHECK(hipMemcpyHtoA(array.handle, 4, other.data(), 12));
  block(1, 0, 3, 1, 0, 0);
  hip_Memcpy2D rows = {};
  rows.srcMemoryType = hipMemoryTypeHost, rows.srcHost = other.data(), rows.srcPitch = 16;
  rows.dstMemoryType = hipMemoryTypeArray, rows.dstArray = array.handle, rows.dstXInBytes = 40, rows.dstY = 8;
  rows.WidthInBytes = 8, rows.Height = 2;
  CHECK(hipMemcpyParam2D(&rows));
  block(10, 8, 2, 2, 0, 4);
#endif
  expect_equal("an array after copies", download<float>(array.handle, shape), want);
  std::vector<float> corner(6);
  CHECK(hipMemcpy2DFromArray(corner.data(), 12, array.handle, 4 * 34, 8, 12, 2, hipMemcpyDeviceToHost));
  expect_equal("a corner", corner, {want[330], want[331], want[332], want[367], want[368], want[369]});
}

int main(int count, char **) {
  is_common = count > 1;
  std::string target;
#ifndef __NVCC__
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  target = properties.gcnArchName;
#endif
  const bool is_gfx90a = target.rfind("gfx90a", 0) == 0;
  filters_and_modes(!is_gfx90a), formats(), surfaces(), copies();
  // Far wider than it need be, where the hardware allows that.
  pitched_memory(target.rfind("gfx101", 0) == 0 ? 200 : 1000);
  if (!is_gfx90a) gathers();
  if (!is_gfx90a && !is_common && target.rfind("gfx8", 0) != 0)
    for (Shape shape : {Shape{200, 0, 0}, {133, 37, 0}, {35, 16, 9}, {130, 0, 3, true}, {65, 20, 3, true}}) mipmap(shape, 5);
  return pass();
}
