// The host's side of each case: it times a kernel from launch to completion beside its twin in
// bench_native.c, and then compares them. Floats are small integers wherever that keeps the results
// exact. The includer supplies Buffer and LAUNCH, for HIP or for OpenCL.
#pragma once
#include "race.h"

#include <numeric>

constexpr int kLength = 1 << 24;

void race_saxpy(const char *name, int n) {
  const auto x = Random(1).integers<float>(n, 1, 7);
  auto y = Random(2).integers<float>(n, 0, 10);
  Buffer<float> d_x(x), d_y(y);
  race(name, [&] { LAUNCH(saxpy, n / BLOCK, BLOCK, n, 2.f, d_x.get(), d_y.get()); },
       [&] { native_saxpy(n, 2, x.data(), y.data()); });
  expect_equal(name, d_y.download(), y);
}

void race_matmul(const char *name) {
  const auto a = Random(1).integers<float>(SIDE * SIDE, -5, 7);
  const auto b = Random(2).integers<float>(SIDE * SIDE, -7, 9);
  std::vector<float> c(SIDE * SIDE);
  Buffer<float> d_a(a), d_b(b), d_c(c.size());
  const dim3 grid(SIDE / TILE, SIDE / TILE), block(TILE, TILE);
  race(name, [&] { LAUNCH(matmul, grid, block, int(SIDE), d_a.get(), d_b.get(), d_c.get()); },
       [&] { native_matmul(a.data(), b.data(), c.data()); });
  expect_equal(name, d_c.download(), c);
}

void race_reduce(const char *name) {
  const auto values = Random(1).integers<unsigned>(kLength, 0, 1 << 30);
  std::vector<unsigned> total(1);
  Buffer<unsigned> d_values(values), d_total(total);
  race(name, [&] { LAUNCH(reduce, 4096, BLOCK, kLength, d_values.get(), d_total.get()); },
       [&] { total[0] += native_reduce(kLength, values.data()); });
  expect_equal(name, d_total.download(), total);
}

