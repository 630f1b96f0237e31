// The benchmark's kernels, and the cases that measure a launch's overheads.
#include "race.h"

#include <semaphore.h>
#include <thread>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

__global__ void matmul(int n, const float *a, const float *b, float *c) {
  __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int base = 0; base < n; base += TILE) {
    tile_a[y][x] = a[row * n + base + x];
    tile_b[y][x] = b[(base + y) * n + col];
    __syncthreads();
    for (int k = 0; k < TILE; ++k)
      sum += tile_a[y][k] * tile_b[k][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

// A grid-stride loop, a tree in LDS, and one atomic for each workgroup.
__global__ void reduce(int n, const unsigned *values, unsigned *total) {
  __shared__ unsigned sums[BLOCK];
  unsigned sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += values[i];
  sums[threadIdx.x] = sum;
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0)
    atomicAdd(total, sums[0]);
}

__global__ void stencil(int side, const float *in, float *out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * side + x;
  if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
    out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

__global__ void hash(int n, const unsigned *in, unsigned *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  unsigned h = in[i];
  for (int round = 0; round < HASH_ROUNDS; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35;
    h = (h << 7 | h >> 25) + round;
  }
  out[i] = h;
}

__global__ void nbody(int n, const double *bodies, double *accelerations) {
  const double *x = bodies, *y = x + n, *z = y + n, *mass = z + n;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  double ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; ++j) {
    const double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
    const double squared = dx * dx + dy * dy + dz * dz + 1e-3;
    const double pull = mass[j] / (squared * sqrt(squared));
    ax += pull * dx, ay += pull * dy, az += pull * dz;
  }
  accelerations[i] = ax, accelerations[n + i] = ay, accelerations[2 * n + i] = az;
}

__global__ void mandelbrot(int side, int *steps) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int cx = i % side * 12288 / side - 8192, cy = i / side * 12288 / side - 6144;
  int x = 0, y = 0, step = 0;
  for (; step < ESCAPE_LIMIT && x * x + y * y <= 4 << 24; ++step) {
    const int next = ((x * x - y * y) >> 12) + cx;
    y = (x * y >> 11) + cy;
    x = next;
  }
  steps[i] = step;
}

