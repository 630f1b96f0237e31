// Opens each library, and calls its `work`. It ignores what that returns.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
  for (int index = 1; index < count; index++) {
    void *library = dlopen(arguments[index], RTLD_NOW);
    printf("%d\n", library ? ((int (*)(void))dlsym(library, "work"))() : -99);
    if (!library) fprintf(stderr, "%s\n", dlerror());
  }
}
