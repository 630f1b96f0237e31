// Uses HIP before it opens the plugin or the module that CODE names. It asks for the device's
// properties "before" or "after" that.
#define __HIP_PLATFORM_AMD__
#include <assert.h>
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
  hipDeviceProp_t properties;
  int *value, result = 0, is_early = !strcmp(arguments[1], "before");
  assert(!hipInit(0) && !hipMalloc((void **)&value, 4) && !hipMemset(value, 0, 4));
  if (is_early) assert(!hipGetDeviceProperties(&properties, 0));

  const char *code = getenv("CODE");
  if (strstr(code, ".so")) {
    void (*launch)(int *) = dlsym(dlopen(code, RTLD_NOW), "launch");
    launch(value);
  } else {
    hipModule_t module;
    hipFunction_t function;
    assert(!hipModuleLoad(&module, code) && !hipModuleGetFunction(&function, module, "increment"));
    assert(!hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (void *[]){&value}, 0));
  }
  assert(!hipMemcpy(&result, value, 4, hipMemcpyDeviceToHost));
  if (!is_early) assert(!hipGetDeviceProperties(&properties, 0));
  assert(result == (strstr(code, ".so") ? properties.warpSize : 1));
  printf("%s\nPASS\n", properties.gcnArchName);
}
