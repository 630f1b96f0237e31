// The kernels of bench.hip in OpenCL C, with the same work for each work-item.
#include "shapes.h"

#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

kernel void saxpy(int n, float a, global const float *x, global float *y) {
  const int i = get_global_id(0);
  if (i < n)
    y[i] = a * x[i] + y[i];
}

kernel void matmul(int n, global const float *a, global const float *b, global float *c) {
  local float tile_a[TILE][TILE], tile_b[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1), row = get_global_id(1), col = get_global_id(0);
  float sum = 0;
  for (int base = 0; base < n; base += TILE) {
    tile_a[y][x] = a[row * n + base + x];
    tile_b[y][x] = b[(base + y) * n + col];
    SYNC();
    for (int k = 0; k < TILE; ++k)
      sum += tile_a[y][k] * tile_b[k][x];
    SYNC();
  }
  c[row * n + col] = sum;
}

kernel void reduce(int n, global const uint *values, global uint *total) {
  local uint sums[BLOCK];
  const int item = get_local_id(0);
  uint sum = 0;
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    sum += values[i];
  sums[item] = sum;
  for (int middle = BLOCK / 2; middle > 0; middle /= 2) {
    SYNC();
    if (item < middle)
      sums[item] += sums[item + middle];
  }
  if (item == 0)
    atomic_add(total, sums[0]);
}

kernel void stencil(int side, global const float *in, global float *out) {
  const int x = get_global_id(0), y = get_global_id(1), i = y * side + x;
  if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
    out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

kernel void hash(int n, global const uint *in, global uint *out) {
  const int i = get_global_id(0);
  if (i >= n)
    return;
  uint h = in[i];
  for (int round = 0; round < HASH_ROUNDS; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35;
    h = (h << 7 | h >> 25) + round;
  }
  out[i] = h;
}

kernel void nbody(int n, global const double *bodies, global double *accelerations) {
  global const double *x = bodies, *y = x + n, *z = y + n, *mass = z + n;
  const int i = get_global_id(0);
  double ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; ++j) {
    const double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
    const double squared = dx * dx + dy * dy + dz * dz + 1e-3;
    const double pull = mass[j] / (squared * sqrt(squared));
    ax += pull * dx, ay += pull * dy, az += pull * dz;
  }
  accelerations[i] = ax, accelerations[n + i] = ay, accelerations[2 * n + i] = az;
}

kernel void mandelbrot(int side, global int *steps) {
  const int i = get_global_id(0);
  const int cx = i % side * 12288 / side - 8192, cy = i / side * 12288 / side - 6144;
  int x = 0, y = 0, taken = 0;
  for (; taken < ESCAPE_LIMIT && x * x + y * y <= 4 << 24; ++taken) {
    const int next = ((x * x - y * y) >> 12) + cx;
    y = (x * y >> 11) + cy;
    x = next;
  }
  steps[i] = taken;
}

kernel void histogram(int n, global const uint *values, global uint *bins) {
  local uint counts[BINS];
  const int item = get_local_id(0);
  counts[item] = 0;
  SYNC();
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    atomic_inc(&counts[values[i] % BINS]);
  SYNC();
  atomic_add(&bins[item], counts[item]);
}

kernel void attention(int length, global const float *q, global const float *k,
                      global const float *v, global float *out) {
  local float keys[KEYS][HEAD], values[KEYS][HEAD];
  const int head = get_group_id(1) * length * HEAD, row = head + get_global_id(0) * HEAD;
  float query[HEAD], sum[HEAD] = {0}, top = -INFINITY, total = 0;
  for (int d = 0; d < HEAD; ++d)
    query[d] = q[row + d] * rsqrt((float)HEAD);
  for (int base = 0; base < length; base += KEYS) {
    for (int i = get_local_id(0); i < KEYS * HEAD; i += QUERIES) {
      keys[i / HEAD][i % HEAD] = k[head + base * HEAD + i];
      values[i / HEAD][i % HEAD] = v[head + base * HEAD + i];
    }
    SYNC();
    float scores[KEYS] = {0}, new_top = top;
    for (int j = 0; j < KEYS; ++j) {
      for (int d = 0; d < HEAD; ++d)
        scores[j] += query[d] * keys[j][d];
      new_top = fmax(new_top, scores[j]);
    }
    const float shrink = native_exp(top - new_top);
    top = new_top, total *= shrink;
    for (int d = 0; d < HEAD; ++d)
      sum[d] *= shrink;
    for (int j = 0; j < KEYS; ++j) {
      const float weight = native_exp(scores[j] - top);
      total += weight;
      for (int d = 0; d < HEAD; ++d)
        sum[d] += weight * values[j][d];
    }
    SYNC();
  }
  for (int d = 0; d < HEAD; ++d)
    out[row + d] = sum[d] * (1 / total);
}

// The layouts of native.h. OpenCL reads halves through pointers.
typedef struct {
  ushort scale;
  uchar pairs[QUANTS / 2];
} Q4;

typedef struct {
  ushort scale, sum;
  char values[QUANTS];
} Q8;

float widen(global const ushort *bits) { return vload_half(0, (global const half *)bits); }

// A sub-group is by default one row of the workgroup.
kernel void q4_matvec(int blocks, global const Q4 *weights, global const Q8 *x, global float *y) {
  const int item = get_local_id(0), row = get_group_id(0) * MATVEC_ROWS + get_local_id(1);
  float sum = 0;
  for (int i = item / 2; i < blocks; i += WARP / 2) {
    global const Q4 *weight = &weights[row * blocks + i];
    const int8 pairs = convert_int8(vload8(item % 2, weight->pairs));
    const int8 products = (pairs & 15) * convert_int8(vload8(item % 2, x[i].values)) +
                          (pairs >> 4) * convert_int8(vload8(item % 2 + 2, x[i].values));
    const int4 fours = products.lo + products.hi;
    const int whole = fours.x + fours.y + fours.z + fours.w;
    sum += widen(&weight->scale) * (whole * widen(&x[i].scale) - 4 * widen(&x[i].sum));
  }
  sum = sub_group_reduce_add(sum);
  if (item == 0)
    y[row] = sum;
}

// OpenCL has the scan across work-items built in.
kernel void scan_tiles(global const uint *in, global uint *out, global uint *totals) {
  const int first = get_global_id(0) * SCAN_ITEMS;
  uint items[SCAN_ITEMS], own = 0;
  for (int i = 0; i < SCAN_ITEMS; ++i)
    items[i] = own += in[first + i];
  const uint sum = work_group_scan_inclusive_add(own);
  for (int i = 0; i < SCAN_ITEMS; ++i)
    out[first + i] = items[i] + sum - own;
  if (get_local_id(0) == BLOCK - 1)
    totals[get_group_id(0)] = sum;
}

kernel void add_offsets(global const uint *offsets, global uint *out) {
  const int tile = get_group_id(0);
  for (int i = 0; i < SCAN_ITEMS; ++i)
    out[((tile + 1) * SCAN_ITEMS + i) * BLOCK + get_local_id(0)] += offsets[tile];
}
