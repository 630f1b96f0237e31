// Memory and events between processes. Each is forked before any uses the GPU.
// Usage: sharing [memory | dead | stranger | descriptors]
#include "status.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr unsigned kCount = 1 << 20;

__global__ void scale(unsigned *values, unsigned factor) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = values[index] * factor + index;
}

static int channel;

template <class T> void send(const T &value) { EXPECT(write(channel, &value, sizeof value) == sizeof value); }

template <class T> T receive() {
  T value;
  EXPECT(recv(channel, &value, sizeof value, MSG_WAITALL) == sizeof value);
  return value;
}

// Sends `file`, or else receives one.
static int pass_file(int file = -1) {
  char byte = 0;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  iovec data{&byte, 1};
  msghdr message{nullptr, 0, &data, 1, control, sizeof control, 0};
  cmsghdr *header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &file, sizeof file);
  EXPECT((file < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0)) == 1);
  std::memcpy(&file, CMSG_DATA(header), sizeof file);
  return file;
}

static void expect_values(const unsigned *device, unsigned factor) {
  std::vector<unsigned> got(kCount), expected(kCount);
  for (unsigned i = 0; i < kCount; i++) expected[i] = i * factor;
  CHECK(hipMemcpy(got.data(), device, 4 * kCount, hipMemcpyDeviceToHost));
  expect_equal("the shared values", got, expected);
}

static unsigned *numbered(unsigned *values = nullptr) {
  if (!values) CHECK(hipMalloc(&values, 4 * kCount));
  CHECK(hipMemset(values, 0, 4 * kCount));
  scale<<<kCount / 256, 256>>>(values, 0);
  CHECK_KERNELS();
  return values;
}

template <class Handle, class Thing> Handle exported(hipError_t (*get)(Handle *, Thing), std::common_type_t<Thing> thing) {
  Handle handle;
  CHECK(get(&handle, thing));
  return handle;
}

static hipEvent_t open_event() {
  hipEvent_t event;
  CHECK(hipIpcOpenEventHandle(&event, receive<hipIpcEventHandle_t>()));
  return event;
}

// The two take turns on one array, and only the event keeps them apart.
static void memory(bool is_owner) {
  const hipStream_t stream = new_stream();
  unsigned *values, factor = 1;
  hipEvent_t event;
  if (is_owner) {
    values = numbered(), event = new_event(hipEventInterprocess | hipEventDisableTiming);
    // Whichever address in the allocation is given, the other process gets its start.
    const auto handle = exported(hipIpcGetMemHandle, values + 128);
    send(handle), send(exported(hipIpcGetEventHandle, event));
    void *own;
    EXPECT_STATUS(hipErrorInvalidContext, hipIpcOpenMemHandle(&own, handle, hipIpcMemLazyEnablePeerAccess));
  } else {
    CHECK(hipIpcOpenMemHandle((void **)&values, receive<hipIpcMemHandle_t>(), hipIpcMemLazyEnablePeerAccess));
    event = open_event();
  }
  for (int turn = 0; turn < 6; turn++, factor = factor * 3 + 1) {
    if (turn % 2 == is_owner) {
      receive<char>();
      continue;
    }
    CHECK(hipStreamWaitEvent(stream, event, 0));
    scale<<<kCount / 256, 256, 0, stream>>>(values, 3);
    CHECK(hipEventRecord(event, stream));
    send('!');
  }
  CHECK(hipEventSynchronize(event));
  expect_values(values, factor);
  if (is_owner) {
    receive<char>();
    CHECK(hipFree(values));
  } else {
    CHECK(hipIpcCloseMemHandle(values));
    EXPECT_STATUS(hipErrorInvalidValue, hipIpcCloseMemHandle(values));
    send('!');
  }
}