void race_stencil(const char *name) {
  constexpr int side = 4096;
  const auto in = Random(1).integers<float>(side * side, -99, 99);
  std::vector<float> out(in.size());
  Buffer<float> d_in(in), d_out(out);
  const dim3 grid(side / TILE, side / TILE), block(TILE, TILE);
  race(name, [&] { LAUNCH(stencil, grid, block, side, d_in.get(), d_out.get()); },
       [&] { native_stencil(side, in.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
}

void race_hash(const char *name) {
  constexpr int n = 1 << 22;
  const auto in = Random(1).integers<unsigned>(n, 0, 1 << 30);
  std::vector<unsigned> out(n);
  Buffer<unsigned> d_in(in), d_out(n);
  race(name, [&] { LAUNCH(hash, n / BLOCK, BLOCK, n, d_in.get(), d_out.get()); },
       [&] { native_hash(n, in.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
}

void race_nbody(const char *name) {
  constexpr int n = 2048;
  const auto bodies = Random(1).reals<double>(4 * n, 0, 1);
  std::vector<double> out(3 * n);
  Buffer<double> d_bodies(bodies), d_out(out.size());
  race(name, [&] { LAUNCH(nbody, n / BLOCK, BLOCK, n, d_bodies.get(), d_out.get()); },
       [&] { native_nbody(n, bodies.data(), out.data()); });
  expect_near(name, d_out.download(), out, 1e-9);
}

void race_mandelbrot(const char *name) {
  constexpr int side = 512;
  std::vector<int> steps(side * side);
  Buffer<int> d_steps(steps.size());
  race(name, [&] { LAUNCH(mandelbrot, side * side / BLOCK, BLOCK, side, d_steps.get()); },
       [&] { native_mandelbrot(side, steps.data()); });
  expect_equal(name, d_steps.download(), steps);
}

void race_histogram(const char *name) {
  const auto values = Random(1).integers<unsigned>(kLength, 0, 1 << 30);
  std::vector<unsigned> bins(BINS);
  Buffer<unsigned> d_values(values), d_bins(bins);
  race(name, [&] { LAUNCH(histogram, 1024, BINS, kLength, d_values.get(), d_bins.get()); },
       [&] { native_histogram(kLength, values.data(), bins.data()); });
  expect_equal(name, d_bins.download(), bins);
}

void race_attention(const char *name) {
  constexpr int heads = 4, length = 512, size = heads * length * HEAD;
  Random random(1);
  const auto q = random.reals<float>(size, -2, 2), k = random.reals<float>(size, -2, 2),
             v = random.reals<float>(size, -2, 2);
  std::vector<float> out(size);
  Buffer<float> d_q(q), d_k(k), d_v(v), d_out(size);
  const dim3 grid(length / QUERIES, heads);
  race(name,
       [&] { LAUNCH(attention, grid, QUERIES, length, d_q.get(), d_k.get(), d_v.get(), d_out.get()); },
       [&] { native_attention(heads, length, q.data(), k.data(), v.data(), out.data()); });
  expect_near(name, d_out.download(), out, 1e-4);
}

// The shape is that of a feed-forward layer of Llama 7B.
void race_q4_matvec(const char *name) {
  constexpr int rows = 11008, blocks = 4096 / QUANTS;
  Random random(1);
  std::vector<Q4> weights(rows * blocks);
  for (Q4 &block : weights) {
    block.scale = 1.f / (1 << random.integer(0, 2));
    std::generate_n(block.pairs, QUANTS / 2, [&] { return random.integer(0, 255); });
  }
  std::vector<Q8> x(blocks);
  for (Q8 &block : x) {
    std::generate_n(block.values, QUANTS, [&] { return random.integer(-31, 31); });
    block.scale = 1.f / (1 << random.integer(0, 2));
    block.sum = float(block.scale) * std::accumulate(block.values, block.values + QUANTS, 0);
  }
  std::vector<float> y(rows);
  Buffer<Q4> d_weights(weights);
  Buffer<Q8> d_x(x);
  Buffer<float> d_y(rows);
  const dim3 block(WARP, MATVEC_ROWS);
  race(name,
       [&] { LAUNCH(q4_matvec, rows / MATVEC_ROWS, block, blocks, d_weights.get(), d_x.get(), d_y.get()); },
       [&] { native_q4_matvec(rows, blocks, weights.data(), x.data(), y.data()); });
  expect_equal(name, d_y.download(), y);
}

// Two levels: the tiles' totals are themselves one tile.
void race_scan(const char *name) {
  constexpr int tiles = SCAN_ITEMS * BLOCK, n = tiles * tiles;
  const auto in = Random(1).integers<unsigned>(n, 0, 1 << 30);
  std::vector<unsigned> out(n);
  Buffer<unsigned> d_in(in), d_out(n), d_totals(tiles), d_offsets(tiles), d_total(1);
  const auto launches = [&] {
    LAUNCH(scan_tiles, tiles, BLOCK, d_in.get(), d_out.get(), d_totals.get());
    LAUNCH(scan_tiles, 1, BLOCK, d_totals.get(), d_offsets.get(), d_total.get());
    LAUNCH(add_offsets, tiles - 1, BLOCK, d_offsets.get(), d_out.get());
  };
  race(name, launches, [&] { native_scan(n, in.data(), out.data()); });
  expect_equal(name, d_out.download(), out);
}

// The cases that both programs have, and then `more`.
inline std::vector<Case> kernel_cases(std::vector<Case> more = {}) {
  more.insert(more.begin(), {{"saxpy", [](const char *name) { race_saxpy(name, kLength); }},
                             {"matmul", race_matmul},
                             {"reduce", race_reduce},
                             {"stencil", race_stencil},
                             {"hash", race_hash},
                             {"nbody", race_nbody},
                             {"mandelbrot", race_mandelbrot},
                             {"attention", race_attention},
                             {"q4_matvec", race_q4_matvec},
                             {"scan", race_scan},
                             {"histogram", race_histogram}});
  return more;
}
