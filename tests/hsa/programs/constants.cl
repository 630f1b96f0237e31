// The host defines this, in read-only memory.
extern global const int READ_ONLY_PRIMES[4];

kernel void read(global int *out) {
  out[__builtin_amdgcn_workitem_id_x()] = READ_ONLY_PRIMES[__builtin_amdgcn_workitem_id_x()];
}
