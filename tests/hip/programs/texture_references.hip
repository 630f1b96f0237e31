// Texture references, of the program and of a module, and what goes wrong with textures.
// Usage: texture_references MODULE | freed | careless
#include "textures.h"

texture<float, hipTextureType1D> line;
texture<float, hipTextureType2D> plane;
texture<unsigned char, hipTextureType2D, hipReadModeNormalizedFloat> bytes;

extern "C" __global__ void from_line(float *out) { out[threadIdx.x] = tex1Dfetch(line, threadIdx.x); }
extern "C" __global__ void from_plane(float *out) { out[threadIdx.x] = tex2D(plane, threadIdx.x + 1.f, 1.5f); }
__global__ void from_bytes(float *out) { out[threadIdx.x] = 255 * tex2D(bytes, threadIdx.x + 0.5f, 0.5f); }
__global__ void read_unwritten(float *out, hipTextureObject_t texture) { *out = tex2D<float>(texture, 1, 1); }
__global__ void collide(hipSurfaceObject_t surface) { surf2Dwrite(float(blockIdx.x), surface, 0, 0); }

static void of_the_program(DeviceArray<float> &out) {
  DeviceArray<float> memory(ramp(256));
  size_t offset, told;
  CHECK(hipBindTexture(&offset, line, memory.get()));
  from_line<<<1, 4>>>(out.get());
  expect_equal("all of an allocation", out.download(), ramp(4));
  // It begins 12 bytes early, and ends where it was told to.
  CHECK(hipBindTexture(&offset, line, memory.get() + 67, 0));
  CHECK(hipGetTextureAlignmentOffset(&told, &line));
  from_line<<<1, 4>>>(out.get());
  expect_equal("unaligned memory", out.download(), {64, 65, 66, 0});
  expect_equal("its offset", std::vector<size_t>{offset, told}, {12, 12});
  expect_equal("with nowhere to put that", int(hipBindTexture(nullptr, line, memory.get() + 1, 4)), hipErrorInvalidValue);
  CHECK(hipUnbindTexture(line));

  plane.filterMode = hipFilterModeLinear;
  CHECK(hipBindTexture2D(&offset, &plane, memory.get(), &plane.channelDesc, 8, 4, 256));
  from_plane<<<1, 4>>>(out.get());
  expect_equal("pitched memory", out.download(), ramp(4, 64.5));
  {
    // A texture keeps its array.
    const Array array({4, 1, 0}, std::vector<unsigned char>{0, 51, 102, 255});
    CHECK(hipBindTextureToArray(bytes, array.handle));
  }
  from_bytes<<<1, 4>>>(out.get());
  expect_near("an array", out.download(), std::vector<float>{0, 51, 102, 255}, 1e-6);
  CHECK(hipUnbindTexture(bytes));
  CHECK(hipUnbindTexture(plane));
}

static void of_a_module(DeviceArray<float> &out, const char *path) {
  hipModule_t module;
  textureReference *reference;
  CHECK(hipModuleLoad(&module, path));
  auto launch = [&](const char *name) {
    hipFunction_t function;
    float *address = out.get();
    void *arguments[] = {&address};
    CHECK(hipModuleGetFunction(&function, module, name));
    CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr));
    return out.download();
  };
  expect_equal("no such reference", int(hipModuleGetTexRef(&reference, module, "other")), hipErrorNotFound);
  DeviceArray<float> memory(ramp(128, 5));
  size_t offset;
  CHECK(hipModuleGetTexRef(&reference, module, "line"));
  CHECK(hipTexRefSetAddress(&offset, reference, memory.get(), 16));
  expect_equal("a module's line", launch("from_line"), ramp(4, 5));
  void *address;
  CHECK(hipTexRefGetAddress(&address, reference));
  expect_equal("its address", address == memory.get(), true);

  const Array array({4, 2, 0}, ramp(8));
  CHECK(hipModuleGetTexRef(&reference, module, "plane"));
  CHECK(hipTexRefSetFilterMode(reference, hipFilterModeLinear));
  CHECK(hipTexRefSetAddressMode(reference, 0, hipAddressModeBorder));
  CHECK(hipTexRefSetArray(reference, array.handle, HIP_TRSA_OVERRIDE_FORMAT));
  expect_equal("a module's array", launch("from_plane"), {4.5, 5.5, 6.5, 3.5});
  const HIP_ARRAY_DESCRIPTOR shape = {8, 2, HIP_AD_FORMAT_FLOAT, 1};
  CHECK(hipTexRefSetAddress2D(reference, &shape, memory.get(), 256));
  expect_equal("a module's rows", launch("from_plane"), ramp(4, 69.5));

  unsigned flags;
  float least, most;
  CHECK(hipTexRefSetFlags(reference, HIP_TRSF_SRGB | HIP_TRSF_READ_AS_INTEGER));
  CHECK(hipTexRefSetMipmapLevelClamp(reference, 1.5, 2.5));
  CHECK(hipTexRefGetFlags(&flags, reference));
  CHECK(hipTexRefGetMipmapLevelClamp(&least, &most, reference));
  expect_equal("what was set", std::vector<float>{float(flags), least, most}, {17, 1.5, 2.5});
  CHECK(hipModuleUnload(module));
}

static size_t free_memory() {
  size_t free, total;
  CHECK(hipMemGetInfo(&free, &total));
  return free;
}

// Binding again and again takes no more memory, and a reset leaves no handle behind.
static void lifetimes() {
  hipArray_t array;
  CHECK(hipMallocArray(&array, &plane.channelDesc, 512, 512));
  CHECK(hipBindTextureToArray(plane, array));
  const size_t before = free_memory();
  for (int i = 0; i < 50; i++) CHECK(hipBindTextureToArray(plane, Array({512, 512, 0}, plane.channelDesc).handle));
  CHECK(hipBindTextureToArray(plane, array));
  expect_equal("memory after binding", free_memory(), before);
  CHECK(hipDeviceReset());
  expect_equal("an array after a reset", int(hipFreeArray(array)), hipErrorInvalidValue);
  const Array fresh({4, 4, 0}, ramp(16));
  const Texture other(resource(fresh.handle), reading());
  CHECK(hipUnbindTexture(plane));
}

int main(int, char **arguments) {
  const std::string what = arguments[1];
  if (DeviceArray<float> out(4); what == "freed") {
    CHECK(hipBindTexture(nullptr, line, DeviceArray<float>(1 << 20).get(), 16));
    from_line<<<1, 4>>>(out.get());
    CHECK_KERNELS();
  } else if (what == "careless") {
    const Array array({4, 4, 0}, plane.channelDesc);
    const hipResourceDesc source = resource(array.handle);
    const Texture texture(source, reading());
    hipSurfaceObject_t surface;
    CHECK(hipCreateSurfaceObject(&surface, &source));
    read_unwritten<<<1, 1>>>(out.get(), texture.object);
    collide<<<2, 1>>>(surface);
    CHECK(hipDestroySurfaceObject(surface));
  } else {
    of_the_program(out), of_a_module(out, arguments[1]);
  }
  lifetimes();
  return pass();
}
