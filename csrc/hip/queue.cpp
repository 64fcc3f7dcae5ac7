#include "hip/queue.h"

#include "hip/pieces.h"

namespace gpukern::hip {
namespace {

class HipGraph final : public CapturedGraph {
 public:
  explicit HipGraph(hipGraphExec_t executable) : executable_(executable) {}
  ~HipGraph() override { ignore(hipGraphExecDestroy(executable_)); }

  void launch(Queue& queue) override {
    check(hipGraphLaunch(executable_, static_cast<HipQueue&>(queue).native()), "launch a graph");
  }

 private:
  const hipGraphExec_t executable_;
};

}  // namespace

HipQueue::~HipQueue() {
  if (owned_) ignore(hipStreamDestroy(native()));
}

void HipQueue::transfer(void* target, const void* source, size_t bytes, hipMemcpyKind direction) {
  if (rehearsing_) return;
  check(hipMemcpyAsync(target, source, bytes, direction, native()),
        direction == hipMemcpyHostToDevice ? "upload" : "download");
}

void HipQueue::upload(Address target, const void* source, size_t bytes) {
  transfer(target.as(), source, bytes, hipMemcpyHostToDevice);
}

void HipQueue::download(void* target, Address source, size_t bytes) {
  transfer(target, source.as(), bytes, hipMemcpyDeviceToHost);
}

// An address says which card it is on.
void HipQueue::copy_to_peer(Device&, Address target, Address source, size_t bytes) {
  check(hipMemcpyAsync(target.as(), source.as(), bytes, hipMemcpyDeviceToDevice, native()),
        "copy between cards");
}

void HipQueue::fill(Address target, uint8_t byte, size_t bytes) {
  if (!rehearsing_) check(hipMemsetAsync(target.as(), byte, bytes, native()), "fill memory");
}

void HipQueue::copy(const CopyProblem& problem) {
  in_pieces(problem, gpu_.max_blocks,
            [&](const CopyProblem& piece) { launch(launch_copy, piece); });
}

void HipQueue::count_mismatches(Address x, Address y, int64_t words, Address counter) {
  launch(launch_count_mismatches, gpu_.multiprocessors, x, y, words, counter);
}

void HipQueue::delay(double seconds) {
  launch(launch_idle, static_cast<int64_t>(seconds * gpu_.clock_hz));
}

void HipQueue::rehearse(const std::function<void()>& work) {
  struct Reset {
    ~Reset() { flag = false; }
    bool& flag;
  } reset{rehearsing_};
  rehearsing_ = true;
  work();
}

// Older runtimes have no graphs that work. Wherever a step fails, core enqueues each launch
// instead.
std::unique_ptr<CapturedGraph> HipQueue::capture(const std::function<void()>& work) {
  hipError_t status = hipStreamBeginCapture(native(), hipStreamCaptureModeRelaxed);
  if (status != hipSuccess) return ignore(status), nullptr;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  hipGraph_t graph = nullptr;
  hipGraphExec_t executable = nullptr;
  status = hipStreamEndCapture(native(), &graph);
  if (status == hipSuccess && !failure)
    status = hipGraphInstantiateWithFlags(&executable, graph, 0);
  if (graph) ignore(hipGraphDestroy(graph));
  if (failure) std::rethrow_exception(failure);
  if (status != hipSuccess) return ignore(status), nullptr;
  return std::make_unique<HipGraph>(executable);
}

bool HipQueue::capturing() const {
  if (!native()) return false;  // It cannot be captured, and asking fails while another stream is.
  hipStreamCaptureStatus status;
  check(hipStreamIsCapturing(native(), &status), "query the stream");
  return status != hipStreamCaptureStatusNone;
}

// A graph may run at any time and on any stream, so it must own its workspace.
Address HipQueue::allocate_ordered(size_t bytes) {
  if (!capturing())
    return Address::flat(workspaces_.acquire(native(), bytes, native() == hipStreamPerThread));
  const RelaxedCapture relaxed;
  void* workspace;
  check(hipMallocAsync(&workspace, bytes, native()), "allocate a graph's workspace");
  return Address::flat(workspace);
}

void HipQueue::free_ordered(Address address) {
  if (workspaces_.release(address.as())) return;
  const RelaxedCapture relaxed;
  check(hipFreeAsync(address.as(), native()), "free a graph's workspace");
}

}  // namespace gpukern::hip
