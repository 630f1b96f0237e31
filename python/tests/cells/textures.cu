// Textures and surfaces: modes, filters, a gather, a cubemap, a mipmap made by a kernel, and raw bytes.
#include <cstdio>
#include <vector>

#define TRY(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

__global__ void modes(cudaTextureObject_t t) {
  for (float x : {-0.3f, 0.0625f, 0.3f, 0.99f, 1.4f}) printf(" %.3f", tex2D<float>(t, x, 1.375f));
  printf("\n");
}

__global__ void colours(cudaTextureObject_t image, cudaTextureObject_t row) {
  const float4 c = tex2D<float4>(image, 1.0f, 0.5f);
  printf("blend %.3f %.3f %.3f %.3f\n", c.x, c.y, c.z, c.w);
  for (int channel : {0, 2}) {
    const float4 g = tex2Dgather<float4>(image, 0.9f, 1.2f, channel);
    printf("gather %.0f %.0f %.0f %.0f\n", 255 * g.x, 255 * g.y, 255 * g.z, 255 * g.w);
  }
  short2 pair;
  tex1Dfetch(&pair, row, 1);
  printf("fetch %d %d, past the end %d\n", pair.x, pair.y, tex1Dfetch<short2>(row, 2).x);
}

__global__ void faces(cudaTextureObject_t cube) {
  for (float sign : {1.f, -1.f})
    printf("faces %g %g %g\n", texCubemap<float>(cube, 2 * sign, 1, -0.5f), texCubemap<float>(cube, 1, 2 * sign, -0.5f),
           texCubemap<float>(cube, 1, -0.5f, 2 * sign));
}

__global__ void halve(cudaSurfaceObject_t to, cudaTextureObject_t from) {
  const int x = threadIdx.x, y = threadIdx.y, layer = blockIdx.x;
  surf2DLayeredwrite(100 + tex2DLayeredLod<float>(from, (x + 0.5f) / 2, (y + 0.5f) / 2, layer, 0), to, x * sizeof(float), y, layer);
}

__global__ void levels(cudaTextureObject_t t) {
  for (float level : {0.f, 0.25f, 1.f, 5.f}) printf(" %.2f", tex2DLayeredLod<float>(t, 0.375f, 0.625f, 1, level));
  printf(" by gradient %.2f\n", tex2DLayeredGrad<float>(t, 0.375f, 0.625f, 1, make_float2(0.5f, 0), make_float2(0, 0.5f)));
}

__global__ void bytes(cudaSurfaceObject_t s) {
  surf2Dwrite(make_char4(-1, 2, -128, 127), s, 4, 1);
  surf2Dwrite(0x80402010u, s, 0, 0);
  surf2Dwrite(7u, s, 400, 1, cudaBoundaryModeZero);
}

__global__ void read_bytes(cudaSurfaceObject_t s) {
  char4 c;
  surf2Dread(&c, s, 0, 0);
  printf("bytes %d %d, word %x, clamped %x, zero %x\n", c.x, c.w, surf2Dread<unsigned>(s, 4, 1),
         surf2Dread<unsigned>(s, 40, 9, cudaBoundaryModeClamp), surf2Dread<unsigned>(s, -4, 0, cudaBoundaryModeZero));
}

cudaResourceDesc of(cudaArray_t array) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = array;
  return resource;
}

cudaTextureObject_t make(cudaResourceDesc resource, cudaTextureDesc how) {
  cudaTextureObject_t object = 0;
  if (cudaError_t error = cudaCreateTextureObject(&object, &resource, &how, nullptr)) puts(cudaGetErrorName(error));
  return object;
}

void fill(cudaArray_t array, int side, int depth) {
  std::vector<float> ramp(side * side * depth);
  for (size_t i = 0; i < ramp.size(); i++) ramp[i] = i;
  cudaMemcpy3DParms copy = {0};
  copy.srcPtr = make_cudaPitchedPtr(ramp.data(), side * sizeof(float), side, side);
  copy.dstArray = array;
  copy.extent = make_cudaExtent(side, side, depth);
  copy.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&copy);
}

