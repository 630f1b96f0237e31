// Every function of hipstate.h, on a library that registers nothing and is opened after first use.
// Usage: accessors LIBRARY DESCRIPTOR_SIZE
#include "expect.h"

#include <dlfcn.h>
#include <hipstate.h>
#include <string.h>

#define OK(...) EXPECT((__VA_ARGS__) == HIPSTATE_OK || !puts(hipstate_last_error()))
#define FAILS(status, text, ...) EXPECT((__VA_ARGS__) == status && strstr(hipstate_last_error(), text))

static const uint32_t one[3] = {1, 1, 1}, three[3] = {3, 1, 1};
static char code[1 << 16], names[256];
static size_t code_size, code_objects;

static void keep_code(void *path, const char *library, const char *target, const void *bytes, size_t size) {
  EXPECT(!strcmp(library, path) && size <= sizeof code);
  code_objects++;
  if (strstr(target, "gfx906")) memcpy(code, bytes, code_size = size);
}

static void add_name(void *context, const char *name) { strcat(strcat(names, name), " "); }

static void list_kernels(void *context, hipstate_executable executable) {
  OK(hipstate_visit_kernel_names(executable, add_name, NULL));
}

static int first_after_adding(hipstate_stream stream, hipstate_kernel add_bias) {
  int values[3] = {1, 2, 3};
  uint64_t buffer;
  OK(hipstate_allocate(0, sizeof values, &buffer));
  OK(hipstate_write(buffer, values, sizeof values));
  OK(hipstate_launch(stream, add_bias, one, three, 0, (const void *[]){&buffer}, (size_t[]){8}, 1));
  OK(hipstate_read(values, buffer, sizeof values));
  FAILS(HIPSTATE_INVALID_ARGUMENT, "overrun", hipstate_read(values, buffer + 4, sizeof values));
  OK(hipstate_free(buffer));
  EXPECT(values[2] == values[0] + 2);
  return values[0];
}

int main(int count, char **arguments) {
  size_t number, size, alignment, offset, hidden;
  char *text;
  OK(hipstate_agent_count(&number));
  OK(hipstate_agent_target(0, &text));
  EXPECT(number == 1 && !strncmp(text, "gfx906", 6));
  free(text);
  FAILS(HIPSTATE_NO_AGENT, "no agent 1", hipstate_agent_target(1, &text));

  void *library = dlopen(arguments[1], RTLD_NOW), *address;
  int *bias = dlsym(library, "bias"), value = 30;
  OK(hipstate_visit_code_objects(keep_code, arguments[1]));
  OK(hipstate_visit_executables(0, list_kernels, NULL));
  EXPECT(code_objects == 2 && !strcmp(names, "add_bias count mixed set_bias "));
  OK(hipstate_host_symbol("bias", &address, &size));
  EXPECT(address == bias && size == sizeof *bias);
  OK(hipstate_function_name(dlsym(library, "mixed"), &text));
  EXPECT(!strcmp(text, "mixed"));
  free(text);

  hipstate_kernel mixed, add_bias, set_bias, counting;
  OK(hipstate_kernel_by_name("mixed", 0, &mixed));
  OK(hipstate_kernel_layout(mixed, &size, &alignment, &number, &hidden));
  EXPECT(size >= 32 && alignment >= 8 && number == 4);
  OK(hipstate_kernel_argument(mixed, 1, &offset, &size, &alignment));
  EXPECT(offset == 8 && size == 8 && alignment == 8);
  FAILS(HIPSTATE_INVALID_ARGUMENT, "mixed", hipstate_kernel_argument(mixed, number + hidden, 0, 0, 0));
  uint64_t object;
  char descriptor[256];
  OK(hipstate_kernel_descriptor(mixed, &object, descriptor, sizeof descriptor, &size));
  EXPECT(object % 64 == 0 && size == atoi(arguments[2]) && memmem(code, code_size, descriptor, 64));
  OK(hipstate_kernel_release(mixed));
  FAILS(HIPSTATE_INVALID_ARGUMENT, "released", hipstate_kernel_name(mixed, &text));
  FAILS(HIPSTATE_NOT_FOUND, "absent", hipstate_kernel_by_name("absent", 0, &mixed));

  hipstate_stream stream;
  OK(hipstate_stream_create(0, &stream));
  OK(hipstate_kernel_by_function(dlsym(library, "add_bias"), 0, &add_bias));
  OK(hipstate_kernel_by_function(dlsym(library, "set_bias"), 0, &set_bias));
  OK(hipstate_kernel_name(add_bias, &text));
  EXPECT(!strcmp(text, "add_bias") && first_after_adding(stream, add_bias) == 8);
  free(text);
  const void *values[] = {&value};
  FAILS(HIPSTATE_INVALID_ARGUMENT, "takes 4 bytes", hipstate_launch(stream, set_bias, one, one, 0, values, (size_t[]){2}, 1));
  OK(hipstate_launch(stream, set_bias, one, one, 0, values, (size_t[]){4}, 1));
  OK(hipstate_stream_synchronize(stream));
  EXPECT(*bias == 30);

  uint64_t global, same;
  OK(hipstate_kernel_by_name("count", 0, &counting));
  OK(hipstate_launch(stream, counting, one, one, 0, NULL, NULL, 0));
  OK(hipstate_global_by_name("counter", 0, &global, &size));
  OK(hipstate_read(&value, global, size));
  EXPECT(value == 101);
  OK(hipstate_global(bias, 0, &global, NULL));
  OK(hipstate_global_by_name("bias", 0, &same, NULL));
  OK(hipstate_read(&value, global, sizeof value));
  EXPECT(value == 30 && global == same);

  // A caller's copy of the code has its own variables, and binds to what the embedder defines.
  static int other_bias = 500;
  hipstate_executable executable;
  OK(hipstate_define_global("bias", &other_bias, sizeof other_bias));
  FAILS(HIPSTATE_INVALID_CODE, "offset", hipstate_executable_load(code, code_size / 2, 0, &executable));
  OK(hipstate_executable_load(code, code_size, 0, &executable));
  OK(hipstate_executable_global(executable, "counter", &global, &size));
  OK(hipstate_read(&value, global, size));
  OK(hipstate_executable_kernel(executable, "add_bias", &add_bias));
  OK(hipstate_executable_release(executable));
  EXPECT(value == 100 && first_after_adding(stream, add_bias) == 501);
  OK(hipstate_stream_release(stream));
  puts("PASS");
}
