// Indexing that leaves a local array for its neighbour. It is built without optimisation.
#include "cases.h"

__device__ void set(int *values, int index) {
  values[index] = T; // @past_callers
}

__device__ int in_function(int index) {
  int first[3] = {}, second[3] = {};
  const int value = first[index]; // @past_own
  return value + second[0];
}

__global__ void arrays(int *out, int written, int lent, int read) {
  int first[4] = {}, second[4] = {}, *both[] = {first, second};
  first[written] = T; // @past_kernels
  set(first, lent);
  int sum = in_function(read);
  // None of these leaves its array.
  for (int *array : both)
    for (int i = 0; i < 4; ++i)
      sum += array[i];
  int *end = first + 4;
  out[T] = sum + end[-1 - read / 8];
}
CASE(past_kernels) { arrays<<<1, 40>>>(ZEROS(40), 3 + n, 0, 0); }
CASE(past_callers) { arrays<<<1, 40>>>(ZEROS(40), 0, 3 + n, 0); }
CASE(past_own) { arrays<<<1, 40>>>(ZEROS(40), 0, 0, 2 + n); }