int main() {
  const cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>(), rgba = cudaCreateChannelDesc<uchar4>();
  cudaArray_t plane, image, cube, first, second;
  cudaMallocArray(&plane, &floats, 4, 4);
  fill(plane, 4, 1);
  cudaTextureDesc how = {};
  how.normalizedCoords = 1;
  for (auto filter : {cudaFilterModePoint, cudaFilterModeLinear})
    for (auto mode : {cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder}) {
      how.filterMode = filter, how.addressMode[0] = mode;
      const cudaTextureObject_t texture = make(of(plane), how);
      modes<<<1, 1>>>(texture);
      cudaDeviceSynchronize();
      cudaDestroyTextureObject(texture);
    }

  const uchar4 pixels[] = {{0, 255, 10, 51}, {255, 255, 20, 153}, {3, 0, 30, 0}, {4, 0, 40, 0}};
  cudaMallocArray(&image, &rgba, 2, 2, cudaArrayTextureGather);
  cudaMemcpy2DToArray(image, 0, 0, pixels, 8, 8, 2, cudaMemcpyHostToDevice);
  cudaTextureDesc linear = {};
  linear.filterMode = cudaFilterModeLinear;
  make(of(image), linear);
  linear.readMode = cudaReadModeNormalizedFloat;
  make(of(plane), linear);
  const short pairs[] = {1, 2, -3, 4, 5, 6};
  cudaResourceDesc row = {};
  row.resType = cudaResourceTypeLinear;
  cudaMalloc(&row.res.linear.devPtr, sizeof pairs);
  cudaMemcpy(row.res.linear.devPtr, pairs, sizeof pairs, cudaMemcpyHostToDevice);
  row.res.linear.desc = cudaCreateChannelDesc<short2>(), row.res.linear.sizeInBytes = 8;
  colours<<<1, 1>>>(make(of(image), linear), make(row, {}));

  cudaMalloc3DArray(&cube, &floats, make_cudaExtent(2, 2, 6), cudaArrayCubemap);
  fill(cube, 2, 6);
  how.filterMode = cudaFilterModePoint, how.addressMode[0] = cudaAddressModeWrap;
  faces<<<1, 1>>>(make(of(cube), how));

  cudaResourceDesc mipmap = {};
  mipmap.resType = cudaResourceTypeMipmappedArray;
  cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &floats, make_cudaExtent(4, 4, 2), 2, cudaArrayLayered | cudaArraySurfaceLoadStore);
  cudaGetMipmappedArrayLevel(&first, mipmap.res.mipmap.mipmap, 0);
  cudaGetMipmappedArrayLevel(&second, mipmap.res.mipmap.mipmap, 1);
  fill(first, 4, 2);
  cudaSurfaceObject_t surface;
  cudaResourceDesc target = of(second);
  cudaCreateSurfaceObject(&surface, &target);
  linear.readMode = cudaReadModeElementType, linear.normalizedCoords = 1;
  halve<<<2, dim3(2, 2)>>>(surface, make(mipmap, linear));
  how.mipmapFilterMode = cudaFilterModeLinear;
  levels<<<1, 1>>>(make(mipmap, how));
  how.maxMipmapLevelClamp = 1;
  levels<<<1, 1>>>(make(mipmap, how));
  how.mipmapLevelBias = -0.5f;
  levels<<<1, 1>>>(make(mipmap, how));

  const cudaChannelFormatDesc chars = cudaCreateChannelDesc<char4>(), three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindSigned);
  cudaMallocArray(&target.res.array.array, &chars, 2, 2, cudaArraySurfaceLoadStore);
  cudaCreateSurfaceObject(&surface, &target);
  bytes<<<1, 1>>>(surface);
  read_bytes<<<1, 1>>>(surface);
  cudaDeviceSynchronize();

  cudaChannelFormatDesc format;
  cudaExtent extent;
  unsigned flags;
  for (cudaArray_t array : {cube, second}) {
    cudaArrayGetInfo(&format, &extent, &flags, array);
    printf("%zu x %zu x %zu of %d bits, flags %u\n", extent.width, extent.height, extent.depth, format.x, flags);
  }
  TRY(cudaMallocArray(&image, &three, 2, 2));
  TRY(cudaMalloc3DArray(&image, &floats, make_cudaExtent(2, 3, 6), cudaArrayCubemap));
  TRY(cudaMemcpy2DToArray(plane, 4, 0, pixels, 16, 16, 1, cudaMemcpyHostToDevice));
  TRY(cudaFreeArray(nullptr));
  TRY(cudaFreeArray(plane));
}
