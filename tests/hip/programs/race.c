// Threads race on first use while a library's constructor launches under the loader's lock.
// Built as a program, and with -DCONSTRUCTOR as that library.
// Usage: race KERNEL_LIBRARY CONSTRUCTOR_LIBRARY
#include "expect.h"

#include <dlfcn.h>
#include <hipstate.h>
#include <pthread.h>

enum { THREADS = 16 };

// Launches a kernel, and returns where the kernel was loaded.
static void *count(void *start) {
  const uint32_t one[3] = {1, 1, 1};
  hipstate_kernel kernel;
  hipstate_stream stream;
  uint64_t address;
  if (start) pthread_barrier_wait(start);
  EXPECT(!hipstate_kernel_by_name("count", 0, &kernel) && !hipstate_stream_create(0, &stream));
  EXPECT(!hipstate_kernel_descriptor(kernel, &address, NULL, 0, NULL));
  EXPECT(!hipstate_launch(stream, kernel, (uint32_t[]){4, 1, 1}, one, 0, NULL, NULL, 0));
  EXPECT(!hipstate_stream_release(stream));
  return (void *)address;
}

#ifdef CONSTRUCTOR
void *address;
__attribute__((constructor)) static void construct(void) { address = count(NULL); }
#else
int main(int argument_count, char **paths) {
  pthread_t threads[THREADS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, THREADS + 1);
  EXPECT(dlopen(paths[1], RTLD_NOW));
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count, &start);
  pthread_barrier_wait(&start);
  void *library = dlopen(paths[2], RTLD_NOW), *address;
  EXPECT(library);
  for (int i = 0; i < THREADS; i++)
    EXPECT(!pthread_join(threads[i], &address) && address == *(void **)dlsym(library, "address"));
  puts("PASS");
}
#endif
