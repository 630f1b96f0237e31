// Copies and fills between every kind of memory, at odd offsets and at sizes around those of the
// buffers that a runtime might stage them in.
#include "check.h"

#include <sys/mman.h>

using Bytes = std::vector<unsigned char>;

constexpr size_t kRoom = (5 << 20) + 64;
constexpr size_t kSizes[] = {1, 7, 4096, (1 << 20) - 1, (1 << 20) + 1, 5 << 20};

struct Place {
  const char *name;
  unsigned char *memory;
};

Bytes read(const unsigned char *memory, size_t size) {
  Bytes bytes(size);
  CHECK(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault));
  return bytes;
}

void expect_bytes(const char *what, const Place &place, size_t offset, const Bytes &inside) {
  Bytes want(offset + inside.size() + 8, kPoison);
  std::copy(inside.begin(), inside.end(), want.begin() + offset);
  if (read(place.memory, want.size()) != want)
    fail("%s to %s: %zu bytes at offset %zu", what, place.name, inside.size(), offset);
}

void poison(const Place &place, size_t size) {
  CHECK(hipMemcpy(place.memory, Bytes(size, kPoison).data(), size, hipMemcpyDefault));
}

unsigned char *map() {
  return (unsigned char *)mmap(nullptr, kRoom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

std::vector<Place> places() {
  unsigned char *device, *pinned, *registered = map(), *aliased = map(), *alias;
  CHECK(hipMalloc(&device, kRoom));
  CHECK(hipHostMalloc(&pinned, kRoom));
  CHECK(hipHostRegister(registered, kRoom, 0));
  CHECK(hipHostRegister(aliased, kRoom, 0));
  CHECK(hipHostGetDevicePointer((void **)&alias, aliased, 0));
  return {{"device", device}, {"pinned", pinned}, {"registered", registered}, {"alias", alias},
          {"pageable", map()}};
}

int main() {
  const Bytes data = Random(5).integers<unsigned char>(kRoom, 0, 255);
  std::vector<Place> sources = places(), destinations = places();
  sources.push_back({"read-only", map()});
  for (const Place &source : sources)
    CHECK(hipMemcpy(source.memory, data.data(), kRoom, hipMemcpyDefault));
  mprotect(sources.back().memory, kRoom, PROT_READ);

  size_t offset = 0;
  for (const size_t size : kSizes) {
    for (const Place &to : destinations) {
      for (const Place &from : sources) {
        // Between two places on the host, one size of each sort is enough.
        if (size > 4096 && &to != &destinations[0] && &from != &sources[0]) continue;
        const size_t skipped = size > 4096 ? offset : offset / 2;
        poison(to, size + 16);
        CHECK(hipMemcpy(to.memory + offset, from.memory + skipped, size, hipMemcpyDefault));
        expect_bytes(from.name, to, offset, Bytes(&data[skipped], &data[skipped + size]));
      }
      if (&to != &destinations.back()) {
        poison(to, size + 16);
        CHECK(hipMemset(to.memory + offset, 0xc3, size));
        expect_bytes("fill", to, offset, Bytes(size, 0xc3));
      }
    }
    offset = size > 4096 ? 4 - offset % 4 : (offset + 1) % 8;
  }

  const size_t words = 100003;
  poison(destinations[0], 4 * words + 16);
  CHECK(hipMemsetD32(destinations[0].memory + 4, 0x04030201, words));
  Bytes pattern(4 * words);
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = 1 + i % 4;
  expect_bytes("words", destinations[0], 4, pattern);
  return pass();
}
