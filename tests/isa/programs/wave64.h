// What HIP lacks for RDNA in wave64: a shuffle that crosses from one half of the wave to the other,
// and a device that reports 64 lanes.
#if defined(__GFX10__) || defined(__GFX11__)
__attribute__((device)) inline int whole_wave_bpermute(int address, int value) {
  const int from = address / 4 & 63;
  const int own = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
  int result = __builtin_amdgcn_ds_bpermute(address, value);
  for (int lane = 0; lane < 64; ++lane) {
    const int other = __builtin_amdgcn_readlane(value, lane);
    result = lane == from && (from ^ own) >= 32 ? other : result;
  }
  return result;
}
#define __builtin_amdgcn_ds_bpermute whole_wave_bpermute
#endif

#include <hip/hip_runtime.h>

inline hipError_t properties_in_wave64(hipDeviceProp_t *properties, int device) {
  const hipError_t error = hipGetDeviceProperties(properties, device);
  properties->warpSize = 64;
  return error;
}
#define hipGetDeviceProperties properties_in_wave64
