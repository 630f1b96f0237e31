// Prints the fields of hipDeviceProp_t that describe the card, by their offsets in each layout.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int hipGetDeviceProperties(void *, int);

static void show(int (*get)(void *, int), int size, int name, const int *offsets) {
  char bytes[2048];
  memset(bytes, 0x55, sizeof bytes);
  printf("status %d\n", get(bytes, 1));
  printf("%s, and %d beyond\n", bytes + name, bytes[size]);
  for (; *offsets; offsets++) printf("%d: %d\n", *offsets, *(int *)(bytes + *offsets));
}

int main(void) {
  int (*newer)(void *, int) = dlvsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600", "hip_6.0");
  // 6.3 understates a grid's limits along y and z.
  if (!newer) show(hipGetDeviceProperties, 792, 396, (int[]){300, 304, 0});
  show(hipGetDeviceProperties, 792, 396,
       (int[]){256, 260, 264, 272, 276, 280, 284, 288, 292, 296, 308, 312, 316, 328, 332,
               336, 340, 344, 348, 352, 356, 360, 364, 368, 372, 376, 384, 388, 652, 768, 0});
  if (newer)
    show(newer, 1472, 1160,
         (int[]){288, 292, 296, 304, 308, 320, 324, 328, 332, 336, 348, 360, 364, 388, 396, 400, 404,
                 576, 584, 588, 592, 608, 612, 616, 624, 628, 648, 656, 712, 728, 1416, 1424,
                 1428, 1468, 0});
  puts("the end");
}
