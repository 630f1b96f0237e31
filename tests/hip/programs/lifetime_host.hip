// Loads the module of lifetime.hip: loading runs its init kernel, and unloading its fini kernel.
#include "check.h"

int main(int, char **paths) {
  hipModule_t module;
  hipFunction_t greet;
  CHECK(hipModuleLoad(&module, paths[1]));
  CHECK(hipModuleGetFunction(&greet, module, "greet"));
  DeviceArray<int> out(1);
  int *address = out.get();
  void *parameters[] = {&address};
  CHECK(hipModuleLaunchKernel(greet, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
  expect_equal("constructed", out.download()[0], 42);
  CHECK(hipModuleUnload(module));
  expect_equal("destroyed", out.download()[0], 43);
  return pass();
}
