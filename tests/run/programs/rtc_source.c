// Compiles a kernel for the current device with the hipRTC of the library that it is given, and runs it.
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)

int main(int count, char **arguments) {
  void *rtc = dlopen(arguments[1], RTLD_NOW), *hip = dlopen("libamdhip64.so", RTLD_NOW), *program, *module, *function, *value;
  const char *source = "extern \"C\" __global__ void store(int *p) { *p = FACTOR * warpSize; }";
  int result = CALL(rtc, hiprtcCreateProgram, &program, source, "store.hip", 0, NULL, NULL);
  if (result) return puts(((const char *(*)(int))dlsym(rtc, "hiprtcGetErrorString"))(result)), result;

  size_t size;
  assert(!CALL(rtc, hiprtcCompileProgram, program, 1, (const char *[]){"-DFACTOR=3"}));
  assert(!CALL(rtc, hiprtcGetCodeSize, program, &size));
  char *code = malloc(size);
  assert(!CALL(rtc, hiprtcGetCode, program, code) && !CALL(hip, hipModuleLoadData, &module, code));
  assert(!CALL(hip, hipModuleGetFunction, &function, module, "store") && !CALL(hip, hipMalloc, &value, 4ul));
  assert(!CALL(hip, hipModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&value}, NULL));
  assert(!CALL(hip, hipMemcpy, &result, value, 4ul, 2) && result == 3 * 64);
  puts("PASS");
}