// The exporter is killed with a record that it never reaches, and nobody has waited for it yet.
static void dead(pid_t exporter) {
  if (!exporter) {
    const hipEvent_t event = new_event(hipEventInterprocess | hipEventDisableTiming);
    CHECK(hipStreamWaitValue32(nullptr, new_pinned<int>(1), 1, hipStreamWaitValueEq, ~0u));
    CHECK(hipEventRecord(event, nullptr));
    void *memory;
    CHECK(hipMalloc(&memory, 64));
    send(exported(hipIpcGetEventHandle, event)), send(exported(hipIpcGetMemHandle, memory));
    pause();
  }
  const hipEvent_t event = open_event();
  const auto handle = receive<hipIpcMemHandle_t>();
  const hipStream_t stream = new_stream();
  EXPECT_STATUS(hipErrorNotReady, hipEventQuery(event));
  CHECK(hipStreamWaitEvent(stream, event, 0));
  kill(exporter, SIGKILL);
  EXPECT_STATUS(hipErrorUnknown, hipEventSynchronize(event));
  EXPECT_STATUS(hipErrorUnknown, hipStreamSynchronize(stream));
  waitpid(exporter, nullptr, 0);
  void *memory;
  EXPECT_STATUS(hipErrorInvalidDevicePointer, hipIpcOpenMemHandle(&memory, handle, hipIpcMemLazyEnablePeerAccess));
  EXPECT_STATUS(hipErrorInvalidValue, hipIpcOpenMemHandle(&memory, {}, hipIpcMemLazyEnablePeerAccess));
}

// It takes root to become another user.
static void stranger(bool is_owner) {
  if (is_owner) {
    send(exported(hipIpcGetMemHandle, numbered()));
    send(exported(hipIpcGetEventHandle, new_event(hipEventInterprocess | hipEventDisableTiming)));
    receive<char>();
    return;
  }
  void *memory;
  hipEvent_t event;
  CHECK(hipFree(nullptr));
  EXPECT(setgid(65534) == 0 && setuid(65534) == 0);
  EXPECT_STATUS(hipErrorInvalidDevicePointer, hipIpcOpenMemHandle(&memory, receive<hipIpcMemHandle_t>(), hipIpcMemLazyEnablePeerAccess));
  EXPECT_STATUS(hipErrorInvalidDevicePointer, hipIpcOpenEventHandle(&event, receive<hipIpcEventHandle_t>()));
  send('!');
}

// Virtual memory and a pool, each by a descriptor.
static void descriptors(bool is_owner) {
  constexpr auto kFile = hipMemHandleTypePosixFileDescriptor;
  CHECK(hipFree(nullptr));
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned, properties.requestedHandleType = kFile;
  properties.location.type = hipMemLocationTypeDevice;
  hipMemGenericAllocationHandle_t allocation;
  hipMemPool_t pool;
  int file;
  if (is_owner) {
    hipMemPoolProps wanted{};
    wanted.allocType = hipMemAllocationTypePinned, wanted.handleTypes = kFile;
    wanted.location.type = hipMemLocationTypeDevice;
    CHECK(hipMemCreate(&allocation, 4 * kCount, &properties, 0));
    CHECK(hipMemExportToShareableHandle(&file, allocation, kFile, 0));
    close(pass_file(file));
    CHECK(hipMemPoolCreate(&pool, &wanted));
    CHECK(hipMemPoolExportToShareableHandle(&file, pool, kFile, 0));
    close(pass_file(file));
  } else {
    CHECK(hipMemImportFromShareableHandle(&allocation, (void *)intptr_t(file = pass_file()), kFile));
    close(file);
    CHECK(hipMemPoolImportFromShareableHandle(&pool, (void *)intptr_t(pass_file()), kFile, 0));
  }
  unsigned *mapped, *pooled;
  const hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemAddressReserve((void **)&mapped, 4 * kCount, 0, nullptr, 0));
  CHECK(hipMemMap(mapped, 4 * kCount, 0, allocation, 0));
  CHECK(hipMemSetAccess(mapped, 4 * kCount, &access, 1));
  if (is_owner) {
    CHECK(hipMallocFromPoolAsync((void **)&pooled, 4 * kCount, pool, nullptr));
    numbered(mapped);
    send(exported(hipMemPoolExportPointer, numbered(pooled)));
    receive<char>();
    for (unsigned *values : {mapped, pooled}) expect_values(values, 6);
  } else {
    auto data = receive<hipMemPoolPtrExportData>();
    CHECK(hipMemPoolImportPointer((void **)&pooled, pool, &data));
    for (unsigned *values : {mapped, pooled}) scale<<<kCount / 256, 256>>>(values, 5);
    CHECK_KERNELS();
    CHECK(hipFree(pooled));
    send('!');
  }
}

int main(int, char **arguments) {
  const std::string which = arguments[1];
  int ends[2], status;
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t child = fork();
  channel = ends[child == 0];
  close(ends[child != 0]);
  if (which == "dead") return dead(child), pass();
  (which == "memory" ? memory : which == "stranger" ? stranger : descriptors)(child != 0);
  if (child == 0) return 0;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  return pass();
}
