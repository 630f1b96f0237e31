// Kernels for a library that a test opens. `address_of` hands out their host addresses.
#include <cstring>

struct alignas(64) Wide { int values[16]; };
struct Large { int values[2000]; };

__device__ int counter = 5;

__global__ void saxpy(int n, float a, float *x, float *y, int tag) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && tag == 7) y[i] += a * x[i];
}

__global__ void wide(char tag, Wide wide, short bias, int *out) {
  out[threadIdx.x] = tag * wide.values[threadIdx.x] + bias;
}

__global__ void large(char tag, Large large, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = tag * large.values[i];
}

__global__ void bump() { atomicAdd(&counter, 1); }
__global__ void read_counter(int *out) { *out = counter; }

// The result depends on the order of the launches.
__global__ void step(unsigned *state, unsigned value) {
  state[threadIdx.x] = state[threadIdx.x] * 31 + value;
}

__global__ void reverse(int *data, int count) {
  __shared__ int last;
  extern __shared__ int tile[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = data[i];
  last = count - 1;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) data[i] = tile[last - i];
}

extern "C" const void *address_of(const char *name) {
#define OFFER(it) if (!strcmp(name, #it)) return (const void *)&it
  OFFER(counter); OFFER(saxpy); OFFER(wide); OFFER(large); OFFER(bump); OFFER(read_counter);
  OFFER(step); OFFER(reverse);
  return nullptr;
}
