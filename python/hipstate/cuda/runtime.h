// What nvcc gives every file, in terms of HIP, for cells that run without an NVIDIA GPU.
#pragma once
#pragma clang system_header

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

// Where HIP has a name of CUDA's with another meaning, HIP's gets a prefix. _cuda_names.py has the
// list, and writes these two headers.
#include "hide.h"
#include <hip/hip_runtime.h>
#include "unhide.h"

// HIP's own macros, under names that programs use for their own ends.
#undef CUDA_SUCCESS
#undef DEPRECATED
#undef HW_ID
#undef MASK1
#undef MASK2

#include "vectors.h"
#include <hip/hipstate_coordinates.h>

#include "atomics.h"
#include "host_math.h"
#include "intrinsics.h"
#include "rounding.h"
#include "warp.h"

#ifndef HIPSTATE_CUDA_ARCH
#define HIPSTATE_CUDA_ARCH 800
#endif
#define CUDART_VERSION 13000

#include "devices.h"
#include "errors.h"
#include "graphs.h"
#include "launch.h"
#include "memory.h"
#include "names.h"
#include "streams.h"
#include "surfaces.h"
#include "textures.h"

// Code tests these to tell device from host, and to leave out its stand-ins for older GPUs.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDART_API_VERSION CUDART_VERSION
#ifdef __HIP_DEVICE_COMPILE__
#define __CUDA_ARCH__ HIPSTATE_CUDA_ARCH
#endif
// The samples' own helper_cuda.h asks for these.
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__

#define CUDART_CB
#define CUDARTAPI
#define __grid_constant__
#define __maxnreg__(count)
#define __builtin_align__(bytes) __align__(bytes)
