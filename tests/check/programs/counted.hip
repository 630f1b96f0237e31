// A kernel whose every instruction is written out, so that its counts can be worked out.
#include "cases.h"

// For a workgroup of one wave64, after the address of `out` is loaded:
// 4 instructions in all lanes, a loop of 4 that runs 10 times in 16 lanes, and then 3 more.
__global__ void counted(int *out) {
  asm volatile("v_lshlrev_b32 v1, 2, v0\n global_load_dword v2, v1, %0\n" // @setup
               "s_mov_b32 s20, 10\n s_mov_b64 exec, 0xffff" ::"s"(out)
               : "v1", "v2", "s20");
  asm volatile("1: v_add_u32 v2, 1, v2\n s_sub_u32 s20, s20, 1\n" // @loop
               "s_cmp_lg_u32 s20, 0\n s_cbranch_scc1 1b" ::
                   : "v2", "s20", "scc");
  asm volatile("global_store_dword v1, v2, %0\n s_mov_b64 exec, -1\n s_nop 0" ::"s"(out));
}

CASE(counted) {
  Ints out(zeros(64));
  for (int launch = 0; launch < n; ++launch)
    counted<<<5, 64>>>(out.get());
  CHECK(hipMemset(out.get(), 0, 100));
  out.download();
}
