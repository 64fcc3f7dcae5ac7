// ACL's devices. The process may share them with torch_npu, so nothing here finalises ACL, resets a
// device or changes a setting.
#include "core/contract/device.h"

#include <set>

#include "ascend/queue.h"
#include "ascend/table.h"

namespace gpukern {
namespace ascend {
namespace {

#ifdef GPUKERN_ASCEND_EMULATED
constexpr bool kEmulated = true;
#else
constexpr bool kEmulated = false;
#endif

constexpr int kDLPackExtension = 12;  // which torch_npu uses

// ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, by number, since not every CANN has it.
constexpr int kMemorySizeAttribute = 301;
// A 910B1's L2. If ACL cannot say, too large a guess keeps a cold benchmark cold.
constexpr int64_t kAssumedCacheBytes = int64_t{192} << 20;

// A2 is Ascend910B1 and the like, and A3 Ascend910_93xx. A bare "Ascend910B" is an older core.
bool has_our_cores(const std::string& chip) {
  return (chip.rfind("Ascend910B", 0) == 0 && chip != "Ascend910B") ||
         chip.rfind("Ascend910_93", 0) == 0;
}

std::string acl_version() {
  int32_t major, minor, patch;
  if (aclrtGetVersion(&major, &minor, &patch) != ACL_SUCCESS) return "ACL";
  return "ACL " + std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

class AscendDevice final : public Device {
 public:
  explicit AscendDevice(int32_t ordinal) : ordinal_(ordinal) {
    info_.name = "Ascend";
    info_.arch = "unknown";
    info_.driver = acl_version();
    info_.emulated = kEmulated;
    info_.foreign_streams = true;
    info_.dlpack_type = kDLPackExtension;
    try {
      identify();
    } catch (const std::runtime_error& error) {
      info_.unusable = error.what();
    }
  }

  const DeviceInfo& info() const override { return info_; }
  const KernelTable& kernels() const override { return kernels_; }

  // We use the device's default context, as torch_npu does. ACL cannot take a context away from a
  // thread, so one that had none keeps this, which is what `aclrtSetDevice` would have given it.
  uintptr_t enter() override {
    aclrtContext previous = nullptr;
    if (aclrtGetCurrentContext(&previous) != ACL_SUCCESS) {
      previous = nullptr;
      aclGetRecentErrMsg();  // Or it would turn up in the next real error's text.
    }
    std::lock_guard<std::mutex> lock(mutex_);
    if (!context_) {
      check(aclrtSetDevice(ordinal_), "open the device");
      check(aclrtGetCurrentContext(&context_), "open the device");
    } else if (previous != context_) {
      check(aclrtSetCurrentContext(context_), "select the device");
    }
    return previous == context_ ? 0 : reinterpret_cast<uintptr_t>(previous);
  }

  void leave(uintptr_t saved) noexcept override {
    if (saved) aclrtSetCurrentContext(reinterpret_cast<aclrtContext>(saved));
  }

  Allocation allocate(MemoryKind kind, size_t bytes) override {
    if (kind == MemoryKind::staging) return {{}, locked_.allocate(bytes), bytes};
    if (kind == MemoryKind::result) {
      throw OutOfMemory("ACL does not promise that page-locked memory survives a fork");
    }
    void* pointer;
    if (const aclError error = aclrtMalloc(&pointer, bytes, ACL_MEM_MALLOC_HUGE_FIRST)) {
      fail(error, "allocate " + std::to_string(bytes) + " bytes");
    }
    return {Address::flat(pointer), nullptr, bytes};
  }

  void free(MemoryKind kind, const Allocation& allocation) noexcept override {
    if (kind == MemoryKind::device) {
      aclrtFree(allocation.address.as());
    } else {
      locked_.free(allocation.host);
    }
  }

  int64_t free_bytes() override { return memory().first; }

  std::unique_ptr<Queue> create_queue() override {
    return std::make_unique<AscendQueue>(cores_, locked_, workspaces_);
  }

  std::unique_ptr<Queue> borrow_queue(uintptr_t stream) override {
    constexpr uintptr_t kLastDefault = 2;  // CUDA has three names for default streams, and ACL one.
    return std::make_unique<AscendQueue>(
        cores_, locked_, workspaces_,
        reinterpret_cast<aclrtStream>(stream > kLastDefault ? stream : 0));
  }

  void synchronize() override { check(aclrtSynchronizeDevice(), "wait for the device"); }
  void trim() override { workspaces_.trim(); }

  bool connect(Device& peer) override {
    const int32_t other = static_cast<AscendDevice&>(peer).ordinal_;
    std::lock_guard<std::mutex> lock(mutex_);
    if (peers_.count(other)) return true;
    int32_t possible;
    check(aclrtDeviceCanAccessPeer(&possible, ordinal_, other), "find a path between devices");
    if (!possible) return false;
    check(aclrtDeviceEnablePeerAccess(other, 0), "connect two devices");
    peers_.insert(other);
    return true;
  }

 private:
  // Listing should not open a device, but ACL does not promise to describe one that is closed.
  void identify() {
    try {
      read_properties(false);
    } catch (const DeviceError&) {
      const struct Entered {
        ~Entered() { device.leave(saved); }
        Device& device;
        uintptr_t saved;
      } entered{*this, enter()};
      read_properties(true);
    }
  }

  void read_properties(bool is_open) {
    const char* chip = aclrtGetSocName();
    if (!chip) throw DeviceError("ACL does not name the chip; check `npu-smi info`");
    info_.name = info_.arch = chip;
    if (!has_our_cores(chip)) {
      info_.unusable = "the kernels are for Atlas A2 (Ascend910B1 and later) and A3 (Ascend910_93)";
      return;
    }
    // On these chips, what ACL counts as AI cores are the cube cores.
    cores_.cube = static_cast<int>(attribute(ACL_DEV_ATTR_AICORE_CORE_NUM, "count the cube cores"));
    cores_.vector =
        static_cast<int>(attribute(ACL_DEV_ATTR_VECTOR_CORE_NUM, "count the vector cores"));
    info_.arch = "dav-2201";
    info_.units = cores_.cube;
    info_.memory_bytes =
        is_open ? memory().second : attribute(kMemorySizeAttribute, "read the memory's size");
    aclGetDeviceCapability(ordinal_, ACL_DEVICE_INFO_L2_SIZE, &info_.cache_bytes);
    if (info_.cache_bytes <= 0) info_.cache_bytes = kAssumedCacheBytes;
    kernels_ = make_kernel_table(cores_);
  }

  int64_t attribute(int which, const char* action) const {
    int64_t value = 0;
    check(aclrtGetDeviceInfo(ordinal_, static_cast<aclrtDevAttr>(which), &value), action);
    if (value <= 0) throw DeviceError(std::string("could not ") + action + " (ACL reports none)");
    return value;
  }

  // The current device's free and total bytes.
  static std::pair<int64_t, int64_t> memory() {
    size_t free, total;
    check(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total), "read the memory's size");
    return {free, total};
  }

  const int32_t ordinal_;
  Cores cores_{};
  DeviceInfo info_;
  KernelTable kernels_;
  LockedMemory locked_;
  StreamWorkspaces workspaces_{
      [this](size_t bytes) { return allocate(MemoryKind::device, bytes).address.as(); },
      [](void* memory) { aclrtSynchronizeDevice(), aclrtFree(memory); }};
  std::mutex mutex_;
  aclrtContext context_ = nullptr;
  std::set<int32_t> peers_;
};

[[noreturn]] void unavailable(const std::string& cause) {
  throw BackendUnavailable(cause +
                           "; check that `npu-smi info` lists a card, and that CANN's set_env.sh "
                           "has been sourced");
}

}  // namespace
}  // namespace ascend

DeviceList open_devices() {
  using namespace ascend;
  const aclError started = aclInit(nullptr);
  if (started != ACL_SUCCESS && started != ACL_ERROR_REPEAT_INITIALIZE) {
    unavailable("ACL does not start (" + describe(started) + ")");
  }
  uint32_t count = 0;
  if (const aclError error = aclrtGetDeviceCount(&count)) {
    unavailable("ACL cannot list the devices (" + describe(error) + ")");
  }
  if (count == 0) unavailable("ACL finds no device");
  DeviceList devices;
  for (uint32_t ordinal = 0; ordinal < count; ++ordinal) {
    devices.push_back(std::make_unique<AscendDevice>(ordinal));
  }
  return devices;
}

}  // namespace gpukern
