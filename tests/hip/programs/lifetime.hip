// A device global with a constructor and a destructor, which the compiler makes kernels of.
#include "check.h"

__device__ int constructed;

struct Witness {
  int value;
  __device__ Witness() : value(blockDim.x + 40 + ++constructed) {}
};

__device__ Witness witness;
__device__ int *farewell;

__attribute__((destructor)) __device__ void leave() { *farewell = witness.value + 1; }

extern "C" __global__ void greet(int *out) { *out = witness.value, farewell = out; }
