// A library's constructor uses HIP while another thread is inside hsa_init. Built with -DPLUGIN
// this is the library; otherwise it is the program, which takes the library's path.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int hipMalloc(void **memory, size_t size);

#ifdef PLUGIN
__attribute__((constructor)) static void construct(void) {
  void *memory;
  if (hipMalloc(&memory, 1) != 0) abort();
}
#else
static int (*real_open)(const char *, int, int);
static char *plugin;
static pthread_t loader;

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

// ROCr opens the device early in hsa_init.
int open(const char *path, int flags, int mode) {
  if (strcmp(path, "/dev/kfd") == 0 && !loader) {
    pthread_create(&loader, NULL, load, plugin);
    usleep(300000);
  }
  return real_open(path, flags, mode);
}

int main(int argc, char **argv) {
  void *memory, *library = NULL;
  plugin = argv[1];
  real_open = dlsym(RTLD_NEXT, "open");
  alarm(60);
  if (hipMalloc(&memory, 1) == 0 && loader) pthread_join(loader, &library);
  puts(library ? "PASS" : "FAIL");
}
#endif
