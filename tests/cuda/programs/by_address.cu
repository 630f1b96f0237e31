// One launch by hipstate's API and two by HIP's, with no call of the CUDA runtime, which the fake
// driver would not satisfy.
#include <hipstate.h>

#include <cstdio>

extern "C" int hipLaunchKernel(const void *, dim3, dim3, const void **, size_t, void *);

static __global__ void mark(char, int) {}

int main() {
  hipstate_kernel kernel;
  hipstate_stream stream;
  const char tag = 7;
  const int value = -1;
  const uint32_t grid[] = {3, 1, 1}, block[] = {32, 2, 1};
  const void *arguments[] = {&tag, &value};
  const size_t sizes[] = {sizeof tag, sizeof value};
  if (hipstate_kernel_by_function((const void *)mark, 0, &kernel) ||
      hipstate_stream_create(0, &stream) ||
      hipstate_launch(stream, kernel, grid, block, 0, arguments, sizes, 2) ||
      hipstate_stream_release(stream)) {
    fprintf(stderr, "%s\n", hipstate_last_error());
    return 1;
  }
  for (unsigned rows : {4, 5})
    if (hipLaunchKernel((const void *)mark, {3, rows}, {32, 2}, arguments, 0, nullptr)) return 1;
}
