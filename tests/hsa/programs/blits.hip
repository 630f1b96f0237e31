// Copies and fills at every alignment, in up to three dimensions, between every kind of memory, and
// at offsets beyond 4 GiB. The host does the same to a model of each buffer. With the argument
// `huge`, one fill and one copy of more than 4 GiB.
#include "check.h"

using Byte = unsigned char;
using Bytes = std::vector<Byte>;

constexpr size_t kRoom = 3 << 20;
constexpr size_t k4GiB = size_t(4) << 30;

hipStream_t stream;

struct Buffer {
  const char *name;
  Byte *memory;
  Bytes model;

  void verify(const char *what) const {
    CHECK(hipStreamSynchronize(stream));
    Bytes got(kRoom);
    CHECK(hipMemcpy(got.data(), memory, kRoom, hipMemcpyDefault));
    if (std::memcmp(got.data(), model.data(), kRoom) != 0)
      expect_equal((std::string(what) + " to " + name).c_str(), got, model);
  }
};

// The first is on the GPU that does the work. Only the last is nothing that a fill can take.
std::vector<Buffer> buffers(uint64_t seed) {
  Byte *device, *pinned, *registered = new Byte[kRoom], *other;
  int count;
  CHECK(hipMalloc(&device, kRoom));
  CHECK(hipHostMalloc(&pinned, kRoom));
  CHECK(hipHostRegister(registered, kRoom, 0));
  std::vector<Buffer> all = {{"device", device}, {"pinned", pinned}, {"registered", registered}};
  CHECK(hipGetDeviceCount(&count));
  if (count > 1) {
    CHECK(hipSetDevice(1));
    CHECK(hipMalloc(&other, kRoom));
    CHECK(hipSetDevice(0));
    all.push_back({"another GPU", other});
  }
  all.push_back({"pageable", new Byte[kRoom]});
  for (Buffer &buffer : all) {
    buffer.model = Random(seed++).integers<Byte>(kRoom, 0, 255);
    CHECK(hipMemcpy(buffer.memory, buffer.model.data(), kRoom, hipMemcpyDefault));
  }
  return all;
}

void rows_at_every_alignment(Buffer &to, const Buffer &from) {
  size_t at = 0;
  for (const size_t size : {1, 8, 15, 47, 4101}) {
    for (size_t skew = 0; skew < 256; ++skew, at += (size + 47) / 16 * 16) {
      const size_t first = at + skew % 16, source = at + skew / 16;
      CHECK(hipMemcpyAsync(to.memory + first, from.memory + source, size, hipMemcpyDefault, stream));
      std::memcpy(&to.model[first], &from.model[source], size);
    }
  }
  to.verify(from.name);
}

void elements_at_every_alignment(Buffer &to) {
  const uint32_t value = 0x04030201;
  size_t at = 0;
  for (const size_t size : {1, 2, 4})
    for (const size_t count : {1, 2, 3, 7, 16, 1029})
      for (size_t skew = 0; skew < 16; skew += size, at += (size * count + 47) / 16 * 16) {
        Byte *first = to.memory + at + skew;
        CHECK(size == 1   ? hipMemsetD8Async(first, Byte(value), count, stream)
              : size == 2 ? hipMemsetD16Async(first, uint16_t(value), count, stream)
                          : hipMemsetD32Async(first, value, count, stream));
        for (size_t i = 0; i < count; ++i)
          std::memcpy(&to.model[at + skew + i * size], &value, size);
      }
  to.verify("elements");
}

// Narrow and wide rows, more rows and more slices than a grid has, and more than a staging buffer.
const hipExtent kExtents[] = {{1, 300, 1}, {17, 5, 3}, {5001, 7, 2}, {3, 2, 700}, {2100, 1100, 1}, {900, 50, 50}};

template <class Visit> void each_row(hipExtent extent, Visit visit) {
  for (size_t z = 0; z < extent.depth; ++z)
    for (size_t y = 0; y < extent.height; ++y)
      visit(y, z);
}

