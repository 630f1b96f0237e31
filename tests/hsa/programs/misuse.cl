kernel void store(global int *out) {
  local volatile int shared;
  shared = 0x2a;
  *out = shared;
}
