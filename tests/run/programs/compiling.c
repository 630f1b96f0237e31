// Compiles, links and runs a kernel with hipRTC, through whichever library it was linked with.
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

int hiprtcVersion(), hiprtcCreateProgram(), hiprtcCompileProgram(), hiprtcGetBitcodeSize(), hiprtcGetBitcode();

#define HIP(name, ...) ((int (*)())dlsym(hip, #name))(__VA_ARGS__)

int main(void) {
  void *hip = dlopen("libamdhip64.so.7", RTLD_NOW), *program, *linker, *code, *module, *function, *value;
  int major, minor, result = 0;
  assert(!hiprtcVersion(&major, &minor) && major > 0);

  size_t size;
  const char *source = "extern \"C\" __global__ void store(int *p) { *p = FACTOR * warpSize; }";
  assert(!hiprtcCreateProgram(&program, source, "store.hip", 0, NULL, NULL));
  assert(!hiprtcCompileProgram(program, 2, (const char *[]){"-DFACTOR=3", "-fgpu-rdc"}));
  assert(!hiprtcGetBitcodeSize(program, &size));
  char *bitcode = malloc(size);
  assert(!hiprtcGetBitcode(program, bitcode) && !HIP(hipLinkCreate, 0, NULL, NULL, &linker));
  assert(HIP(hipLinkAddData, linker, 100, NULL, size, "none", 0, NULL, NULL) == 200);
  assert(!HIP(hipLinkAddData, linker, 100, bitcode, size, "store", 0, NULL, NULL));
  assert(!HIP(hipLinkComplete, linker, &code, &size) && !HIP(hipModuleLoadData, &module, code));
  assert(!HIP(hipLinkDestroy, linker) && !HIP(hipModuleGetFunction, &function, module, "store"));
  assert(!HIP(hipMalloc, &value, 4ul));
  assert(!HIP(hipModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&value}, NULL));
  assert(!HIP(hipMemcpy, &result, value, 4ul, 2) && result == 3 * 64);
  puts("PASS");
}
