// Launches `count` of the code object that its argument names, in workgroups of 64, and prints each
// launch's work-items, its status, and how many ran.
#include "check.h"

#include <hip/hip_ext.h>

int main(int, char **argv) {
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoad(&module, argv[1]));
  CHECK(hipModuleGetFunction(&function, module, "count"));
  for (const unsigned items : {128, 40, 100}) {
    DeviceArray<int> sum(std::vector<int>{0});
    int *out = sum.get();
    void *arguments[] = {&out};
    const hipError_t status = hipExtModuleLaunchKernel(function, items, 1, 1, 64, 1, 1, 0, 0, arguments, nullptr);
    std::printf("%u %s %d\n", items, hipGetErrorName(status), sum.download()[0]);
  }
}
