// Heat in three dimensions through tiles with halos, and the game of life on bits.
#include "common.h"

constexpr int X = 37, Y = 22, Z = 13;

BOTH int cell(int x, int y, int z) { return ((z + Z) % Z * Y + (y + Y) % Y) * X + (x + X) % X; }

__global__ void heat(const double *in, double *out) {
  __shared__ double tile[5][6][10];
  const int x = blockIdx.x * 8, y = blockIdx.y * 4, z = blockIdx.z * 3;
  for (int i = (threadIdx.z * 4 + threadIdx.y) * 8 + threadIdx.x; i < 300; i += 96)
    tile[i / 60][i / 10 % 6][i % 10] = in[cell(x + i % 10 - 1, y + i / 10 % 6 - 1, z + i / 60 - 1)];
  __syncthreads();
  const int i = threadIdx.x + 1, j = threadIdx.y + 1, k = threadIdx.z + 1;
  if (x + i <= X && y + j <= Y && z + k <= Z)
    out[cell(x + i - 1, y + j - 1, z + k - 1)] =
        (tile[k][j][i] + tile[k][j][i - 1] + tile[k][j][i + 1] + tile[k][j - 1][i] + tile[k][j + 1][i] +
         tile[k - 1][j][i] + tile[k + 1][j][i]) / 7;
}

struct Life {
  BOTH uint64_t operator()(const uint64_t *rows, int y) const {
    uint64_t ones = 0, twos = 0, more = 0;
    for (int n = 0; n < 9; ++n) {
      const uint64_t row = rows[(y + 499 + n / 3) % 500];
      const uint64_t near = n == 4 ? 0 : __builtin_rotateleft64(row, n % 3 + 63);
      more |= twos & ones & near, twos ^= ones & near, ones ^= near;
    }
    return ~more & twos & (ones | rows[y]);
  }
};

int main() {
  Random random(1);
  auto field = random.reals<double>(X * Y * Z, -100, 100);
  DeviceArray<double> even(field), odd(field.size());
  for (int step = 0; step < 4; ++step) {
    heat<<<dim3(5, 6, 5), dim3(8, 4, 3)>>>((step % 2 ? odd : even).get(), (step % 2 ? even : odd).get());
    field = on_host(field.size(), field, [](const double *in, int i) {
      const int x = i % X, y = i / X % Y, z = i / X / Y;
      return (in[i] + in[cell(x - 1, y, z)] + in[cell(x + 1, y, z)] + in[cell(x, y - 1, z)] +
              in[cell(x, y + 1, z)] + in[cell(x, y, z - 1)] + in[cell(x, y, z + 1)]) / 7;
    });
  }
  expect_equal("heat", even.download(), field);
  std::vector<uint64_t> rows(500);
  for (uint64_t &row : rows) row = random.bits64();
  expect_same("life", rows.size(), rows, Life());
  return pass();
}
