// One call each of rocRAND, rocPRIM and rocSPARSE, timed beside its twin in bench_native.c.
#include "race.h"

#include <rocprim/rocprim.hpp>
#include <rocrand/rocrand.h>
#include <rocsparse/rocsparse.h>

void race_rocrand(const char *name) {
  constexpr int n = 1 << 24, seed = 12345;
  std::vector<unsigned> out(n);
  DeviceArray<unsigned> d_out(n);
  rocrand_generator generator;
  CHECK_STATUS(rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10));
  const auto draw = [&] {
    CHECK_STATUS(rocrand_set_seed(generator, seed));
    CHECK_STATUS(rocrand_generate(generator, d_out.get(), n));
  };
  race(name, draw, [&] { native_philox(n, seed, out.data()); });
  expect_equal(name, d_out.download(), out);
  CHECK_STATUS(rocrand_destroy_generator(generator));
}

void race_rocprim(const char *name) {
  constexpr int n = 1 << 21;
  Random random(1);
  std::vector<unsigned> keys(n), spare(n), out(n);
  std::generate(keys.begin(), keys.end(), [&] { return random.bits32(); });
  DeviceArray<unsigned> d_keys(keys), d_out(n);
  size_t bytes = 0;
  const auto sort = [&](void *storage) {
    CHECK(rocprim::radix_sort_keys(storage, bytes, d_keys.get(), d_out.get(), n));
  };
  sort(nullptr);
  DeviceArray<char> storage(bytes);
  race(name, [&] { sort(storage.get()); },
       [&] { native_sort(n, keys.data(), spare.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
}

template <int rows> void race_rocsparse(const char *name) {
  constexpr int width = 32, entries = rows * width;
  Random random(1);
  const auto values = random.integers<float>(entries, -9, 9), x = random.integers<float>(rows, -9, 9);
  auto columns = random.integers<int>(entries, 0, rows / width - 1);
  std::vector<int> starts(rows + 1);
  for (int i = 0; i < entries; ++i) {
    columns[i] += i % width * (rows / width);
    starts[i / width + 1] = i + 1;
  }
  std::vector<float> y(rows);
  DeviceArray<int> d_starts(starts), d_columns(columns);
  DeviceArray<float> d_values(values), d_x(x), d_y(rows);
  rocsparse_handle handle;
  rocsparse_mat_descr descr;
  CHECK_STATUS(rocsparse_create_handle(&handle));
  CHECK_STATUS(rocsparse_create_mat_descr(&descr));
  const float one = 1, zero = 0;
  const auto multiply = [&] {
    CHECK_STATUS(rocsparse_scsrmv(handle, rocsparse_operation_none, rows, rows, entries, &one, descr,
                                  d_values.get(), d_starts.get(), d_columns.get(), nullptr,
                                  d_x.get(), &zero, d_y.get()));
  };
  race(name, multiply, [&] {
    native_csrmv(rows, starts.data(), columns.data(), values.data(), x.data(), y.data());
  });
  expect_equal(name, d_y.download(), y);
  CHECK_STATUS(rocsparse_destroy_mat_descr(descr));
  CHECK_STATUS(rocsparse_destroy_handle(handle));
}

int main(int count, char **arguments) {
  return run_cases(
      count, arguments,
      {{"rocrand", race_rocrand},
       {"rocprim", race_rocprim},
       {"rocsparse", race_rocsparse<1 << 17>},
       {"rocsparse_tiny", [](const char *name) { race_rocsparse<256>(name), print_peak_memory(name); }}});
}
