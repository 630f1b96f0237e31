kernel void count(global int *out) { __atomic_fetch_add(out, 1, __ATOMIC_RELAXED); }
