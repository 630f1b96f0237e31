// Runs the kernel `triple` of the code object in the file that it is given.
#include <hipstate.h>
#include <stdio.h>

int main(int argc, char **argv) {
  static char code[1 << 20];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  const size_t size = fread(code, 1, sizeof code, file);

  hipstate_executable executable;
  hipstate_kernel kernel;
  hipstate_stream stream;
  uint64_t buffer;
  int values[] = {1, 2, 3};
  const uint32_t workgroups[] = {1, 1, 1}, workgroup_size[] = {3, 1, 1};
  const void *arguments[] = {&buffer};
  const size_t sizes[] = {sizeof buffer};
  if (hipstate_executable_load(code, size, 0, &executable) ||
      hipstate_executable_kernel(executable, "triple", &kernel) ||
      hipstate_allocate(0, sizeof values, &buffer) ||
      hipstate_write(buffer, values, sizeof values) || hipstate_stream_create(0, &stream) ||
      hipstate_launch(stream, kernel, workgroups, workgroup_size, 0, arguments, sizes, 1) ||
      hipstate_stream_synchronize(stream) || hipstate_read(values, buffer, sizeof values))
    return fprintf(stderr, "%s\n", hipstate_last_error()), 1;
  puts(values[0] == 3 && values[1] == 6 && values[2] == 9 ? "PASS" : "FAIL");
}
