// NVIDIA cards as Devices.
#include <cstdio>
#include <fstream>
#include <mutex>
#include <string>

#include "core/contract/pages.h"
#include "cuda/driver.h"
#include "cuda/kernels.h"
#include "cuda/queue.h"

namespace gpukern::cuda {
namespace {

constexpr int kDLPackCuda = 2;

std::string cuda_version(int number) {
  return "CUDA " + std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

// Such as "580.95.05 (CUDA 13.0)", or the CUDA version alone where the kernel module is hidden.
std::string driver_version() {
  int number = 0;
  check(cudaDriverGetVersion(&number), "name the driver");
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return release.empty() ? cuda_version(number) : release + " (" + cuda_version(number) + ")";
}

// As nvidia-smi prints it.
std::string uuid_of(CUdevice card) {
  CUuuid uuid;
  check(driver().device_uuid(&uuid, card), "describe a card");
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    char digits[4];
    std::snprintf(digits, sizeof digits, "%s%02x", starts_group ? "-" : "", uint8_t(uuid.bytes[i]));
    text += digits;
  }
  return text;
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : gpu_(describe(ordinal)) {
    char name[256], bus_id[32];
    size_t memory_bytes;
    check(driver().device_get(&handle_, ordinal), "find a card");
    check(driver().device_name(name, sizeof name, handle_), "describe a card");
    check(driver().device_memory(&memory_bytes, handle_), "describe a card");
    check(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, ordinal), "describe a card");
    info_.name = name;
    info_.arch = "sm_" + std::to_string(gpu_.capability);
    info_.driver = driver_version();
    info_.bus_id = bus_id;
    info_.uuid = uuid_of(handle_);
    info_.integrated = gpu_.integrated;
    info_.memory_bytes = static_cast<int64_t>(memory_bytes);
    info_.cache_bytes = gpu_.l2_bytes;
    info_.units = gpu_.multiprocessors;
    info_.clock_hz = gpu_.clock_hz;
    info_.memory_bytes_per_s = gpu_.memory_rate_known ? gpu_.memory_bytes_per_s : 0;
    info_.proven = gpu_.code == 90;
    info_.foreign_streams = true;
    info_.dlpack_type = kDLPackCuda;

    if (gpu_.code == 0) {
      info_.unusable = gpu_.capability < 75
                           ? "gpukern needs sm_75 (Turing) or later"
                           : "this build has no code for it; reinstall with GPUKERN_CUDA_ARCHS=" +
                                 std::to_string(gpu_.capability);
      return;
    }
    kernels_ = kernels_of(gpu_);
  }

  const DeviceInfo& info() const override { return info_; }
  const KernelTable& kernels() const override { return kernels_; }

  // cudaSetDevice could not restore "no context", nor one that the host program made itself.
  uintptr_t enter() override {
    CUcontext context = context_;
    if (!context) {  // Two threads may both get here: they retain the same context.
      check(driver().retain_primary_context(&context, handle_), "open the card");
      context_ = context;
    }
    CUcontext current;
    check(driver().current_context(&current), "find the thread's context");
    if (current == context) return false;
    check(driver().push_context(context), "select the card");
    return true;
  }

  void leave(uintptr_t pushed) noexcept override {
    CUcontext ours;
    if (pushed) driver().pop_context(&ours);
  }

  Allocation allocate(MemoryKind kind, size_t bytes) override {
    const RelaxedCapture relaxed;
    void* pointer;
    if (kind == MemoryKind::device) {
      check(cudaMalloc(&pointer, bytes), "allocate memory");
      return {Address::flat(pointer), nullptr, bytes};
    }
    if (kind == MemoryKind::staging) {  // With unified addressing, kernels use the same pointer.
      check(cudaMallocHost(&pointer, bytes), "allocate page-locked memory");
      return {Address::flat(pointer), pointer, bytes};
    }
    // A forked child cannot read what cudaMallocHost gives, but it inherits our own pages.
    pointer = map_pages(bytes);
    if (cudaHostRegister(pointer, bytes, cudaHostRegisterDefault) != cudaSuccess) {
      cudaGetLastError();
      unmap_pages(pointer, bytes);
      throw OutOfMemory("CUDA refused to page-lock " + std::to_string(bytes) + " bytes");
    }
    return {{}, pointer, bytes};
  }

  void free(MemoryKind kind, const Allocation& allocation) noexcept override {
    const RelaxedCapture relaxed;
    if (kind == MemoryKind::device) return ignore(cudaFree(allocation.address.as()));
    if (kind == MemoryKind::staging) return ignore(cudaFreeHost(allocation.host));
    ignore(cudaHostUnregister(allocation.host));
    unmap_pages(allocation.host, allocation.bytes);
  }

  int64_t free_bytes() override {
    size_t available, total;
    check(cudaMemGetInfo(&available, &total), "report free memory");
    return static_cast<int64_t>(available);
  }

  // Memory that the driver does not know leaves all the attributes zero.
  bool is_page_locked(const void* host, size_t bytes) override {
    unsigned type = 0, managed = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void* values[] = {&type, &managed, &start, &size};
    const auto first = reinterpret_cast<CUdeviceptr>(host);
    return driver().pointer_attributes(4, names, values, first) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST && !managed && start <= first &&
           first + bytes <= start + size;
  }

  std::unique_ptr<Queue> create_queue() override {
    return std::make_unique<CudaQueue>(gpu_, workspaces_);
  }

  std::unique_ptr<Queue> borrow_queue(uintptr_t stream) override {
    return std::make_unique<CudaQueue>(gpu_, workspaces_, reinterpret_cast<cudaStream_t>(stream));
  }

  void synchronize() override { check(cudaDeviceSynchronize(), "wait for the card"); }

  bool connect(Device& peer) override {
    const int other = static_cast<CudaDevice&>(peer).gpu_.ordinal;
    int possible;
    check(cudaDeviceCanAccessPeer(&possible, gpu_.ordinal, other), "find a path between cards");
    if (!possible) return false;
    const cudaError_t status = cudaDeviceEnablePeerAccess(other, 0);
    if (status == cudaErrorPeerAccessAlreadyEnabled) return ignore(status), true;
    check(status, "connect two cards");
    return true;
  }

  void trim() override { workspaces_.trim(); }

 private:
  const Gpu gpu_;
  DeviceInfo info_;
  KernelTable kernels_;
  CUdevice handle_ = 0;
  std::atomic<CUcontext> context_{nullptr};
  Workspaces workspaces_{gpu_};
};

std::string why_unavailable(cudaError_t status) {
  int installed = 0;
  cudaDriverGetVersion(&installed);
  if (installed == 0 || status == cudaErrorStubLibrary) {
    return "no NVIDIA driver was found; install one that supports " + cuda_version(CUDART_VERSION);
  }
  if (status == cudaErrorInsufficientDriver) {
    return "the NVIDIA driver supports " + cuda_version(installed) + ", and this build needs " +
           cuda_version(CUDART_VERSION) + "; update the driver, or reinstall with an older nvcc";
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    return "the NVIDIA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  }
  const std::string failure =
      std::string("the NVIDIA driver failed to start: ") + cudaGetErrorString(status);
  if (status != cudaErrorInitializationError) return failure + "; check nvidia-smi";
  return failure + "; if this process was forked from one that used CUDA, start it with 'spawn'";
}

}  // namespace
}  // namespace gpukern::cuda

gpukern::DeviceList gpukern::open_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) throw BackendUnavailable(cuda::why_unavailable(status));
  DeviceList devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    devices.push_back(std::make_unique<cuda::CudaDevice>(ordinal));
  }
  return devices;
}
