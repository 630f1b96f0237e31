// For the test programs that are plain C.
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(...)                                                                                \
  do {                                                                                             \
    if (!(__VA_ARGS__)) printf("FAIL at line %d: %s\n", __LINE__, #__VA_ARGS__), exit(1);          \
  } while (0)
