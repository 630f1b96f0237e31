// Textures and surfaces as HCC 2.7 compiles them.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) if (!(condition)) std::printf("FAIL: line %d\n", __LINE__), std::exit(1)

texture<float, 2, hipReadModeElementType> plane;

__global__ void mix(hipTextureObject_t line, hipSurfaceObject_t out) {
  const int x = hipThreadIdx_x, y = hipBlockIdx_x;
  surf2Dwrite(tex2D(plane, x + 1.f, y + 0.5f) + 1000 * tex1Dfetch<float>(line, y), out, x * 4, y);
}

int main() {
  float texels[4 * 64], got[4 * 64], *memory;
  for (int i = 0; i < 4 * 64; i++) texels[i] = i;
  hipArray *in, *out;
  EXPECT(!hipMallocArray(&in, &plane.channelDesc, 64, 4) && !hipMallocArray(&out, &plane.channelDesc, 64, 4));
  EXPECT(in->width == 64 && !hipMemcpyToArray(in, 0, 0, texels, sizeof texels, hipMemcpyHostToDevice));
  plane.filterMode = hipFilterModeLinear;
  EXPECT(!hipBindTextureToArray(plane, in, plane.channelDesc));

  EXPECT(!hipMalloc(&memory, sizeof texels) && !hipMemcpy(memory, texels, sizeof texels, hipMemcpyHostToDevice));
  hipResourceDesc source = {};
  hipTextureDesc how = {};
  hipTextureObject_t line;
  source.resType = hipResourceTypeLinear;
  source.res.linear = {memory, plane.channelDesc, sizeof texels};
  EXPECT(!hipCreateTextureObject(&line, &source, &how, nullptr));
  hipSurfaceObject_t surface;
  source.resType = hipResourceTypeArray;
  source.res.array.array = out;
  EXPECT(!hipCreateSurfaceObject(&surface, &source));

  hipLaunchKernelGGL(mix, dim3(4), dim3(64), 0, 0, line, surface);
  EXPECT(!hipMemcpyFromArray(got, out, 0, 0, sizeof got, hipMemcpyDeviceToHost));
  for (int i = 0; i < 4 * 64; i++) EXPECT(got[i] == i + (i % 64 < 63 ? 0.5f : 0) + 1000 * (i / 64));
  EXPECT(!hipUnbindTexture(&plane) && !hipDestroyTextureObject(line) && !hipDestroySurfaceObject(surface));
  EXPECT(!hipFreeArray(in) && !hipFreeArray(out));
  std::puts("PASS");
}
