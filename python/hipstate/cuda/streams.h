// Streams and events. The calls that a capture changes are with the graphs.
#pragma once

#include "errors.h"
#include "names.h"

#define cudaStreamLegacy ((cudaStream_t) nullptr)
enum { cudaEventRecordDefault = 0, cudaEventRecordExternal = 1 };
enum { cudaEventWaitDefault = 0, cudaEventWaitExternal = 1 };

HIPSTATE_FORWARD(StreamCreate)
HIPSTATE_FORWARD(StreamCreateWithFlags)
HIPSTATE_FORWARD(StreamCreateWithPriority)
HIPSTATE_FORWARD(StreamDestroy)
HIPSTATE_FORWARD(StreamGetFlags)
HIPSTATE_FORWARD(StreamGetPriority)
HIPSTATE_FORWARD(StreamAddCallback)
HIPSTATE_FORWARD(EventCreateWithFlags)
HIPSTATE_FORWARD(EventDestroy)
HIPSTATE_FORWARD(EventQuery)
HIPSTATE_FORWARD(EventSynchronize)
HIPSTATE_FORWARD(EventElapsedTime)

inline cudaError_t cudaEventCreate(cudaEvent_t *event, unsigned flags = cudaEventDefault) {
  return cudaEventCreateWithFlags(event, flags);
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr) {
  return hipstate_cuda::noted(hipEventRecord(event, stream));
}
