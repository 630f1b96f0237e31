// Eight kernels, each timed from launch to completion beside its twin in bench_native.c, and then
// compared with it. Floats are small integers wherever that keeps the results exact.
#include "race.h"

#include <semaphore.h>
#include <thread>

constexpr int kLength = 1 << 24, kBlock = 256;

__global__ void saxpy(int n, float a, const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

void race_saxpy(const char *name, int n) {
  const auto x = Random(1).integers<float>(n, 1, 7);
  auto y = Random(2).integers<float>(n, 0, 10);
  DeviceArray<float> d_x(x), d_y(y);
  race(name, [&] { saxpy<<<n / kBlock, kBlock>>>(n, 2, d_x.get(), d_y.get()); },
       [&] { native_saxpy(n, 2, x.data(), y.data()); });
  expect_equal(name, d_y.download(), y);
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

void race_matmul(const char *name) {
  const auto a = Random(1).integers<float>(SIDE * SIDE, -5, 7);
  const auto b = Random(2).integers<float>(SIDE * SIDE, -7, 9);
  std::vector<float> c(SIDE * SIDE);
  DeviceArray<float> d_a(a), d_b(b), d_c(c.size());
  const dim3 grid(SIDE / TILE, SIDE / TILE), block(TILE, TILE);
  race(name, [&] { matmul<<<grid, block>>>(SIDE, d_a.get(), d_b.get(), d_c.get()); },
       [&] { native_matmul(a.data(), b.data(), c.data()); });
  expect_equal(name, d_c.download(), c);
}

// A grid-stride loop, a tree in LDS, and one atomic for each workgroup.
__global__ void reduce(int n, const unsigned *values, unsigned *total) {
  __shared__ unsigned sums[kBlock];
  unsigned sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += values[i];
  sums[threadIdx.x] = sum;
  for (int half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0)
    atomicAdd(total, sums[0]);
}

void race_reduce(const char *name) {
  const auto values = Random(1).integers<unsigned>(kLength, 0, 1 << 30);
  std::vector<unsigned> total(1);
  DeviceArray<unsigned> d_values(values), d_total(total);
  race(name, [&] { reduce<<<4096, kBlock>>>(kLength, d_values.get(), d_total.get()); },
       [&] { total[0] += native_reduce(kLength, values.data()); });
  expect_equal(name, d_total.download(), total);
}

__global__ void stencil(int side, const float *in, float *out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * side + x;
  if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
    out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

void race_stencil(const char *name) {
  constexpr int side = 4096;
  const auto in = Random(1).integers<float>(side * side, -99, 99);
  std::vector<float> out(in.size());
  DeviceArray<float> d_in(in), d_out(out);
  const dim3 grid(side / TILE, side / TILE), block(TILE, TILE);
  race(name, [&] { stencil<<<grid, block>>>(side, d_in.get(), d_out.get()); },
       [&] { native_stencil(side, in.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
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

void race_hash(const char *name) {
  constexpr int n = 1 << 22;
  const auto in = Random(1).integers<unsigned>(n, 0, 1 << 30);
  std::vector<unsigned> out(n);
  DeviceArray<unsigned> d_in(in), d_out(n);
  race(name, [&] { hash<<<n / kBlock, kBlock>>>(n, d_in.get(), d_out.get()); },
       [&] { native_hash(n, in.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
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

void race_nbody(const char *name) {
  constexpr int n = 2048;
  const auto bodies = Random(1).reals<double>(4 * n, 0, 1);
  std::vector<double> out(3 * n);
  DeviceArray<double> d_bodies(bodies), d_out(out.size());
  race(name, [&] { nbody<<<n / kBlock, kBlock>>>(n, d_bodies.get(), d_out.get()); },
       [&] { native_nbody(n, bodies.data(), out.data()); });
  expect_near(name, d_out.download(), out, 1e-9);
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

void race_mandelbrot(const char *name) {
  constexpr int side = 512;
  std::vector<int> steps(side * side);
  DeviceArray<int> d_steps(steps.size());
  race(name, [&] { mandelbrot<<<side * side / kBlock, kBlock>>>(side, d_steps.get()); },
       [&] { native_mandelbrot(side, steps.data()); });
  expect_equal(name, d_steps.download(), steps);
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

void race_histogram(const char *name) {
  const auto values = Random(1).integers<unsigned>(kLength, 0, 1 << 30);
  std::vector<unsigned> bins(BINS);
  DeviceArray<unsigned> d_values(values), d_bins(bins);
  race(name, [&] { histogram<<<1024, BINS>>>(kLength, d_values.get(), d_bins.get()); },
       [&] { native_histogram(kLength, values.data(), bins.data()); });
  expect_equal(name, d_bins.download(), bins);
}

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
  empty<<<workgroups, kBlock>>>();
  CHECK_KERNELS();
}

void idle(const char *name) {
  launch_grid(1 << 16);
  Times times;
  times.keep_least([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  std::printf("%s cpu=%f\n", name, times.cpu);
}

int main(int count, char **arguments) {
  return run_cases(count, arguments,
                   {{"saxpy", [](const char *name) { race_saxpy(name, kLength); }},
                    {"matmul", race_matmul},
                    {"reduce", race_reduce},
                    {"stencil", race_stencil},
                    {"hash", race_hash},
                    {"nbody", race_nbody},
                    {"mandelbrot", race_mandelbrot},
                    {"histogram", race_histogram},
                    {"saxpy_tenfold", [](const char *name) { race_saxpy(name, 10 * kLength); }},
                    {"empty", race_empty},
                    {"idle", idle},
                    {"grid", [](const char *name) { launch_grid(1 << 16), print_peak_memory(name); }},
                    {"grid_tenfold",
                     [](const char *name) { launch_grid(10 << 16), print_peak_memory(name); }}});
}
