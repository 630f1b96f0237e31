// Launches this program's own kernel by its address, with no <<<>>> and no mangled name.
//
//   hipstate install --prefix ~/.local
//   nvcc -arch=native cuda_saxpy.cu -I ~/.local/include -L ~/.local/lib -lhipstate \
//     -Xlinker -rpath=$HOME/.local/lib && ./a.out
#include <hipstate.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void saxpy(int n, float a, float *x, float *y, int tag) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && tag == 42) y[i] = a * x[i] + y[i];
}

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}
static void check(hipstate_status status) {
  if (status != HIPSTATE_OK) fail(hipstate_last_error());
}
static void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

int main() {
  int n = 1 << 20, tag = 42;
  float a = 2;
  std::vector<float> x(n, 1), y(n, 2);
  size_t bytes = n * sizeof(float);

  hipstate_kernel kernel;
  hipstate_stream stream;
  check(hipstate_kernel_by_function((const void *)saxpy, 0, &kernel));
  check(hipstate_stream_create(0, &stream));

  // Either library takes the other's pointers.
  uint64_t on_x, on_y;
  check(cudaMalloc((void **)&on_x, bytes));
  check(hipstate_allocate(0, bytes, &on_y));
  check(hipstate_write(on_x, x.data(), bytes));
  check(cudaMemcpy((void *)on_y, y.data(), bytes, cudaMemcpyHostToDevice));

  const uint32_t grid[] = {uint32_t(n) / 256, 1, 1}, block[] = {256, 1, 1};
  const void *arguments[] = {&n, &a, &on_x, &on_y, &tag};
  const size_t sizes[] = {sizeof n, sizeof a, sizeof on_x, sizeof on_y, sizeof tag};
  check(hipstate_launch(stream, kernel, grid, block, 0, arguments, sizes, 5));
  check(hipstate_stream_synchronize(stream));
  check(hipstate_read(y.data(), on_y, bytes));

  float error = 0;
  for (float value : y) error = std::fmax(error, std::fabs(value - 4));
  printf("Max error: %g\n", error);

  check(cudaFree((void *)on_x));
  check(hipstate_free(on_y));
  check(hipstate_stream_release(stream));
  check(hipstate_kernel_release(kernel));
  return error != 0;
}
