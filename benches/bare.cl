// What bare.cpp dispatches. The driver only counts it.
kernel void saxpy(int n, float a, global const float *x, global const float *y, global float *out) {
  if (n > 0) *out = a * *x + *y;
}
