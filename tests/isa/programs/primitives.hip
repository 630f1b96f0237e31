// rocPRIM's selections, merges and keyed operations on several types, against the standard library.
#include "check.h"

#include <rocprim/rocprim.hpp>

constexpr int n = 20000;

// Each algorithm is called once for the size of its storage, and again to run.
#define CALL(name, ...)                                                                            \
  do {                                                                                             \
    size_t bytes = 0;                                                                              \
    CHECK(rocprim::name(nullptr, bytes, __VA_ARGS__));                                             \
    DeviceArray<char> storage(bytes);                                                              \
    CHECK(rocprim::name(storage.get(), bytes, __VA_ARGS__));                                       \
    CHECK_KERNELS();                                                                               \
  } while (0)

struct Odd {
  __host__ __device__ bool operator()(short value) const { return value & 1; }
};

template <class T> std::vector<T> first(const DeviceArray<T> &values, const DeviceArray<unsigned> &count) {
  auto all = values.download();
  all.resize(count.download()[0]);
  return all;
}

int main() {
  const auto shorts = Random(1).integers<short>(n, -3, 3);
  auto reals = Random(2).integers<double>(n, -9999, 9999);
  DeviceArray<short> d_shorts(shorts), kept(n);
  DeviceArray<double> d_reals(reals), out(n);
  DeviceArray<unsigned> count(1), bins(7);

  std::vector<short> odd, keys;
  std::copy_if(shorts.begin(), shorts.end(), back_inserter(odd), Odd());
  CALL(select, d_shorts.get(), kept.get(), count.get(), n, Odd());
  expect_equal("select", first(kept, count), odd);

  std::vector<double> sums;
  std::vector<unsigned> counts(7);
  for (int i = 0; i < n; ++i) {
    if (i == 0 || shorts[i] != shorts[i - 1]) keys.push_back(shorts[i]), sums.push_back(0);
    sums.back() += reals[i], ++counts[shorts[i] + 3];
  }
  CALL(reduce_by_key, d_shorts.get(), d_reals.get(), n, kept.get(), out.get(), count.get());
  expect_equal("keys", first(kept, count), keys);
  expect_equal("sums", first(out, count), sums);
  CALL(histogram_even, d_shorts.get(), n, bins.get(), 8, -3, 4);
  expect_equal("histogram", bins.download(), counts);

  const std::vector<unsigned> ends = {0, 1, 40, 40, 700, 9000, n};
  DeviceArray d_ends(ends);
  CALL(segmented_radix_sort_keys, d_shorts.get(), kept.get(), n, 6, d_ends.get(), d_ends.get() + 1);
  auto sorted = shorts;
  for (int i = 0; i < 6; ++i) std::sort(sorted.begin() + ends[i], sorted.begin() + ends[i + 1]);
  expect_equal("segments", kept.download(), sorted);

  CALL(merge_sort, d_reals.get(), out.get(), n);
  std::sort(reals.begin(), reals.end());
  expect_equal("merge sort", out.download(), reals);
  return pass();
}
