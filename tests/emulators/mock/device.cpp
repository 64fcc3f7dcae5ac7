// Two devices for testing core. The first is like a discrete card, with flat addresses and foreign
// streams. The second has unified memory, addresses of a buffer and an offset, and no float64.
#include "core/contract/device.h"

#include "kernels.h"
#include "queue.h"

namespace gpukern {
namespace mock {
namespace {

constexpr int kDLPackExtensionDevice = 12;
constexpr size_t kSmallestWrap = 1024;  // so that both the wrapped and the copied path are taken

class MockDevice final : public Device {
 public:
  explicit MockDevice(int index) : context_(index, index == 1), kernels_(make_kernels(index == 0)) {
    const bool unified = context_.unified;
    info_.name = unified ? "Mock unified device" : "Mock discrete device";
    info_.arch = unified ? "mock_unified" : "mock_discrete";
    info_.driver = "mock 1.0";
    info_.memory_bytes = context_.controls.capacity;
    info_.uuid = "MOCK-" + std::to_string(index);
    info_.integrated = context_.controls.integrated;
    info_.cache_bytes = 1 << 16;
    info_.emulated = true;
    info_.unified_memory = unified;
    info_.foreign_streams = !unified;
    info_.dlpack_type = unified ? 0 : kDLPackExtensionDevice;
  }

  const DeviceInfo& info() const override { return info_; }
  const KernelTable& kernels() const override { return kernels_; }

  uintptr_t enter() override {
    return reinterpret_cast<uintptr_t>(std::exchange(Context::current, &context_));
  }
  void leave(uintptr_t saved) noexcept override {
    note_unless_entered();
    Context::current = reinterpret_cast<const Context*>(saved);
  }

  Allocation allocate(MemoryKind kind, size_t bytes) override {
    context_.check_usable();
    return context_.memory.allocate(kind, bytes);
  }
  void free(MemoryKind kind, const Allocation& allocation) noexcept override {
    note_unless_entered();
    context_.memory.free(kind, allocation);
  }
  int64_t free_bytes() override {
    context_.check_usable();
    return context_.controls.capacity - context_.controls.device_bytes;
  }

  bool is_page_locked(const void* host, size_t bytes) override {
    context_.check_usable();
    return !context_.unified && context_.memory.is_locked(host, bytes);
  }

  std::optional<Address> wrap(void* host, size_t bytes) override {
    context_.check_usable();
    require(context_.unified, "only unified memory is wrapped");
    if (bytes < kSmallestWrap || context_.controls.refuse_wrap) return std::nullopt;
    return context_.memory.wrap(host, bytes);
  }
  void unwrap(Address address) noexcept override {
    note_unless_entered();
    context_.memory.unwrap(address);
  }

  std::unique_ptr<Queue> create_queue() override {
    context_.check_usable();
    const auto stream = std::make_shared<Stream>();
    const auto handle = reinterpret_cast<uintptr_t>(stream.get());
    std::lock_guard<std::mutex> lock(mutex_);
    streams_[handle] = stream;
    return std::make_unique<MockQueue>(context_, stream, handle);
  }

  // Any number names a stream.
  std::unique_ptr<Queue> borrow_queue(uintptr_t handle) override {
    context_.check_usable();
    require(info_.foreign_streams, "only a device with foreign streams lends one");
    std::lock_guard<std::mutex> lock(mutex_);
    std::shared_ptr<Stream>& stream = streams_[handle];
    if (!stream) stream = std::make_shared<Stream>();
    return std::make_unique<MockQueue>(context_, stream, handle);
  }

  void synchronize() override {
    context_.check_usable();
    run_all_streams();
  }

  bool connect(Device& peer) override {
    context_.check_usable();
    if (!context_.controls.no_peers) context_.peer = &static_cast<MockDevice&>(peer).context_;
    return !context_.controls.no_peers;
  }

  void run_all_streams() {
    std::unique_lock<std::mutex> lock(mutex_);
    const auto streams = streams_;
    lock.unlock();
    for (const auto& [handle, stream] : streams) stream->run_until(INT64_MAX);
  }

 private:
  void note_unless_entered() const noexcept {
    if (Context::current != &context_) note_violation("calls come between enter and leave");
  }

  Context context_;
  DeviceInfo info_;
  KernelTable kernels_;
  std::mutex mutex_;
  std::map<uintptr_t, std::shared_ptr<Stream>> streams_;
};

MockDevice* discrete_device = nullptr;

}  // namespace

// Does what the owner of a foreign stream would: waits for the work on it. False if that failed.
extern "C" GPUKERN_VISIBLE bool gpukern_mock_synchronize() {
  try {
    if (discrete_device) discrete_device->run_all_streams();
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace mock

DeviceList open_devices() {
  mock::read_environment();
  if (mock::controls(0).fail_open) throw BackendUnavailable("the mock driver failed to start");
  DeviceList devices;
  for (int index = 0; index < mock::kDevices; ++index) {
    devices.push_back(std::make_unique<mock::MockDevice>(index));
  }
  mock::discrete_device = static_cast<mock::MockDevice*>(devices[0].get());
  return devices;
}

}  // namespace gpukern
