#include "cuda/kernels.h"

namespace gpukern {
namespace {

// What each card's driver reports, from its data sheet.
struct Sheet {
  const char* name;
  int capability, multiprocessors, shared_kib, l2_mib, megahertz, gigabytes_per_s;
  int largest_cluster = 8;
};

constexpr Sheet kSheets[] = {
    {"Tesla T4", 75, 40, 64, 4, 1590, 320},
    {"NVIDIA A100-SXM4-80GB", 80, 108, 164, 40, 1410, 2039},
    {"NVIDIA GeForce RTX 4090", 89, 128, 100, 72, 2520, 1008},
    {"NVIDIA GeForce RTX 5090", 120, 170, 100, 96, 2407, 1792},
    {"NVIDIA H20", 90, 78, 228, 60, 1980, 4000},
    {"NVIDIA H100", 90, 132, 228, 50, 1980, 3352},
    {"NVIDIA H200", 90, 132, 228, 60, 1980, 4800},
    {"NVIDIA H100 80GB HBM3 MIG 1g.10gb", 90, 16, 228, 6, 1980, 419, 2},
    {"NVIDIA B200", 100, 148, 228, 126, 1965, 7700},
    {"NVIDIA Thor", 110, 20, 228, 32, 1575, 0},
};

cuda::Gpu gpu_of(const Sheet& sheet, int ordinal) {
  cuda::Gpu gpu{};
  gpu.ordinal = ordinal, gpu.capability = sheet.capability,
  gpu.multiprocessors = sheet.multiprocessors;
  gpu.shared_bytes_per_multiprocessor = sheet.shared_kib << 10;
  gpu.shared_bytes_per_block = (sheet.shared_kib - (sheet.capability >= 80)) << 10;
  gpu.l2_bytes = sheet.l2_mib << 20, gpu.largest_cluster = sheet.largest_cluster;
  gpu.clock_hz = sheet.megahertz * 1e6, gpu.memory_bytes_per_s = sheet.gigabytes_per_s * 1e9;
  return cuda::completed(gpu, sheet.name);
}

class Described final : public Device {
 public:
  Described(const Sheet& sheet, int ordinal)
      : gpu_(gpu_of(sheet, ordinal)), kernels_(cuda::kernels_of(gpu_)) {
    info_.name = sheet.name, info_.emulated = info_.proven = true;
    info_.units = gpu_.multiprocessors, info_.clock_hz = gpu_.clock_hz;
  }

  const DeviceInfo& info() const override { return info_; }
  const KernelTable& kernels() const override { return kernels_; }
  Allocation allocate(MemoryKind, size_t) override { throw OutOfMemory("it has no memory"); }
  void free(MemoryKind, const Allocation&) noexcept override {}
  int64_t free_bytes() override { return 0; }
  std::unique_ptr<Queue> create_queue() override { throw DeviceError("it runs nothing"); }

 private:
  const cuda::Gpu gpu_;
  const KernelTable kernels_;
  DeviceInfo info_;
};

}  // namespace

cudaStream_t cuda::stream_of(Queue&) { throw DeviceError("it runs nothing"); }

DeviceList open_devices() {
  DeviceList devices;
  for (const Sheet& sheet : kSheets)
    devices.push_back(std::make_unique<Described>(sheet, int(devices.size())));
  return devices;
}

}  // namespace gpukern
