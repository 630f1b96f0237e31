// As codes.c, for arrays, textures and surfaces.
// Usage: texture_codes [LINE_TO_LEAVE_OUT...]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef struct { size_t width, height, depth; } extent;
typedef struct { int x, y, z, w, kind; } channels;
typedef struct { void *array; size_t x, y, z; void *address; size_t pitch, width, height; } side;
typedef struct { side from, to; extent size; int kind; } volume;
typedef struct { int kind; void *at; channels format; size_t size[3]; } resource;
typedef struct { int kind; void *at; int format, count; size_t size[3]; int rest[23]; } driver_resource;
typedef struct { int modes[3], filter, floats, srgb; float border[4]; int normalized, anisotropy, level_filter; float bias, range[2]; } reading;
typedef struct { size_t size[3]; int format, count, flags; } shape;
const char *hipGetErrorName(int);
int hipDeviceGetAttribute(), hipMallocArray(), hipFreeArray(), hipCreateTextureObject(), hipDestroyTextureObject(), hipMalloc();

static char **left_out;

static int is_wanted(const char *line) {
  for (char **start = left_out; *start; start++)
    if (!strncmp(line, *start, strlen(*start))) return 0;
  return 1;
}

// A call that a release lacks is passed over.
#define TRY(name, ...) do { int (*call)() = dlsym(RTLD_DEFAULT, #name); if (call && is_wanted(#name "(" #__VA_ARGS__ ")")) { \
    printf("%s(%s): ", #name, #__VA_ARGS__); fflush(stdout); puts(hipGetErrorName(call(__VA_ARGS__))); } } while (0)
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
#define NONE ((void *)0)

static void *array, *other, *object, *device;
static channels floats = {32, 0, 0, 0, 2}, three = {8, 8, 8, 0, 1}, odd = {24, 0, 0, 0, 3}, told;
static char host[4096];

static void arrays(void) {
  int images, widest, number;
  hipDeviceGetAttribute(&images, 10014, 0), hipDeviceGetAttribute(&widest, 39, 0);
  SHOW(images), SHOW(widest);
  TRY(hipMallocArray, &array, &floats, 8L, 4L, 0);
  for (const int *it = (int[]){43, 44, 49, 50, 51, 0}; *it; it++) hipDeviceGetAttribute(&number, *it, 0), SHOW(number);
  TRY(hipMallocArray, NONE, &floats, 8L, 4L, 0); TRY(hipMallocArray, &other, &three, 8L, 4L, 0);
  TRY(hipMallocArray, &other, &odd, 8L, 4L, 0); TRY(hipMallocArray, &other, &floats, 0L, 4L, 0);
  TRY(hipMallocArray, &other, &floats, 16385L, 4L, 0); TRY(hipMallocArray, &other, &floats, 8L, 4L, 1);
  TRY(hipMalloc3DArray, &other, &floats, (extent){8, 0, 2}, 0); TRY(hipMalloc3DArray, &other, &floats, (extent){8, 8, 6}, 4);
  TRY(hipMalloc3DArray, &other, &floats, (extent){8, 8, 8193}, 0);
  TRY(hipArray3DCreate, &other, &(shape){{8, 4, 0}, 0x20, 3}); TRY(hipArray3DCreate, &other, &(shape){{8, 4, 2}, 9, 2, 1});
  shape got = {};
  TRY(hipArray3DGetDescriptor, &got, other); SHOW(got.size[2]), SHOW(got.format), SHOW(got.count), SHOW(got.flags);
  TRY(hipArray3DGetDescriptor, NONE, other); TRY(hipArrayGetDescriptor, &got, NONE); TRY(hipArrayGetDescriptor, &got, array); SHOW(got.size[1]);
  TRY(hipArrayGetInfo, NONE, NONE, NONE, NONE); TRY(hipArrayGetInfo, &told, &got, &number, other); SHOW(told.y), SHOW(got.size[2]);
  TRY(hipGetChannelDesc, NONE, array); TRY(hipGetChannelDesc, &told, NONE); TRY(hipGetChannelDesc, &told, array); SHOW(told.x), SHOW(told.kind);
  void *freed = other;
  TRY(hipFreeArray, NONE); TRY(hipArrayDestroy, other); TRY(hipFreeArray, freed);
}

static void copies(void) {
  hipMalloc(&device, 4096L), hipMallocArray(&other, &floats, 8L, 4L, 0);
  TRY(hipMemcpy2DToArray, array, 0L, 0L, host, 32L, 32L, 4L, 1); TRY(hipMemcpy2DToArray, NONE, 0L, 0L, host, 32L, 32L, 4L, 1);
  TRY(hipMemcpy2DToArray, array, 0L, 0L, NONE, 32L, 32L, 4L, 1); TRY(hipMemcpy2DToArray, array, 0L, 0L, host, 0L, 32L, 4L, 1);
  TRY(hipMemcpy2DToArray, array, 4L, 0L, host, 32L, 32L, 4L, 1); TRY(hipMemcpy2DToArray, array, 0L, 1L, host, 32L, 32L, 4L, 1);
  TRY(hipMemcpy2DFromArray, host, 32L, NONE, 0L, 0L, 32L, 4L, 2); TRY(hipMemcpy2DFromArray, host, 0L, array, 0L, 0L, 32L, 4L, 2);
  TRY(hipMemcpy2DFromArray, host, 32L, array, 0L, 0L, 32L, 5L, 2); TRY(hipMemcpyToArray, NONE, 0L, 0L, host, 128L, 1);
  TRY(hipMemcpyFromArray, host, array, 0L, 0L, 256L, 2); TRY(hipMemcpyHtoA, array, 4L, host, 32L); TRY(hipMemcpyHtoA, array, 0L, NONE, 32L);
  TRY(hipMemcpyAtoH, host, NONE, 0L, 32L); TRY(hipMemcpyAtoA, other, 0L, array, 4L, 32L); TRY(hipMemcpyAtoD, device, NONE, 0L, 32L);
  // Each step moves the same floats, which end two places further on.
  float moved[8] = {1, 2, 3, 4};
  TRY(hipMemcpyHtoAAsync, array, 0L, moved, 32L, NONE); TRY(hipMemcpyAtoA, other, 4L, array, 0L, 16L);
  TRY(hipMemcpyAtoD, device, other, 4L, 16L); TRY(hipMemcpyDtoA, other, 0L, device, 16L);
  TRY(hipMemcpy2DArrayToArray, array, 8L, 0L, other, 0L, 0L, 16L, 1L, 3); TRY(hipMemcpyAtoHAsync, moved, array, 0L, 32L, NONE);
  TRY(hipDeviceSynchronize); SHOW(moved[2]), SHOW(moved[5]);
  TRY(hipMemcpy2DArrayToArray, array, 8L, 0L, NONE, 0L, 0L, 16L, 1L, 3); TRY(hipMemcpy2DArrayToArray, array, 8L, 0L, other, 0L, 0L, 16L, 1L, 9);
  TRY(hipMemcpy3D, &(volume){{array, .address = host, 32}, {other}, {8, 4, 1}, 3}); TRY(hipMemcpy3D, &(volume){{array, 1}, {other}, {8, 4, 1}, 3});
  TRY(hipMemcpy3D, &(volume){{array}, {other}, {8, 4, 1}, 3});
}

static void textures(void) {
  reading plain = {{1, 1, 1}}, back = {};
  resource of_array = {0, array}, linear = {2, device, floats, {4096}}, rows = {3, device, floats, {8, 4, 256}}, got = {};
  TRY(hipCreateTextureObject, NONE, &linear, &plain, NONE); TRY(hipCreateTextureObject, &object, NONE, &plain, NONE);
  TRY(hipCreateTextureObject, &object, &linear, NONE, NONE); TRY(hipCreateTextureObject, &object, &linear, &plain, host);
  TRY(hipCreateTextureObject, &object, &(resource){0}, &plain, NONE);
  TRY(hipCreateTextureObject, &object, &(resource){2, device + 4, floats, {64}}, &plain, NONE);
  TRY(hipCreateTextureObject, &object, &(resource){2, device, floats, {0}}, &plain, NONE);
  TRY(hipCreateTextureObject, &object, &(resource){3, device, floats, {8, 4, 100}}, &plain, NONE);
  TRY(hipCreateTextureObject, &object, &of_array, &(reading){.anisotropy = 2}, NONE);
  TRY(hipCreateTextureObject, &object, &of_array, &(reading){.bias = 1}, NONE);
  TRY(hipTexObjectCreate, NONE, host, host, NONE); TRY(hipTexObjectCreate, &object, NONE, host, NONE);
  TRY(hipCreateTextureObject, &object, &rows, &(reading){{3, 1, 1}, 1, .normalized = 1}, NONE);
  TRY(hipGetTextureObjectResourceDesc, &got, object); SHOW(got.kind), SHOW(got.size[2]);
  TRY(hipGetTextureObjectTextureDesc, &back, object); SHOW(back.modes[0]), SHOW(back.normalized);
  TRY(hipGetTextureObjectResourceDesc, NONE, object); TRY(hipGetTextureObjectResourceViewDesc, host, NONE);
  driver_resource in_driver = {};
  int how[26] = {};
  TRY(hipTexObjectGetResourceDesc, &in_driver, object); SHOW(in_driver.format), SHOW(in_driver.count), SHOW(in_driver.size[1]);
  TRY(hipTexObjectGetTextureDesc, how, object); SHOW(how[3]), SHOW(how[4]);
  void *gone = object;
  TRY(hipTexObjectCreate, &object, &in_driver, how, NONE); TRY(hipTexObjectDestroy, gone);
  TRY(hipDestroyTextureObject, gone); TRY(hipDestroyTextureObject, object); TRY(hipDestroyTextureObject, NONE);
  TRY(hipCreateSurfaceObject, &object, &linear); TRY(hipCreateSurfaceObject, NONE, &of_array);
  TRY(hipCreateSurfaceObject, &object, &of_array); TRY(hipDestroySurfaceObject, object); TRY(hipDestroySurfaceObject, NONE);

  long reference[11] = {};
  TRY(hipBindTexture, how, NONE, device, &floats, 64L); TRY(hipBindTexture, how, reference, device, &floats, 64L);
  TRY(hipTexRefSetAddress, how, reference, device, 64L); TRY(hipTexRefSetArray, reference, array, 0); TRY(hipUnbindTexture, NONE);
  TRY(hipUnbindTexture, reference); TRY(hipTexRefSetAddressMode, reference, 3, 1); TRY(hipTexRefSetFormat, NONE, 1, 1);
  TRY(hipTexRefSetFormat, reference, 9, 2); TRY(hipTexRefGetFormat, how, how + 1, reference); SHOW(how[0]), SHOW(how[1]);
  TRY(hipTexRefGetAddress, how, reference); TRY(hipTexRefGetFlags, NONE, reference); TRY(hipModuleGetTexRef, how, NONE, "name");
}

int main(int count, char **arguments) {
  left_out = arguments + 1;
  arrays(), copies(), textures();
  puts("the end");
}
