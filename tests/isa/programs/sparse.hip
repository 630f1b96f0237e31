// rocSPARSE's products, conversions, factorisations and solvers, against dense arithmetic on the host.
#include "check.h"

#include <rocsparse/rocsparse.h>

using Dense = std::vector<double>; // By columns.
constexpr int n = 150;
constexpr auto kPlain = rocsparse_operation_none;
constexpr auto kZero = rocsparse_index_base_zero;
constexpr auto kAuto = rocsparse_solve_policy_auto;
const double one = 1, zero = 0;
rocsparse_handle handle;
rocsparse_mat_descr descr;

#define CALL(name, ...) CHECK_STATUS(rocsparse_##name(handle, __VA_ARGS__))

Dense product(const Dense &a, const Dense &b) {
  Dense c(b.size());
  for (size_t j = 0; j < b.size() / n; ++j)
    for (int k = 0; k < n; ++k)
      for (int i = 0; i < n; ++i) c[j * n + i] += a[k * n + i] * b[j * n + k];
  return c;
}

template <class F> Dense tabulated(F entry) {
  Dense a(n * n);
  for (int i = 0; i < n * n; ++i) a[i] = entry(i % n, i / n);
  return a;
}

struct Csr {
  int count;
  DeviceArray<int> starts{n + 1}, columns{n * n};
  DeviceArray<double> values{n * n};

  Csr() = default;
  explicit Csr(const Dense &dense) {
    DeviceArray<double> from(dense);
    DeviceArray<int> lengths(n);
    CALL(dnnz, rocsparse_direction_row, n, n, descr, from.get(), n, lengths.get(), &count);
    CALL(ddense2csr, n, n, descr, from.get(), n, lengths.get(), values.get(), starts.get(), columns.get());
  }

  Dense dense() const {
    DeviceArray<double> to(n * n);
    CALL(dcsr2dense, n, n, descr, values.get(), starts.get(), columns.get(), to.get(), n);
    return to.download();
  }
};

#define PLACES(m) m.starts.get(), m.columns.get()
#define PARTS(m) m.values.get(), PLACES(m)

