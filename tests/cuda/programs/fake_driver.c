// A stand-in for libcuda.so.1, built against NVIDIA's own cuda.h so that the agent's names, types
// and numbers are checked. Memory is the host's, and a launch is only written down.
//
// It refuses a call whose context is not current, and what the real driver was seen to refuse.
#define _GNU_SOURCE
#include <cuda.h>
#include <elf.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define GPUS 4
#define OPT_IN_SHARED_BYTES 232448
static const int capabilities[GPUS] = {90, 120, 75, 100};

struct CUctx_st { CUresult fault; };
struct CUmod_st { CUcontext context; char what[32]; };
struct CUfunc_st { CUmodule module; int dynamic_shared; char name[]; };
struct CUstream_st { CUcontext context; };
struct CUevent_st { CUcontext context; unsigned flags; double milliseconds; };
struct block { struct block *next; CUcontext context; size_t size; char *start; };

static struct CUctx_st contexts[GPUS];
static struct block *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread CUcontext current;
static __thread char journal[1 << 16];
static __thread int journal_length;

#define NEED(condition, status) if (!(condition)) return CUDA_ERROR_##status
#define ENTERED() NEED(current, INVALID_CONTEXT); if (current->fault) return current->fault
#define OWN(handle) ENTERED(); NEED((handle)->context == current, INVALID_HANDLE)
#define ON(stream) ENTERED(); if (stream != CU_STREAM_PER_THREAD) { OWN(stream); }
#define GIVE(place, value) return *(place) = (value), CUDA_SUCCESS

static void note(const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (getenv("FAKE_CUDA_PRINT")) vprintf(format, values);
  else if (journal_length < (int)sizeof journal - 1024)
    journal_length += vsnprintf(journal + journal_length, 1024, format, values);
  va_end(values);
}

// What this thread's calls did since it last asked.
const char *fake_journal(void) {
  journal[journal_length] = 0;
  journal_length = 0;
  return journal;
}

