// Looks for the runtime in LD_LIBRARY_PATH, as Triton does, and compares what it says with ROCm SMI.
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CALL(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)

int main(void) {
  char path[4096], name[64], smi_name[64], bus[32], smi_bus[32];
  struct stat file;
  snprintf(path, sizeof path, ":%s/libamdhip64.so", getenv("LD_LIBRARY_PATH"));
  const char *last = strrchr(path, ':') + 1;
  assert(!stat(last, &file) && S_ISREG(file.st_mode));
  void *hip = dlopen(last, RTLD_NOW), *smi = dlopen("librocm_smi64.so.7", RTLD_NOW), *memory;

  int count = 0, smi_count = 0;
  assert(hip && smi && !CALL(hip, hipGetDeviceCount, &count) && !CALL(smi, rsmi_init, 0ul));
  assert(!CALL(smi, rsmi_num_monitor_devices, &smi_count) && count == 2 && smi_count == 2);
  assert(!CALL(hip, hipMalloc, &memory, 1ul << 20));
  for (int device = 0; device < count; device++) {
    uint64_t free, size, smi_size, used, address, version;
    assert(!CALL(hip, hipSetDevice, device) && !CALL(hip, hipMemGetInfo, &free, &size));
    assert(!CALL(smi, rsmi_dev_memory_total_get, device, 0, &smi_size) && smi_size == size);
    assert(!CALL(smi, rsmi_dev_memory_usage_get, device, 0, &used) && used == size - free);
    assert(!CALL(hip, hipDeviceGetName, name, 64, device) && !CALL(smi, rsmi_dev_name_get, device, smi_name, 64ul));
    assert(!CALL(hip, hipDeviceGetPCIBusId, bus, 32, device) && !CALL(smi, rsmi_dev_pci_id_get, device, &address));
    snprintf(smi_bus, sizeof smi_bus, "%04lx:%02lx:00.0", address >> 32, address >> 8 & 0xff);
    assert(!strcmp(name, smi_name) && !strcmp(bus, smi_bus));
    assert(!CALL(smi, rsmi_dev_target_graphics_version_get, device, &version) && version == (device ? 0x1030 : 0x90a));
  }
  int64_t temperature;
  assert(CALL(smi, rsmi_dev_temp_metric_get, 0, 0, 0, &temperature) == 2);
  assert(CALL(smi, rsmi_dev_name_get, count, smi_name, 64ul) == 1 && !CALL(smi, rsmi_shut_down, 0));
  puts("PASS");
}
