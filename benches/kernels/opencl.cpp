// The same cases on OpenCL's first device. Run it in this folder, where it finds kernels.cl.
#define CL_TARGET_OPENCL_VERSION 300
#include "check.h"

#include <CL/cl.h>
#include <map>

// The result of a call whose last argument receives its status.
#define CREATE(call, ...)                                                                          \
  [&] {                                                                                            \
    cl_int status;                                                                                 \
    const auto made = call(__VA_ARGS__, &status);                                                  \
    if (status != CL_SUCCESS)                                                                      \
      fail("line %d: %s: status %d", __LINE__, #call, status);                                     \
    return made;                                                                                   \
  }()

static cl_context context;
static cl_command_queue queue;
static cl_program program;

void start() {
  cl_platform_id platform;
  cl_device_id device;
  CHECK_STATUS(clGetPlatformIDs(1, &platform, nullptr));
  CHECK_STATUS(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
  context = CREATE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  queue = CREATE(clCreateCommandQueueWithProperties, context, device, nullptr);
  const char *source = "#include \"kernels.cl\"";
  program = CREATE(clCreateProgramWithSource, context, 1, &source, nullptr);
  CHECK_STATUS(clBuildProgram(program, 1, &device, "-cl-std=CL3.0 -I .", nullptr, nullptr));
}

template <class T> class Buffer {
public:
  explicit Buffer(std::vector<T> values)
      : size_(values.size()), memory_(CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR,
                                             size_ * sizeof(T), values.data())) {}
  explicit Buffer(size_t size) : Buffer(poisoned<T>(size)) {}
  Buffer(const Buffer &) = delete;
  ~Buffer() { clReleaseMemObject(memory_); }

  cl_mem get() const { return memory_; }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    CHECK_STATUS(clEnqueueReadBuffer(queue, memory_, true, 0, size_ * sizeof(T), values.data(), 0,
                                     nullptr, nullptr));
    return values;
  }

private:
  size_t size_;
  cl_mem memory_;
};

template <class... Arguments>
void launch(const char *name, dim3 grid, dim3 block, Arguments... arguments) {
  static std::map<std::string, cl_kernel> kernels;
  cl_kernel &kernel = kernels[name];
  if (!kernel)
    kernel = CREATE(clCreateKernel, program, name);
  int index = 0;
  for (const cl_int status : {clSetKernelArg(kernel, index++, sizeof arguments, &arguments)...})
    CHECK_STATUS(status);
  const size_t local[] = {block.x, block.y}, global[] = {grid.x * block.x, grid.y * block.y};
  CHECK_STATUS(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global, local, 0, nullptr, nullptr));
}

#define LAUNCH(kernel, ...) launch(#kernel, __VA_ARGS__)
#undef CHECK_KERNELS
#define CHECK_KERNELS() CHECK_STATUS(clFinish(queue))
#include "cases.h"

int main(int count, char **arguments) {
  start();
  return run_cases(count, arguments, kernel_cases());
}