CUresult cuInit(unsigned flags) { return atoi(getenv("FAKE_CUDA_INIT") ?: "0"); }
CUresult cuDriverGetVersion(int *version) { GIVE(version, 13000); }
CUresult cuGetErrorString(CUresult status, const char **text) { GIVE(text, "the fake refuses"); }
CUresult cuGetErrorName(CUresult status, const char **name) {
#define NAME(code) if (status == CUDA_ERROR_##code) GIVE(name, "CUDA_ERROR_" #code)
  NAME(ILLEGAL_ADDRESS); NAME(INVALID_PTX); NAME(OUT_OF_MEMORY); NAME(SYSTEM_DRIVER_MISMATCH);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) { GIVE(count, GPUS); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { GIVE(device, ordinal); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { GIVE(bytes, 1ul << 33); }
CUresult cuDeviceCanAccessPeer(int *can, CUdevice own, CUdevice peer) { GIVE(can, own != peer); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice it) { GIVE(context, contexts + it); }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return snprintf(name, length, "Fake GPU %d", device), CUDA_SUCCESS;
}
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { GIVE(uuid, (CUuuid){{device}}); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
#define IS(name, it) if (attribute == CU_DEVICE_ATTRIBUTE_##name) GIVE(value, it)
  IS(COMPUTE_CAPABILITY_MAJOR, capabilities[device] / 10);
  IS(COMPUTE_CAPABILITY_MINOR, capabilities[device] % 10);
  IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, OPT_IN_SHARED_BYTES);
  IS(MAX_THREADS_PER_BLOCK, 1024); IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048);
  IS(MULTIPROCESSOR_COUNT, 132); IS(WARP_SIZE, 32); IS(COOPERATIVE_LAUNCH, 1);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetCurrent(CUcontext *context) { GIVE(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { GIVE(&current, context); }
CUresult cuCtxSetLimit(CUlimit limit, size_t value) { ENTERED(); return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { ENTERED(); return note("wait for all\n"), CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  ENTERED();
  return peer == current ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}
CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) { *least = 0; GIVE(greatest, -5); }

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  ENTERED();
  NEED(size < 1ul << 33, OUT_OF_MEMORY);
  GIVE(address, memset(aligned_alloc(256, size + 256), 0xcd, size));
}
CUresult cuMemFreeHost(void *address) { ENTERED(); return free(address), CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  CUresult status = cuMemHostAlloc((void **)address, size, 0);
  if (status) return status;
  struct block *block = malloc(sizeof *block);
  pthread_mutex_lock(&blocks_lock);
  *block = (struct block){blocks, current, size, (char *)*address};
  blocks = block;
  return pthread_mutex_unlock(&blocks_lock);
}
static struct block *block_at(CUdeviceptr address) {
  pthread_mutex_lock(&blocks_lock);
  struct block *block = blocks;
  while (block && address - (CUdeviceptr)block->start >= block->size) block = block->next;
  pthread_mutex_unlock(&blocks_lock);
  return block;
}
CUresult cuMemFree(CUdeviceptr address) {
  OWN(block_at(address));
  note("free %zu\n", block_at(address)->size);
  block_at(address)->size = 0;
  return cuMemFreeHost((void *)address);
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **places,
                                CUdeviceptr address) {
  struct block *block = block_at(address);
  for (; block && count--; asked++, places++) {
#define PUT(name, type, value) if (*asked == CU_POINTER_ATTRIBUTE_##name) *(type *)*places = value
    PUT(MEMORY_TYPE, unsigned, CU_MEMORYTYPE_DEVICE);
    PUT(DEVICE_ORDINAL, int, block->context - contexts);
    PUT(RANGE_START_ADDR, char *, block->start);
    PUT(RANGE_SIZE, size_t, block->size);
  }
  return CUDA_SUCCESS;
}
CUresult cuMemHostRegister(void *address, size_t size, unsigned flags) { ENTERED(); return 0; }
CUresult cuMemHostUnregister(void *address) { ENTERED(); return CUDA_SUCCESS; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr *mapped, void *address, unsigned flags) {
  GIVE(mapped, (CUdeviceptr)address);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  ON(stream);
  note("copy %zu\n", size);
  return memcpy((void *)to, (void *)from, size), CUDA_SUCCESS;
}
CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                           size_t height, CUstream stream) {
  ON(stream);
  while (height--) memset((char *)to + height * pitch, value, width);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return cuMemsetD2D8Async(to, count, value, count, 1, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  ON(stream);
  NEED(to % 4 == 0, INVALID_VALUE);
  while (count--) ((unsigned *)to)[count] = value;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  ENTERED();
  struct CUmod_st loaded = {current};
  const Elf64_Ehdr *header = image;
  int own = capabilities[current - contexts], major, minor, number;
  if (!memcmp(image, ELFMAG, SELFMAG)) {
    number = header->e_flags >> (header->e_ident[EI_OSABI] == 0x41 ? 8 : 0) & 0xff;
    NEED(number / 10 == own / 10 && number <= own, NO_BINARY_FOR_GPU);
    sprintf(loaded.what, "sm_%d", number);
  } else {
    sscanf(strstr(image, ".version"), ".version %d.%d .target sm_%d", &major, &minor, &number);
    NEED(major * 10 + minor <= 90, UNSUPPORTED_PTX_VERSION);
    if (strstr(image, "nonsense") && options[0] == CU_JIT_ERROR_LOG_BUFFER &&
        options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      snprintf(values[0], (size_t)values[1], "line 1: not an instruction\nassembly aborted\n");
      return CUDA_ERROR_INVALID_PTX;
    }
    sprintf(loaded.what, "compute_%d", number);
  }
  note("load %s\n", loaded.what);
  GIVE(module, memcpy(malloc(sizeof loaded), &loaded, sizeof loaded));
}
CUresult cuModuleUnload(CUmodule module) { OWN(module); return note("unload\n"), CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  OWN(module);
  *function = malloc(sizeof **function + strlen(name) + 1);
  **function = (struct CUfunc_st){module, 48 << 10};
  return strcpy((*function)->name, name), CUDA_SUCCESS;
}
CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  OWN(module);
  note("global %s\n", name);
  return cuMemAlloc(address, 256);
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  OWN(function->module);
  GIVE(value, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  NEED(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, INVALID_VALUE);
  NEED(value <= OPT_IN_SHARED_BYTES, INVALID_VALUE);
  GIVE(&function->dynamic_shared, value);
}
// As if every argument took 64 bytes, which no layout that PTX declares would suggest.
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  *offset = 64 * index;
  GIVE(size, 64);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, CUfunction function, int threads,
                                                     size_t shared) {
  GIVE(count, 2048 / threads);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  ENTERED();
  *stream = malloc(sizeof **stream);
  GIVE(&(*stream)->context, current);
}
CUresult cuStreamDestroy(CUstream stream) { OWN(stream); return free(stream), CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { ON(stream); return CUDA_SUCCESS; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { ON(stream); return 0; }

// A kernel called `wild` faults.
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width,
                        unsigned height, unsigned depth, unsigned shared, CUstream stream,
                        void **each, void **packed) {
  OWN(function->module);
  OWN(stream);
  NEED(y < 65536 && z < 65536 && depth <= 64, INVALID_VALUE);
  NEED(shared <= (unsigned)function->dynamic_shared, INVALID_VALUE);
  unsigned char *bytes = NULL;
  size_t size = 0;
  for (; packed && *packed != CU_LAUNCH_PARAM_END; packed += 2) {
    if (*packed == CU_LAUNCH_PARAM_BUFFER_POINTER) bytes = packed[1];
    if (*packed == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *(size_t *)packed[1];
  }
  note("launch %s %u,%u,%u %u,%u,%u %u ", function->name, x, y, z, width, height, depth, shared);
  while (size--) note("%02x", *bytes++);
  note("\n");
  if (!strcmp(function->name, "wild")) current->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  return CUDA_SUCCESS;
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned x, unsigned y, unsigned z,
                                   unsigned width, unsigned height, unsigned depth,
                                   unsigned shared, CUstream stream, void **each) {
  return cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, each, NULL);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTERED();
  *event = malloc(sizeof **event);
  GIVE(*event, ((struct CUevent_st){current, flags}));
}
CUresult cuEventDestroy(CUevent event) { OWN(event); return free(event), CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent event) { OWN(event); return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent event) { OWN(event); return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  OWN(event);
  OWN(stream);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  GIVE(&event->milliseconds, now.tv_sec * 1e3 + now.tv_nsec / 1e6);
}
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *elapsed, CUevent start, CUevent end) {
  NEED(!((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING), INVALID_HANDLE);
  GIVE(elapsed, end->milliseconds - start->milliseconds);
}
