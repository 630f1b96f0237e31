// Bytes at any alignment: base64, a state machine with a switch, packed records and edit distances.
#include "common.h"

struct Base64 {
  BOTH char operator()(const char *in, int i) const {
    const uint8_t *group = reinterpret_cast<const uint8_t *>(in) + i / 4 * 3;
    const int bits = group[0] << 16 | group[1] << 8 | group[2];
    return "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[bits >> (18 - i % 4 * 6) & 63];
  }
};

struct Calculator {
  BOTH int operator()(const char *in, int i) const {
    unsigned stack[8] = {1}, top = 0;
    for (int k = 0; k < 40; ++k) {
      switch (const char c = in[i + k]) {
      case 'a': stack[++top % 8] = k; break;
      case 'b': stack[(top + 7) % 8] += stack[top % 8], --top; break;
      case 'c': stack[top % 8] *= 31; [[fallthrough]];
      case 'd': stack[top % 8] ^= i; break;
      case 'e': k += stack[top % 8] % 3; continue;
      case 'f': if (k > 30) return -k;
      default: stack[top % 8] += c;
      }
    }
    return stack[top % 8];
  }
};

struct __attribute__((packed)) Record {
  int8_t kind;
  uint64_t key;
  int16_t count;
  int small : 5, large : 19;
  uint32_t sum;
};

struct Fields {
  BOTH uint64_t operator()(const char *in, int i) const {
    const Record &record = *reinterpret_cast<const Record *>(in + i);
    return record.key * record.kind + record.count * record.small + record.large + record.sum;
  }
};

// One antidiagonal at a time, with a thread for each row.
constexpr int kLength = 100;

__global__ void edit_distance(const char *text, int *distances) {
  __shared__ short diagonals[3][kLength + 1];
  const char *a = text + 2 * kLength * blockIdx.x, *b = a + kLength;
  const int row = threadIdx.x;
  for (int d = 0; d <= 2 * kLength; ++d) {
    const short *last = diagonals[(d + 2) % 3], *before = diagonals[(d + 1) % 3];
    if (const int column = d - row; column >= 0 && column <= kLength)
      diagonals[d % 3][row] = row == 0 || column == 0 ? d
          : min(min(last[row], last[row - 1]) + 1, before[row - 1] + (a[row - 1] != b[column - 1]));
    __syncthreads();
  }
  if (row == kLength) distances[blockIdx.x] = diagonals[2 * kLength % 3][row];
}

int main() {
  const std::string plain = "foobar", coded = "Zm9vYmFy";
  expect_equal<char>("base64", on_device<char>(8, {plain.begin(), plain.end()}, Base64()), {coded.begin(), coded.end()});
  const auto text = Random(1).integers<char>(2000, 'a', 'h');
  expect_same("calculator", 1900, text, Calculator());
  expect_same("fields", 1900, Random(2).integers<char>(2000, -128, 127), Fields());
  DeviceArray<char> d_text(text);
  DeviceArray<int> distances(10);
  edit_distance<<<10, kLength + 1>>>(d_text.get(), distances.get());
  expect_equal("edits", distances.download(), on_host(10, text, [](const char *text, int i) {
                 const char *a = text + 2 * kLength * i, *b = a + kLength;
                 int d[kLength + 1][kLength + 1];
                 for (int r = 0; r <= kLength; ++r)
                   for (int c = 0; c <= kLength; ++c)
                     d[r][c] = !r || !c ? r + c
                         : std::min({d[r - 1][c] + 1, d[r][c - 1] + 1, d[r - 1][c - 1] + (a[r - 1] != b[c - 1])});
                 return d[kLength][kLength];
               }));
  return pass();
}
