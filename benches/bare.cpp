// The floor under launch.hip: ROCr with no HIP.
//   bare first               starts ROCr and makes a queue, and launches nothing
//   bare warm CODE_OBJECT    writes five arguments and a packet, and rings the doorbell
#include "figures.h"

#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#define CHECK(call) ((call) == HSA_STATUS_SUCCESS ? (void)0 : (fprintf(stderr, "bare: %s\n", #call), exit(1)))

constexpr uint32_t PACKETS = 4096;
constexpr uint32_t ORDERED = 1 << HSA_PACKET_HEADER_BARRIER | 1 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                             1 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

struct alignas(128) Arguments {
  int n;
  float a, *x, *y, *out;
};

static hsa_agent_t agents[3];  // By their type.
static hsa_queue_t *queue;
static uint64_t written;

template <class Packet> static void submit(uint32_t header, const Packet &packet) {
  uint32_t *slot = (uint32_t *)queue->base_address + 16 * (written % PACKETS);
  memcpy(slot + 1, (const char *)&packet + 4, 60);
  hsa_queue_store_write_index_relaxed(queue, written + 1);
  __atomic_store_n(slot, header, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, written++);
}

static uint64_t load(const char *path, hsa_agent_t gpu) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  uint64_t kernel;
  CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  CHECK(hsa_executable_freeze(executable, nullptr));
  CHECK(hsa_executable_get_symbol_by_name(executable, "saxpy.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  return kernel;
}

// A batch's arguments are free again once it has been waited for.
static void warm(const char *path, hsa_agent_t cpu, hsa_agent_t gpu) {
  hsa_amd_memory_pool_t pool;
  auto take_first = [](hsa_amd_memory_pool_t pool, void *first) {
    return *(hsa_amd_memory_pool_t *)first = pool, HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(cpu, take_first, &pool);
  Arguments *arguments;
  CHECK(hsa_amd_memory_pool_allocate(pool, BATCH_SIZE * sizeof *arguments, 0, (void **)&arguments));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, nullptr, arguments));
  hsa_barrier_and_packet_t barrier{};
  CHECK(hsa_signal_create(0, 0, nullptr, &barrier.completion_signal));
  const uint64_t kernel = load(path, gpu);

  std::vector<Span> spans(BATCHES);
  for (Span &span : spans) {
    span.start = Clock::now();
    for (Arguments *at = arguments; at < arguments + BATCH_SIZE; at++) {
      at->n = COUNT, at->a = 2, at->x = at->y = at->out = nullptr;
      submit(HSA_PACKET_TYPE_KERNEL_DISPATCH | ORDERED | 1 << 16,
             hsa_kernel_dispatch_packet_t{0, 0, 256, 1, 1, 0, COUNT, 1, 1, 0, 0, kernel, at});
    }
    span.end = Clock::now();
    hsa_signal_store_relaxed(barrier.completion_signal, 1);
    submit(HSA_PACKET_TYPE_BARRIER_AND | ORDERED, barrier);
    while (hsa_signal_wait_scacquire(barrier.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED)) {}
  }
  print_median("saxpy", spans, BATCH_SIZE);
}

int main(int count, char **words) {
  auto note = [](hsa_agent_t agent, void *) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    return agents[type] = agent, HSA_STATUS_SUCCESS;
  };
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(note, nullptr));
  const hsa_agent_t cpu = agents[HSA_DEVICE_TYPE_CPU], gpu = agents[HSA_DEVICE_TYPE_GPU];
  CHECK(hsa_queue_create(gpu, PACKETS, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  const bool is_warm = count == 3 && !strcmp(words[1], "warm");
  is_warm ? warm(words[2], cpu, gpu) : first();
  printf("launches %d\n", is_warm ? BATCHES * BATCH_SIZE : 0);
}
