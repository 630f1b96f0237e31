// Bad addresses and uninitialised reads.
#include "cases.h"

__global__ void fill(int *out, int count) {
  if (G < count)
    out[G] = G; // @write_past @wild @host_memory
}
CASE(write_past) { fill<<<2, 64>>>(Ints(100).get(), 100 + 3 * n); }
CASE(wild) {
  Ints out(1);
  fill<<<1, 1>>>(n ? (int *)0x1000 : out.get(), 1);
}
CASE(host_memory) {
  int *out;
  CHECK(hipHostMalloc(&out, 400));
  fill<<<2, 64>>>(out, 100 + n);
  CHECK(hipHostFree(out));
}

__global__ void bytes(const char *in, char *out, int from, int to) {
  const char value = in[int(T) + from]; // @byte_past @byte_before
  out[T + to] = value;                  // @byte_written_past
}
void shift(int from, int to) {
  DeviceArray<char> in(13), out(13);
  bytes<<<1, 13>>>(in.get(), out.get(), from, to);
}
CASE(byte_past) { shift(n, 0); }
CASE(byte_before) { shift(-n, 0); }
CASE(byte_written_past) { shift(0, n); }

__global__ void twice(const int *in, int *out) {
  const int value = in[G]; // @straddle @page_past @freed @unwritten @short_fill @copy_of_unwritten
  out[G] = 2 * value;
}
// Doubles `count` values from `size` bytes, of which the first `filled` are written.
void twice(int count, int size, int filled, bool is_freed = false, bool is_copied = false) {
  int *in, *copy;
  CHECK(hipMalloc(&in, size));
  CHECK(hipMemset(in, 1, filled));
  if (is_freed)
    CHECK(hipFree(in));
  CHECK(hipMalloc(&copy, size + 4));
  CHECK(hipMemset(copy, 1, size + 4));
  if (is_copied)
    CHECK(hipMemcpy(copy + 1, in, size, hipMemcpyDeviceToDevice));
  twice<<<count / 64, 64>>>(is_copied ? copy + 1 : in, Ints(count).get());
  CHECK(hipFree(copy));
  if (!is_freed)
    CHECK(hipFree(in));
}
CASE(straddle) { twice(64, 256 - n, 256 - n); }
CASE(page_past) { twice(1024 + 64 * n, 4096, 4096); }
CASE(freed) { twice(64, 256, 256, n); }
CASE(unwritten) { twice(64, 256, n ? 0 : 256); }
CASE(short_fill) { twice(64, 256, 256 - 4 * n); }
CASE(copy_of_unwritten) { twice(64, 256, 256 - 4 * n, false, true); }

__global__ void uniform(const int *__restrict__ in, int *__restrict__ out, int index) {
  const int value = in[index]; // @uniform_past
  out[T] = value + T;
}
CASE(uniform_past) { uniform<<<1, 64>>>(Ints(5).get(), Ints(64).get(), 4 + n); }

__global__ void count(int *bins, int index) {
  atomicAdd(&bins[index], 1); // @atomic_past @unwritten_counter
}
CASE(atomic_past) { count<<<1, 64>>>(Ints(8).get(), 7 + n); }
CASE(unwritten_counter) {
  int *bins;
  CHECK(hipMalloc(&bins, 8));
  CHECK(hipMemset(bins, 0, 4));
  count<<<1, 64>>>(bins, n);
  CHECK(hipFree(bins));
}

__device__ int table[10];
__global__ void variable(int index) {
  table[index] = 1; // @variable_past
}
CASE(variable_past) { variable<<<1, 1>>>(9 + n); }

__global__ void staged(char *out, int written, int read) {
  extern __shared__ char stage[];
  if (T < written)
    stage[T] = T; // @lds_write_past
  __syncthreads();
  if (T < read) {
    const char value = stage[read - 1 - T]; // @lds_read_past @lds_unwritten
    out[T] = value;
  }
}
CASE(lds_write_past) { staged<<<1, 128, 101>>>(DeviceArray<char>(128).get(), 101 + n, 101); }
CASE(lds_read_past) { staged<<<1, 128, 101>>>(DeviceArray<char>(128).get(), 101, 101 + n); }
CASE(lds_unwritten) { staged<<<1, 128, 101>>>(DeviceArray<char>(128).get(), 101 - n, 101); }

// A plain run drops this write, as a card does.
__global__ void far(char *out, int distance) {
  extern __shared__ char stage[];
  stage[T + distance] = T; // @lds_write_far
  __syncthreads();
  if (distance == 0)
    out[T] = stage[63 - T];
}
CASE(lds_write_far) { far<<<1, 64, 64>>>(DeviceArray<char>(64).get(), n * 0xf00000); }

// The four loads become one, and the first workgroup leaves all four words written.
__global__ void merged(int *out, int missing) {
  __shared__ __attribute__((aligned(16))) int parts[4];
  if (T < 4 - B * missing)
    parts[T] = T;
  __syncthreads();
  out[G] = parts[0] + parts[1] + parts[2] + parts[3]; // @lds_merged
}
CASE(lds_merged) { merged<<<2, 64>>>(Ints(128).get(), n); }