int main() {
  CHECK_STATUS(rocsparse_create_handle(&handle));
  CHECK_STATUS(rocsparse_create_mat_descr(&descr));
  rocsparse_mat_info info;
  CHECK_STATUS(rocsparse_create_mat_info(&info));
  Random random(1);
  const Dense a = tabulated([&](int i, int) { return random.integer(0, i % 40) ? 0 : random.integer(1, 9); });
  const Dense x = random.integers<double>(n, -9, 9), wide = random.integers<double>(20 * n, -9, 9);
  const Csr m(a);
  DeviceArray<double> d_x(x), d_wide(wide), y(n), ys(wide.size());
  DeviceArray<char> buffer(16 << 20);
  const auto expect_product = [&](const char *format) {
    expect_equal(format, y.download(), product(a, x));
    y.upload(Dense(n));
  };
  expect_equal("dense and back", m.dense(), a);

  DeviceArray<int> rows(m.count);
  CALL(csr2coo, m.starts.get(), m.count, n, rows.get(), kZero);
  CALL(dcoomv, kPlain, n, n, m.count, &one, descr, m.values.get(), rows.get(), m.columns.get(), d_x.get(), &zero, y.get());
  expect_product("coordinates");

  rocsparse_hyb_mat hybrid;
  CHECK_STATUS(rocsparse_create_hyb_mat(&hybrid));
  CALL(dcsr2hyb, n, n, descr, PARTS(m), hybrid, 0, rocsparse_hyb_partition_auto);
  CALL(dhybmv, kPlain, &one, descr, hybrid, d_x.get(), &zero, y.get());
  expect_product("hybrid");

  for (int side : {2, 3, 5, 25}) {
    Csr blocks;
    const auto by_rows = rocsparse_direction_row;
    CALL(csr2bsr_nnz, by_rows, n, n, descr, PLACES(m), side, descr, blocks.starts.get(), &blocks.count);
    CALL(dcsr2bsr, by_rows, n, n, descr, PARTS(m), side, descr, PARTS(blocks));
    CALL(dbsrmv, by_rows, kPlain, n / side, n / side, blocks.count, &one, descr, PARTS(blocks), side, d_x.get(), &zero, y.get());
    expect_product("blocks");
  }

  CALL(dcsrmm, kPlain, kPlain, n, 20, n, m.count, &one, descr, PARTS(m), d_wide.get(), n, &zero, ys.get(), n);
  expect_equal("many columns", ys.download(), product(a, wide));

  Csr turned, sum, square;
  CALL(dcsr2csc, n, n, m.count, PARTS(m), turned.values.get(), turned.columns.get(), turned.starts.get(),
       rocsparse_action_numeric, kZero, buffer.get());
  CALL(csrgeam_nnz, n, n, descr, m.count, PLACES(m), descr, m.count, PLACES(turned), descr, sum.starts.get(), &sum.count);
  CALL(dcsrgeam, n, n, &one, descr, m.count, PARTS(m), &one, descr, m.count, PARTS(turned), descr, PARTS(sum));
  expect_equal("sum with the transpose", sum.dense(), tabulated([&](int i, int j) { return a[i * n + j] + a[j * n + i]; }));

  size_t size;
  CALL(dcsrgemm_buffer_size, kPlain, kPlain, n, n, n, &one, descr, m.count, PLACES(m), descr, m.count, PLACES(m), nullptr,
       nullptr, 0, nullptr, nullptr, info, &size);
  CALL(csrgemm_nnz, kPlain, kPlain, n, n, n, descr, m.count, PLACES(m), descr, m.count, PLACES(m), nullptr, 0, nullptr,
       nullptr, descr, square.starts.get(), &square.count, info, buffer.get());
  CALL(dcsrgemm, kPlain, kPlain, n, n, n, &one, descr, m.count, PARTS(m), descr, m.count, PARTS(m), nullptr, nullptr, 0,
       nullptr, nullptr, nullptr, descr, PARTS(square), info, buffer.get());
  expect_equal("square", square.dense(), product(a, a));

  // A band fills nothing in, so its incomplete factors are complete.
  const Dense band = tabulated([](int i, int j) { return i == j ? 30 : abs(i - j) < 6 ? 1 + (i + j) % 2 : 0; });
  const Csr lu(band), cholesky(band);
  const auto fresh = rocsparse_analysis_policy_force;
  CALL(dcsrilu0_analysis, n, lu.count, descr, PARTS(lu), info, fresh, kAuto, buffer.get());
  CALL(dcsrilu0, n, lu.count, descr, PARTS(lu), info, kAuto, buffer.get());
  Dense f = lu.dense();
  const Dense lower = tabulated([&](int i, int j) { return i > j ? f[j * n + i] : i == j; });
  expect_near("LU", product(lower, tabulated([&](int i, int j) { return i <= j ? f[j * n + i] : 0; })), band, 1e-12);
  CALL(dcsric0_analysis, n, lu.count, descr, PARTS(cholesky), info, fresh, kAuto, buffer.get());
  CALL(dcsric0, n, lu.count, descr, PARTS(cholesky), info, kAuto, buffer.get());
  f = cholesky.dense();
  const Dense root = tabulated([&](int i, int j) { return i >= j ? f[j * n + i] : 0; });
  expect_near("Cholesky", product(root, tabulated([&](int i, int j) { return root[i * n + j]; })), band, 1e-12);

  Dense below(n, 1), above(n, 2);
  below[0] = above[n - 1] = 0;
  const Dense three = tabulated([](int i, int j) { return i == j ? 5 : i == j + 1 ? 1 : 2 * (i + 1 == j); });
  DeviceArray<double> d_below(below), d_middle(Dense(n, 5)), d_above(above);
  for (auto solve : {rocsparse_dgtsv, rocsparse_dgtsv_no_pivot}) {
    ys.upload(product(three, wide));
    CHECK_STATUS(solve(handle, n, 20, d_below.get(), d_middle.get(), d_above.get(), ys.get(), n, buffer.get()));
    expect_near("tridiagonal", ys.download(), wide, 1e-12);
  }
  return pass();
}