void volumes(Buffer &to, const Buffer *from) {
  size_t skew = 0;
  for (const hipExtent extent : kExtents) {
    const size_t pitch = extent.width + 5, height = extent.height + 1, source_pitch = extent.width + 14;
    const hipPitchedPtr volume = {to.memory + ++skew, pitch, extent.width, height};
    if (from) {
      hipMemcpy3DParms copy = {};
      copy.dstPtr = volume;
      copy.srcPtr = {from->memory + 3, source_pitch, extent.width, extent.height};
      copy.extent = extent;
      copy.kind = hipMemcpyDefault;
      CHECK(skew % 2 ? hipMemcpy3DAsync(&copy, stream) : hipMemcpy3D(&copy));
    } else {
      CHECK(skew % 2 ? hipMemset3DAsync(volume, skew, extent, stream) : hipMemset3D(volume, skew, extent));
    }
    each_row(extent, [&](size_t y, size_t z) {
      Byte *row = &to.model[skew + (z * height + y) * pitch];
      if (from) std::memcpy(row, &from->model[3 + (z * extent.height + y) * source_pitch], extent.width);
      else std::memset(row, skew, extent.width);
    });
    // Later ones cover the earlier ones, so those are looked at before the large ones come.
    if (skew >= 4) to.verify(from ? from->name : "a fill");
  }
}

Bytes read(const Byte *memory, size_t size) {
  Bytes bytes(size);
  CHECK(hipMemcpy(bytes.data(), memory, size, hipMemcpyDeviceToHost));
  return bytes;
}

// Null on a GPU that is too small.
Byte *allocate(size_t size) {
  size_t free, total;
  Byte *memory = nullptr;
  CHECK(hipMemGetInfo(&free, &total));
  if (size + (256 << 20) < free) CHECK(hipMalloc(&memory, size));
  else std::printf("the GPU has no room for %zu bytes\n", size);
  return memory;
}

void rows_beyond_4_gib() {
  const size_t pitch = (size_t(3) << 29) + 1;
  Byte *memory = allocate(3 * pitch + 4096);
  if (!memory) return;
  CHECK(hipMemset2D(memory, pitch, 1, 300, 4));
  CHECK(hipMemset(memory + 3 * pitch + 1, 2, 40));
  CHECK(hipMemcpy2D(memory + 100, pitch, memory, pitch, 50, 4, hipMemcpyDeviceToDevice));
  Bytes want(300, 1);
  expect_equal("the third row", read(memory + 2 * pitch, 300), want);
  std::fill_n(&want[1], 40, 2);
  std::fill_n(&want[101], 40, 2);
  expect_equal("the fourth row", read(memory + 3 * pitch, 300), want);
  CHECK(hipFree(memory));
}

void more_than_4_gib() {
  const size_t size = k4GiB + 1003, part = 64 << 20, marks[] = {0, k4GiB - 1, k4GiB, size - 1};
  Byte *from = allocate(size + 2), *to = allocate(size + 8);
  if (!from || !to) return;
  CHECK(hipMemset(to, 0, 5));
  CHECK(hipMemset(to + 5 + size, 0, 3));
  CHECK(hipMemset(from + 1, 7, size));
  for (const size_t mark : marks)
    CHECK(hipMemset(from + 1 + mark, 9, 1));
  CHECK(hipMemcpy(to + 5, from + 1, size, hipMemcpyDeviceToDevice));
  expect_equal("before", read(to, 5), Bytes(5));
  expect_equal("behind", read(to + 5 + size, 3), Bytes(3));
  Byte *got;
  const Bytes want(part, 7);
  CHECK(hipHostMalloc(&got, part));
  for (size_t at = 0; at < size; at += part) {
    const size_t length = std::min(part, size - at);
    CHECK(hipMemcpy(got, to + 5 + at, length, hipMemcpyDeviceToHost));
    for (const size_t mark : marks)
      if (mark - at < length) got[mark - at] -= 2;
    if (std::memcmp(got, want.data(), length) != 0) fail("wrong bytes from offset %zu on", at);
  }
}

int main(int argc, char **) {
  if (argc > 1) return more_than_4_gib(), pass();
  CHECK(hipStreamCreate(&stream));
  std::vector<Buffer> destinations = buffers(1), sources = buffers(11);
  rows_at_every_alignment(destinations[0], sources[0]);
  rows_at_every_alignment(destinations[0], sources.back());
  elements_at_every_alignment(destinations[0]);
  elements_at_every_alignment(destinations[2]);
  for (Buffer &to : destinations) {
    for (const Buffer &from : sources)
      if (&to == &destinations[0] || &from == &sources[0]) volumes(to, &from);
    if (&to != &destinations.back()) volumes(to, nullptr);
  }
  rows_beyond_4_gib();
  return pass();
}
