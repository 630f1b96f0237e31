// For HCC 2.7: kernels and variables of a library, that era's numbers and structs, and failed
// lookups. The argument is a code object for load_executable, which needs ROCr.
#include "expect.h"

#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <fstream>
#include <stdexcept>
#include <string>

__global__ void bump(int step);
void bump_from_library(int step);
void no_kernel(int) {}
int bias = 7;

__global__ void through_the_heap(int *out) {
  // That era's allocator overruns its own table when asked for less than 64 bytes.
  volatile int *block = static_cast<int *>(malloc(64));
  *block = 55;
  *out = *block;
  free(const_cast<int *>(block));
}

template <class Action> std::string thrown_by(Action action) {
  try {
    action();
  } catch (const std::runtime_error &error) {
    return error.what();
  }
  return "";
}

static void load_executable(const char *path) {
  std::ifstream file(path, std::ios::binary);
  const std::string code(std::istreambuf_iterator<char>(file), {});
  hsa_agent_t agent = hip_impl::target_agent(nullptr);
  hsa_executable_t executable = {};
  hsa_executable_symbol_t symbol;
  auto load = [&] { hip_impl::get_program_state().load_executable(code.data(), code.size(), executable, agent); };
#define HSA(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_DEFAULT, #name))
  if (std::string(getenv("HIPSTATE_AGENTS")) != "hsa") {
    EXPECT(thrown_by(load).find("soft agent has no HSA executables") != std::string::npos);
    return;
  }
  EXPECT(!HSA(hsa_executable_create_alt)(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  load();
  EXPECT(!HSA(hsa_executable_get_symbol_by_name)(executable, "add_bias.kd", &agent, &symbol));
}

int main(int, char **arguments) {
  hipStream_t stream;
  int value = 0;
  EXPECT(hipStreamCreate(&stream) == hipSuccess);
  bump_from_library(1);
  hipLaunchKernelGGL(bump, dim3(1), dim3(1), 0, stream, 100);
  EXPECT(hipMemcpyFromSymbolAsync(&value, HIP_SYMBOL(tally), sizeof value, 0, hipMemcpyDeviceToHost, stream) == hipSuccess);
  EXPECT(hipStreamSynchronize(stream) == hipSuccess && value == 111);
  EXPECT(hipMemcpyToSymbol(HIP_SYMBOL(absent), &value, sizeof value) == hipErrorInvalidSymbol);

  int *pinned;
  EXPECT(hipHostMalloc(&pinned, sizeof *pinned) == hipSuccess);
  hipLaunchKernelGGL(through_the_heap, dim3(1), dim3(1), 0, stream, pinned);
  EXPECT(hipStreamSynchronize(stream) == hipSuccess && *pinned == 55);

  struct { hipDeviceProp_t properties; int beyond; } device = {{}, 5};
  EXPECT(hipGetDeviceProperties(&device.properties, 0) == hipSuccess && device.beyond == 5);
  EXPECT(device.properties.gcnArch == 900 && device.properties.warpSize == 64);
  EXPECT(hipDeviceGetAttribute(&value, hipDeviceAttributeMaxSharedMemoryPerBlock, 0) == hipSuccess && value == 65536);
  EXPECT(hipSetDevice(4) == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  EXPECT(hipMalloc((void **)&arguments[0], size_t(1) << 50) == hipErrorMemoryAllocation);
  EXPECT(std::string(hipGetErrorName(hipErrorInvalidResourceHandle)) == "hipErrorInvalidResourceHandle");

  const std::string message = thrown_by([] { hipLaunchKernelGGL(no_kernel, dim3(1), dim3(1), 0, 0, 1); });
  EXPECT(message.find("no_kernel(int)") != std::string::npos);
  load_executable(arguments[1]);
  puts("PASS");
}