__global__ void local(int *out, int written, int read) {
  volatile int values[40];
  for (int i = 0; i < 40; ++i)
    values[i] = i;
  values[written] = T;            // @private_write_past
  const int value = values[read]; // @private_read_past
  out[T] = value;
}
CASE(private_write_past) { local<<<1, 64>>>(Ints(64).get(), 39 + 8000 * n, 0); }
CASE(private_read_past) { local<<<1, 64>>>(Ints(64).get(), 0, 39 + 8000 * n); }

__global__ void copy_words(const int *in, int *out) {
  const int value = in[T]; // @fetched_copy
  out[T] = value;
}
// Copying what nothing wrote is no mistake, until the copy is used or the host fetches it.
CASE(fetched_copy) {
  Unwritten in(64);
  Ints out(64);
  CHECK(hipMemset(in.data, 0, 4 * 40));
  copy_words<<<1, 64>>>(in.data, out.get());
  CHECK(hipMemcpy(zeros(64).data(), out.get(), 4 * (40 + n), hipMemcpyDeviceToHost));
}

__global__ void through_tiles(int *out, int written, int used) {
  __shared__ int loaded[128], working[128];
  if (T < written)
    loaded[T] = T;
  __syncthreads();
  const int value = loaded[T]; // @through_tiles
  working[T] = 2 * value;
  __syncthreads();
  if (T < used)
    out[T] = working[used - 1 - T];
}
CASE(through_tiles) { through_tiles<<<1, 128>>>(Ints(128).get(), 100, 100 + n); }

__global__ void decide(const int *in, int *out, int count) {
  const int value = in[T]; // @unwritten_test
  if ((T < count) & (value > 5))
    atomicAdd(out, 1);
}
CASE(unwritten_test) {
  Unwritten in(64);
  CHECK(hipMemset(in.data, 0, 4 * 40));
  decide<<<1, 64>>>(in.data, ZEROS(1), 40 + n);
}

// An exchange may be the first to write a word, unless its result is used.
template <bool Bug> __global__ void push(int *head, int *next) {
  __shared__ int last;
  atomicExch(&last, T);
  const int old = atomicExch(head, T); // @unwritten_head
  next[T] = Bug ? old + 1 : 0;
}
PLANTED(unwritten_head, push, 1, 64, Unwritten(1).data, ZEROS(64))

// The rest is correct.

// As Tensile's kernels do.
__global__ void far_zero(int *out, int address) {
  extern __shared__ int words[];
  out[T] = words[address / 4];
}
CASE(zeros_in_lds) { far_zero<<<1, 64, 64>>>(Ints(64).get(), 0xf00000); }

struct alignas(32) Particle {
  float x, y, z, mass;
};
__global__ void create(Particle *out) { out[T].x = out[T].y = out[T].z = out[T].mass = T; }
__global__ void reverse(const Particle *in, Particle *out) {
  __shared__ Particle tile[64];
  tile[T] = in[T];
  __syncthreads();
  out[T] = tile[63 - T];
}
CASE(long_padding) {
  Unwritten in(64 * 8);
  DeviceArray<Particle> out(64);
  create<<<1, 64>>>((Particle *)in.data);
  reverse<<<1, 64>>>((Particle *)in.data, out.get());
  out.download();
}

struct __attribute__((aligned(16))) Padded {
  int key;
  double value;
};
__global__ void set_fields(Padded *out) { out[T].key = T, out[T].value = T; }
__global__ void copy_whole(const Padded *in, Padded *out) { out[T] = in[T]; }
CASE(padding) {
  Padded *in;
  CHECK(hipMalloc(&in, 64 * sizeof(Padded)));
  set_fields<<<1, 64>>>(in);
  copy_whole<<<1, 64>>>(in, DeviceArray<Padded>(64).get());
  CHECK(hipFree(in));
}

__global__ void widened(const int *__restrict__ three, const char *__restrict__ one, int *out) {
  const int *words = (const int *)__builtin_assume_aligned(three, 16);
  out[T] = words[0] * T + words[1] + words[2] + *(const char *)__builtin_assume_aligned(one, 4);
}
CASE(widening) { widened<<<1, 64>>>(Ints(3).get(), DeviceArray<char>(1).get(), Ints(64).get()); }

CASE(leak) {
  void *kept;
  CHECK(hipMalloc(&kept, 1234));
  static Ints freed_by_a_destructor(64);
  fill<<<1, 64>>>(freed_by_a_destructor.get(), 64);
}

// Long enough to be compiled, and to use up a stack if anything were left on it.
__global__ void churn(volatile int *words, int rounds) {
#pragma unroll 16
  for (int round = 0; round < rounds; ++round)
    words[T] = round;
}
CASE(long_loop) { churn<<<1, 64>>>(Ints(64).get(), 400000); }
