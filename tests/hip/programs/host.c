// Does with plugins what its arguments say, and prints their answers:
//   +PATH opens one, ?N asks the Nth, -N closes it, =N says whether it lies where the one before
//   did, !PATH deletes a file, /PATH enters a folder, "start" starts the runtime, "fork" asks the
//   first plugin in a child, "cycle" and PATH opens, asks and closes one 1,000 times.
#define _GNU_SOURCE
#include "expect.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int hipFree(void *);

static int ask(void *plugin) { return ((int (*)(void))dlsym(plugin, "ask"))(); }

static void *open_plugin(const char *path) {
  void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  EXPECT(plugin || !puts(dlerror()));
  return plugin;
}

struct usage { long heap, mappings, descriptors; };

static struct usage measure(void) {
  struct usage usage = {mallinfo2().uordblks};
  FILE *maps = fopen("/proc/self/maps", "r");
  for (int byte; (byte = getc(maps)) != EOF;) usage.mappings += byte == '\n';
  fclose(maps);
  DIR *descriptors = opendir("/proc/self/fd");
  while (readdir(descriptors)) usage.descriptors++;
  closedir(descriptors);
  return usage;
}

static void cycle(const char *path) {
  struct usage early;
  for (int round = 0; round < 1000; round++) {
    if (round == 100) early = measure();
    void *plugin = open_plugin(path);
    EXPECT(ask(plugin) == 101 && !dlclose(plugin));
  }
  const struct usage late = measure();
  fprintf(stderr, "grew by %ld bytes and %ld mappings\n", late.heap - early.heap, late.mappings - early.mappings);
  EXPECT(late.heap - early.heap < 32 << 10 && late.mappings - early.mappings < 8);
  EXPECT(late.descriptors == early.descriptors);
  puts("flat");
}

int main(int count, char **words) {
  void *plugins[16], *addresses[16];
  int opened = 0, status;
  setlinebuf(stdout);
  for (char **word = words + 1; *word; word++) {
    const int number = atoi(*word + 1);
    if (**word == '+') plugins[opened] = open_plugin(*word + 1), addresses[opened] = dlsym(plugins[opened], "ask"), opened++;
    else if (**word == '?') printf("%d\n", ask(plugins[number]));
    else if (**word == '-') EXPECT(!dlclose(plugins[number]));
    else if (**word == '=') puts(addresses[number] == addresses[number - 1] ? "same" : "elsewhere");
    else if (**word == '!') EXPECT(!unlink(*word + 1));
    else if (**word == '/') EXPECT(!chdir(*word));
    else if (!strcmp(*word, "start")) EXPECT(!hipFree(NULL));
    else if (!strcmp(*word, "cycle")) cycle(*++word);
    else if (fork()) EXPECT(wait(&status) > 0 && status == 0);
    else printf("child %d\n", ask(plugins[0])), exit(0);
  }
}
