// A bare HSA client that dispatches `store` of misuse.cl, with the one mistake that its second
// argument names. Usage: misuse CODE_OBJECT MISTAKE
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) ((call) == HSA_STATUS_SUCCESS ? (void)0 : (puts(#call), exit(1)))

static const char *mistake;
static hsa_agent_t agents[3]; // The CPU, then the GPUs.

static int makes(const char *name) { return strcmp(mistake, name) == 0; }

static hsa_status_t add_agent(hsa_agent_t agent, void *count) {
  agents[(*(int *)count)++] = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t take_first(hsa_amd_memory_pool_t pool, void *first) {
  *(hsa_amd_memory_pool_t *)first = pool;
  return HSA_STATUS_INFO_BREAK;
}

static void *allocate(hsa_agent_t owner, hsa_agent_t user, unsigned flags) {
  hsa_amd_memory_pool_t pool;
  void *memory;
  hsa_amd_agent_iterate_memory_pools(owner, take_first, &pool);
  CHECK(hsa_amd_memory_pool_allocate(pool, 4096, flags, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &user, NULL, memory));
  return memory;
}

static uint64_t load(const char *path, hsa_agent_t gpu) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  uint64_t kernel;
  CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, 0, NULL, &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  CHECK(hsa_executable_freeze(executable, NULL));
  CHECK(hsa_executable_get_symbol_by_name(executable, "store.kd", &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  return kernel;
}

static void end(const char *what, unsigned code) {
  printf("%s %#x\n", what, code);
  fflush(stdout);
  _exit(0);
}

static void on_error(hsa_status_t status, hsa_queue_t *queue, void *data) {
  end("queue error", status);
}

static hsa_status_t on_fault(const hsa_amd_event_t *event, void *data) {
  end("memory fault", event->memory_fault.fault_reason_mask);
  return HSA_STATUS_SUCCESS;
}

static void submit(hsa_queue_t *queue, const void *packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  uint32_t *slot = (uint32_t *)queue->base_address + 16 * index;
  memcpy(slot + 1, (const uint32_t *)packet + 1, 60);
  __atomic_store_n(slot, *(const uint32_t *)packet, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, makes("doorbell") ? index + 1 : index);
}

// Neither barrier is a mistake: each holds the dispatch back until `gate` has fallen from 2 to 0.
static void submit_barrier(hsa_queue_t *queue, hsa_signal_t gate) {
  hsa_signal_t never;
  CHECK(hsa_signal_create(1, 0, NULL, &never));
  hsa_barrier_or_packet_t any = {.header = HSA_PACKET_TYPE_BARRIER_OR, .dep_signal = {never, gate}};
  hsa_amd_barrier_value_packet_t value = {
      .header = {.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE},
      .signal = gate, .mask = 2, .value = 1, .cond = HSA_SIGNAL_CONDITION_LT};
  submit(queue, makes("barrier-or") ? (void *)&any : &value);
}

int main(int argc, char **argv) {
  mistake = argv[2];
  int count = 0;
  hsa_queue_t *queue;
  hsa_signal_t done, gate;
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(add_agent, &count));
  hsa_agent_t cpu = agents[0], gpu = agents[1], other = agents[2];
  CHECK(hsa_amd_register_system_event_handler(on_fault, NULL));
  CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, NULL, 0, 0, &queue));
  CHECK(hsa_signal_create(1, 0, NULL, &done));
  CHECK(hsa_signal_create(2, 0, NULL, &gate));

  static volatile int result;
  int *out;
  CHECK(hsa_amd_memory_lock((void *)&result, sizeof result, NULL, 0, (void **)&out));
  if (makes("host-address")) out = (int *)&result;
  if (makes("other-gpu")) out = allocate(other, other, 0);
  if (makes("host-reads-device")) result = *(int *)allocate(gpu, gpu, 0);

  char *kernargs = (char *)allocate(cpu, gpu, makes("executable") ? 4 : 0) + (makes("misaligned") ? 32 : 0);
  memcpy(kernargs, &out, sizeof out);
  hsa_kernel_dispatch_packet_t packet = {
      .header = makes("type") ? 9 : HSA_PACKET_TYPE_KERNEL_DISPATCH,
      .setup = makes("dimensions") ? 0 : 1,
      .workgroup_size_x = makes("workgroup") ? 2048 : 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = 1, .grid_size_y = 1, .grid_size_z = 1,
      .group_segment_size = makes("no-lds") ? 0 : makes("huge-lds") ? 1 << 20 : 4,
      .kernel_object = load(argv[1], gpu), .kernarg_address = kernargs, .completion_signal = done};

  if (strstr(mistake, "barrier")) submit_barrier(queue, gate);
  submit(queue, &packet);
  if (makes("reuse") || makes("slot")) {
    while (hsa_queue_load_read_index_scacquire(queue) == 0) usleep(100);
    (makes("slot") ? (char *)queue->base_address + 48 : kernargs)[0] ^= 4;
  }
  if (strstr(mistake, "barrier")) {
    usleep(50000);
    if (result) end("ran early", result);
    hsa_signal_store_screlease(gate, 0);
  }
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED)) {}
  end("stored", result);
}
