// Hygon and AMD cards as Devices.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/contract/pages.h"
#include "hip/queue.h"

namespace gpukern::hip {
namespace {

constexpr int kDLPackRocm = 10;
constexpr char kDriverNode[] = "/dev/kfd";

#ifdef GPUKERN_HIP_EMULATED
constexpr bool kEmulated = true;
#else
constexpr bool kEmulated = false;
#endif

// The runtime appends the card's modes, as in "gfx928:sramecc+:xnack-". Our code runs in any mode.
std::string arch_of(const hipDeviceProp_t& properties) {
  const std::string target = properties.gcnArchName;
  return target.substr(0, target.find(':'));
}

// This must be known before a launch: some runtimes end the process where they find no code.
std::string why_unusable(const std::string& arch) {
  const std::string built = GPUKERN_HIP_ARCHS;
  if (("," + built + ",").find("," + arch + ",") != std::string::npos) return {};
  return "this build has code only for " + built +
         "; reinstall from source with GPUKERN_HIP_ARCHS=" + arch;
}

std::string runtime_version() {
  int number = 0;
  check(hipRuntimeGetVersion(&number), "name its version");
  const int major = number / 10'000'000, minor = number / 100'000 % 100, patch = number % 100'000;
  return "HIP " + std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

// The partitions of an MI300 differ only in the function, which the properties leave out.
std::string bus_id_of(int ordinal) {
  char text[32] = "";
  ignore(hipDeviceGetPCIBusId(text, sizeof text, ordinal));
  return text;
}

Gpu gpu_of(int ordinal, const hipDeviceProp_t& properties) {
  // Virtual machines may hide the clock, and costs divide by it.
  const double clock_hz = properties.clockRate > 0 ? properties.clockRate * 1e3 : 1.5e9;
  // Some runtimes report 2^32 - 1, which reads as negative.
  const auto max_grid = static_cast<uint32_t>(properties.maxGridSize[0]);
  return {ordinal, architecture_of(arch_of(properties)), properties.multiProcessorCount, clock_hz,
          std::min<int64_t>(max_grid, UINT32_MAX / simt::kThreads)};
}

class HipDevice final : public Device {
 public:
  HipDevice(int ordinal, const hipDeviceProp_t& properties) : gpu_(gpu_of(ordinal, properties)) {
    info_.arch = arch_of(properties);
    info_.name = properties.name[0] ? properties.name : info_.arch;
    info_.driver = runtime_version();
    info_.bus_id = bus_id_of(ordinal);
    info_.unusable = why_unusable(info_.arch);
    info_.memory_bytes = static_cast<int64_t>(properties.totalGlobalMem);
    info_.cache_bytes = std::max(properties.l2CacheSize, gpu_.architecture.outer_cache_mib << 20);
    info_.units = gpu_.multiprocessors;
    info_.clock_hz = properties.clockRate * 1e3;
    // No bandwidth: how many transfers the reported memory clock stands for differs between cards.
    info_.emulated = kEmulated;
    info_.integrated = properties.integrated;
    info_.foreign_streams = true;
    info_.dlpack_type = kDLPackRocm;
    if (info_.unusable.empty()) kernels_ = kernels_of(gpu_);
  }

  const DeviceInfo& info() const override { return info_; }
  const KernelTable& kernels() const override { return kernels_; }

  uintptr_t enter() override {
    int callers;
    check(hipGetDevice(&callers), "find the thread's card");
    if (callers != gpu_.ordinal) check(hipSetDevice(gpu_.ordinal), "select the card");
    return static_cast<uintptr_t>(callers);
  }

  void leave(uintptr_t saved) noexcept override {
    const auto callers = static_cast<int>(saved);
    if (callers != gpu_.ordinal) ignore(hipSetDevice(callers));
  }

  Allocation allocate(MemoryKind kind, size_t bytes) override {
    const RelaxedCapture relaxed;
    if (kind == MemoryKind::staging) return allocate_staging(bytes);
    if (kind == MemoryKind::result) return allocate_result(bytes);
    void* memory;
    check(hipMalloc(&memory, bytes), "allocate memory");
    return {Address::flat(memory), nullptr, bytes};
  }

  void free(MemoryKind kind, const Allocation& allocation) noexcept override {
    const RelaxedCapture relaxed;
    switch (kind) {
      case MemoryKind::device:
        return ignore(hipFree(allocation.address.as()));
      case MemoryKind::staging:
        return ignore(hipHostFree(allocation.host));
      case MemoryKind::result:
        ignore(hipHostUnregister(allocation.host));
        return unmap_pages(allocation.host, allocation.bytes);
    }
  }

  int64_t free_bytes() override {
    size_t unused, total;
    check(hipMemGetInfo(&unused, &total), "report free memory");
    return static_cast<int64_t>(unused);
  }

  // Non-blocking, so that the host program's null stream and ours do not wait for each other.
  std::unique_ptr<Queue> create_queue() override {
    hipStream_t stream;
    check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "create a stream");
    return std::make_unique<HipQueue>(gpu_, workspaces_, stream, true);
  }

  std::unique_ptr<Queue> borrow_queue(uintptr_t handle) override {
    // 1 is hipStreamLegacy, a name for the null stream that older runtimes take for a pointer.
    const auto stream = reinterpret_cast<hipStream_t>(handle == 1 ? 0 : handle);
    return std::make_unique<HipQueue>(gpu_, workspaces_, stream, false);
  }

  void synchronize() override { check(hipDeviceSynchronize(), "wait for the card"); }

  bool connect(Device& peer) override {
    const int other = static_cast<HipDevice&>(peer).gpu_.ordinal;
    int possible;
    check(hipDeviceCanAccessPeer(&possible, gpu_.ordinal, other), "find a path between cards");
    if (!possible) return false;
    const hipError_t status = hipDeviceEnablePeerAccess(other, 0);
    if (status == hipErrorPeerAccessAlreadyEnabled) return ignore(status), true;
    check(status, "connect two cards");
    return true;
  }

  void trim() override { workspaces_.trim(); }

 private:
  // Coherent whatever HIP_HOST_COHERENT says, since kernels read small operands straight from it.
  static Allocation allocate_staging(size_t bytes) {
    void *host, *mapped;
    check(hipHostMalloc(&host, bytes, hipHostMallocMapped | hipHostMallocCoherent),
          "allocate page-locked memory");
    const hipError_t status = hipHostGetDevicePointer(&mapped, host, 0);
    ignore(status);
    return {status == hipSuccess ? Address::flat(mapped) : Address{}, host, bytes};
  }

  // The driver keeps what hipHostMalloc gives out of a forked child, so results use our own pages.
  static Allocation allocate_result(size_t bytes) {
    void* const pages = map_pages(bytes);
    const hipError_t status = hipHostRegister(pages, bytes, hipHostRegisterDefault);
    // ROCm leaves registered pages to a child. This makes sure of it with any other driver.
    madvise(pages, bytes, MADV_DOFORK);
    if (status == hipSuccess) return {{}, pages, bytes};
    ignore(status);
    unmap_pages(pages, bytes);
    throw OutOfMemory("HIP refused to page-lock " + std::to_string(bytes) + " bytes");
  }

  const Gpu gpu_;
  // Some releases lack HIP's own pools, and ROCm 7's are reported to zero memory that is in use
  // (ROCm/rocm-systems#10943).
  StreamWorkspaces workspaces_{
      [this](size_t bytes) { return allocate(MemoryKind::device, bytes).address.as(); },
      [this](void* memory) { free(MemoryKind::device, {Address::flat(memory)}); }};
  DeviceInfo info_;
  KernelTable kernels_;
};

std::string why_unavailable(hipError_t status) {
  if (status != hipSuccess && status != hipErrorNoDevice) {
    return "the HIP runtime failed to start: " + describe(status) + "; check rocminfo";
  }
  const std::string none = "the HIP runtime finds no device; ", node = kDriverNode;
  if (access(kDriverNode, F_OK) != 0) {
    return none + "there is no " + node +
           ", so load the card's driver, or pass its device files to this container";
  }
  if (access(kDriverNode, R_OK | W_OK) != 0) {
    return none + "this user may not open " + node + ", so join the group that owns it";
  }
  return none + "check rocminfo, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES, and that a " +
         "container for a Hygon card has the host's /opt/hyhal";
}

}  // namespace
}  // namespace gpukern::hip

gpukern::DeviceList gpukern::open_devices() {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  hip::ignore(status);
  if (status != hipSuccess || count == 0) throw BackendUnavailable(hip::why_unavailable(status));
  DeviceList devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    hipDeviceProp_t properties = {};
    hip::check(hipGetDeviceProperties(&properties, ordinal), "describe a card");
    devices.push_back(std::make_unique<hip::HipDevice>(ordinal, properties));
  }
  return devices;
}
