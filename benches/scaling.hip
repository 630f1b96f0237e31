// Does one kind of work at a given size, and prints the CPU seconds that it took.
// Usage: scaling CASE SIZE [MODULE]
#include "check.h"

#include <sys/mman.h>

#include <ctime>

extern "C" void **__hipRegisterFatBinary(const void *);
extern "C" void __hipUnregisterFatBinary(void **);

__global__ void nothing() {}

static char bundles[1 << 20];

static std::vector<hipStream_t> idle_streams(int count) {
  std::vector<hipStream_t> streams(count);
  for (hipStream_t &stream : streams) CHECK(hipStreamCreate(&stream));
  return streams;
}

int main(int, char **arguments) {
  const std::string name = arguments[1];
  const int size = std::atoi(arguments[2]);
  void *device;
  size_t bytes, total;
  hipModule_t module;
  CHECK(hipMalloc(&device, sizeof bytes));
  nothing<<<1, 1>>>();
  CHECK_KERNELS();

  const std::clock_t start = std::clock();
  if (name == "registrations") {
    std::vector<char *> pages(size);
    for (char *&page : pages) {
      page = (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      mprotect(page + 4096, 4096, PROT_NONE);
      CHECK(hipHostRegister(page, 4096, 0));
    }
    for (char *page : pages) CHECK(hipHostUnregister(page));
  } else if (name == "waits") {
    for (hipStream_t _ : idle_streams(size)) {
      void *block;
      CHECK(hipMalloc(&block, 64));
      CHECK(hipMemcpy(&bytes, device, sizeof bytes, hipMemcpyDeviceToHost));
      CHECK(hipFree(block));
      CHECK(hipDeviceSynchronize());
    }
  } else if (name == "alternating") {
    const std::vector<hipStream_t> streams = idle_streams(size);
    for (int i = 0; i < size; i++) nothing<<<1, 1, 0, streams[0]>>>(), nothing<<<1, 1>>>();
    CHECK_KERNELS();
  } else if (name == "meminfo") {
    for (int i = 0; i < size; i++) {
      CHECK(hipMalloc(&device, 64));
      CHECK(hipMemGetInfo(&bytes, &total));
    }
  } else if (name == "globals") {
    CHECK(hipModuleLoad(&module, arguments[3]));
    for (int i = 0; i < size; i++)
      CHECK(hipModuleGetGlobal(&device, &bytes, module, ("variable" + std::to_string(i)).c_str()));
  } else if (name == "imports") {
    CHECK(hipModuleLoad(&module, arguments[3]));
  } else if (name == "bundles") {
    std::vector<void **> handles;
    for (int i = 0; i < size; i++) {
      const struct { unsigned magic, version; void *bundle, *unused; } wrapper = {0x48495046, 1, bundles + i};
      handles.push_back(__hipRegisterFatBinary(&wrapper));
    }
    for (void **handle : handles) __hipUnregisterFatBinary(handle);
  } else if (name == "chain" || name == "fan") {
    // Built, instantiated, updated as a whole and node by node, and launched.
    hipGraph_t graph;
    hipGraphExec_t exec;
    hipGraphExecUpdateResult result;
    std::vector<hipGraphNode_t> nodes(size);
    hipGraphNode_t last;
    const hipKernelNodeParams launch{dim3(1), nullptr, (void *)nothing, dim3(1), nullptr, 0};
    CHECK(hipGraphCreate(&graph, 0));
    for (int i = 0; i < size; i++)
      CHECK(hipGraphAddKernelNode(&nodes[i], graph, nodes.data() + (name == "fan" ? 0 : i - 1), i > 0, &launch));
    CHECK(hipGraphAddEmptyNode(&last, graph, nodes.data(), size));
    CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    CHECK(hipGraphExecUpdate(exec, graph, &last, &result));
    for (hipGraphNode_t node : nodes) CHECK(hipGraphExecKernelNodeSetParams(exec, node, &launch));
    CHECK(hipGraphLaunch(exec, nullptr));
    CHECK_KERNELS();
  } else {
    fail("no such case");
  }
  std::printf("%f\n", double(std::clock() - start) / CLOCKS_PER_SEC);
}