// Counts in LDS, and then adds each workgroup's counts to the whole.
__global__ void histogram(int n, const unsigned *values, unsigned *bins) {
  __shared__ unsigned counts[BINS];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&counts[values[i] % BINS], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

// Flash attention without matrix instructions: a query for each work-item, keys and values through
// LDS a tile at a time, and a running softmax.
__global__ __launch_bounds__(QUERIES) void attention(int length, const float *q, const float *k,
                                                     const float *v, float *out) {
  __shared__ float keys[KEYS][HEAD], values[KEYS][HEAD];
  const int head = blockIdx.y * length * HEAD;
  const int row = head + (blockIdx.x * QUERIES + threadIdx.x) * HEAD;
  float query[HEAD], sum[HEAD] = {}, top = -INFINITY, total = 0;
#pragma unroll
  for (int d = 0; d < HEAD; ++d)
    query[d] = q[row + d] * rsqrtf(HEAD);
  for (int base = 0; base < length; base += KEYS) {
    for (int i = threadIdx.x; i < KEYS * HEAD; i += QUERIES) {
      keys[i / HEAD][i % HEAD] = k[head + base * HEAD + i];
      values[i / HEAD][i % HEAD] = v[head + base * HEAD + i];
    }
    __syncthreads();
    float scores[KEYS] = {}, new_top = top;
#pragma unroll
    for (int j = 0; j < KEYS; ++j) {
#pragma unroll
      for (int d = 0; d < HEAD; ++d)
        scores[j] += query[d] * keys[j][d];
      new_top = fmaxf(new_top, scores[j]);
    }
    const float shrink = __expf(top - new_top);
    top = new_top, total *= shrink;
#pragma unroll
    for (int d = 0; d < HEAD; ++d)
      sum[d] *= shrink;
#pragma unroll
    for (int j = 0; j < KEYS; ++j) {
      const float weight = __expf(scores[j] - top);
      total += weight;
#pragma unroll
      for (int d = 0; d < HEAD; ++d)
        sum[d] += weight * values[j][d];
    }
    __syncthreads();
  }
#pragma unroll
  for (int d = 0; d < HEAD; ++d)
    out[row + d] = sum[d] * (1 / total);
}

// Four products of signed bytes, added to `sum`.
__device__ int dot4(int a, int b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(__gfx1010__)
  for (int shift = 0; shift < 32; shift += 8)
    sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
#else
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}

// As llama.cpp does it: a warp for each row, half a block of weights for each work-item at a time,
// and shuffles to add up the warp.
__global__ void q4_matvec(int blocks, const Q4 *weights, const Q8 *x, float *y) {
  const int row = blockIdx.x * MATVEC_ROWS + threadIdx.y, first = threadIdx.x % 2 * 2;
  float sum = 0;
  for (int i = threadIdx.x / 2; i < blocks; i += WARP / 2) {
    const Q4 &weight = weights[row * blocks + i];
    const auto pairs = reinterpret_cast<const uint16_t *>(weight.pairs);
    const auto values = reinterpret_cast<const int *>(x[i].values);
    int dot = 0;
    for (int word = first; word < first + 2; ++word) {
      const int packed = pairs[2 * word] | pairs[2 * word + 1] << 16;
      dot = dot4(packed & 0x0f0f0f0f, values[word], dot);
      dot = dot4(packed >> 4 & 0x0f0f0f0f, values[word + 4], dot);
    }
    sum += float(weight.scale) * (dot * float(x[i].scale) - 4 * float(x[i].sum));
  }
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    sum += __shfl_xor(sum, distance, WARP);
  if (threadIdx.x == 0)
    y[row] = sum;
}

// The running sums of a tile: in each work-item, then across its wave by shuffles, then through LDS.
__global__ void scan_tiles(const unsigned *in, unsigned *out, unsigned *totals) {
  __shared__ unsigned wave_totals[BLOCK / WARP];
  const int first = (blockIdx.x * BLOCK + threadIdx.x) * SCAN_ITEMS;
  const int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
  unsigned items[SCAN_ITEMS], own = 0;
  for (int i = 0; i < SCAN_ITEMS; ++i)
    items[i] = own += in[first + i];
  unsigned sum = own;
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const unsigned below = __shfl_up(sum, distance);
    if (lane >= distance)
      sum += below;
  }
  if (lane == warpSize - 1)
    wave_totals[wave] = sum;
  __syncthreads();
  for (int i = 0; i < wave; ++i)
    sum += wave_totals[i];
  for (int i = 0; i < SCAN_ITEMS; ++i)
    out[first + i] = items[i] + sum - own;
  if (threadIdx.x == BLOCK - 1)
    totals[blockIdx.x] = sum;
}

// Adds to each tile but the first the sum of those before it.
__global__ void add_offsets(const unsigned *offsets, unsigned *out) {
  for (int i = 0; i < SCAN_ITEMS; ++i)
    out[((blockIdx.x + 1) * SCAN_ITEMS + i) * BLOCK + threadIdx.x] += offsets[blockIdx.x];
}

template <class T> using Buffer = DeviceArray<T>;
#define LAUNCH(kernel, grid, block, ...) kernel<<<grid, block>>>(__VA_ARGS__)
#include "cases.h"

__global__ void empty() {}

// A thousand launches, each with its wait, beside a thousand wake-ups of one thread by another.
void race_empty(const char *name) {
  constexpr int count = 1000;
  const auto launches = [] {
    for (int i = 0; i < count; ++i) {
      empty<<<1, 1>>>();
      CHECK_KERNELS();
    }
  };
  race(name, launches, [] {
    sem_t ping, pong;
    sem_init(&ping, 0, 0), sem_init(&pong, 0, 0);
    std::thread other([&] {
      for (int i = 0; i < count / 2; ++i)
        sem_wait(&ping), sem_post(&pong);
    });
    for (int i = 0; i < count / 2; ++i)
      sem_post(&ping), sem_wait(&pong);
    other.join();
  });
}

void launch_grid(int workgroups) {
  empty<<<workgroups, BLOCK>>>();
  CHECK_KERNELS();
}

void idle(const char *name) {
  launch_grid(1 << 16);
  Times times;
  times.keep_least([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  std::printf("%s cpu=%f\n", name, times.cpu);
}

int main(int count, char **arguments) {
  const std::vector<Case> overheads = {
      {"saxpy_tenfold", [](const char *name) { race_saxpy(name, 10 * kLength); }},
      {"empty", race_empty},
      {"idle", idle},
      {"grid", [](const char *name) { launch_grid(1 << 16), print_peak_memory(name); }},
      {"grid_tenfold", [](const char *name) { launch_grid(10 << 16), print_peak_memory(name); }}};
  return run_cases(count, arguments, kernel_cases(overheads));
}
