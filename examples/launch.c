// Opens a library that carries GPU code, and launches one of its kernels by host function address.
// Usage: launch fixtures/libkernel_v3.so. docs/c-api.md says how to build it.
#include <dlfcn.h>
#include <hipstate.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hipstate_status status) {
  if (status == HIPSTATE_OK) return;
  fprintf(stderr, "%s\n", hipstate_last_error());
  exit(1);
}

int main(int count, char **arguments) {
  void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (!library) return fprintf(stderr, "%s\n", count == 2 ? dlerror() : "usage: launch LIBRARY"), 2;

  // It adds the library's host variable `bias` to each element.
  const size_t agent = 0;
  hipstate_kernel kernel;
  check(hipstate_kernel_by_function(dlsym(library, "add_bias"), agent, &kernel));

  int values[] = {1, 2, 3};
  uint64_t buffer;
  check(hipstate_allocate(agent, sizeof values, &buffer));
  check(hipstate_write(buffer, values, sizeof values));

  const uint32_t workgroups[] = {1, 1, 1}, workgroup_size[] = {3, 1, 1};
  const void *pointers[] = {&buffer};
  const size_t sizes[] = {sizeof buffer};
  hipstate_stream stream;
  check(hipstate_stream_create(agent, &stream));
  check(hipstate_launch(stream, kernel, workgroups, workgroup_size, 0, pointers, sizes, 1));

  check(hipstate_read(values, buffer, sizeof values));
  printf("[1, 2, 3] became [%d, %d, %d]\n", values[0], values[1], values[2]);
  check(hipstate_free(buffer));
  check(hipstate_stream_release(stream));
  check(hipstate_kernel_release(kernel));
}
