// The launches that a call will make. An operation chooses its kernels and takes its temporary
// memory here, and nothing runs until all of that has succeeded.
#pragma once

#include "core/runtime/arena.h"
#include "core/runtime/index_flag.h"

namespace gpukern {

using Launch = std::function<void(Queue&)>;

// What a kernel would make of a problem.
struct Offer {
  const char* refusal = nullptr;  // why it cannot take it
  double seconds = 0;
};

template <class Problem>
Offer offer_of(const Kernel<Problem>& kernel, const Problem& problem) {
  if (const char* why = kernel.refusal ? kernel.refusal(problem) : nullptr) return {why};
  return {nullptr, kernel.cost(problem)};
}

// What the caller has to say about the choice of kernels.
struct Choices {
  const KernelInfo* forced = nullptr;  // the only one of its operation that may be chosen
  bool on_trial = false;               // the forced one is being tested, so it need not have passed
};

class Plan {
 public:
  // `stream` is the caller's queue, if the launches are for it.
  Plan(Runtime& runtime, Arena& arena, IndexFlag& index_flag, Choices choices = {},
       const Queue* stream = nullptr)
      : runtime(runtime),
        index_flag(index_flag),
        arena_(arena),
        choices_(choices),
        stream_(stream) {}

  // Keep it until the last launch that uses it has been added.
  Array temporary(const View& layout) { return arena_.take(layout); }
  Array workspace(size_t bytes);  // at a null address for 0 bytes

  // `variant` tells apart launches that may load different code.
  void add(Launch launch, uint64_t variant = 0);

  template <class K>
  const K* forced(const std::vector<K>& kernels) const {
    for (const K& kernel : kernels) {
      if (&kernel == choices_.forced) return &kernel;
    }
    return nullptr;
  }

  // The kernel with the best `offer(kernel)`, among those that are not withdrawn. If there is none,
  // the error says why, and `describe()` names the problem in it.
  template <class K, class MakeOffer, class Describe>
  const K& choose(const std::vector<K>& kernels, DType dtype, MakeOffer offer, Describe describe) {
    const K *only = forced(kernels), *best = nullptr;
    if (only && !only->dtypes.contains(dtype)) only = nullptr;  // It is composed of this work.
    double least = 0;
    const char* refusal = nullptr;
    const std::string* failure = nullptr;
    for (const K& kernel : kernels) {
      if ((only && only != &kernel) || !kernel.dtypes.contains(dtype)) continue;
      const Offer made = offer(kernel);
      if (made.refusal) {
        if (!refusal || !kernel.tf32) refusal = made.refusal;
      } else if (const std::string* withdrawn = runtime.health().of(kernel).failure(dtype)) {
        failure = withdrawn;
      } else if (!best || made.seconds < least) {
        best = &kernel, least = made.seconds;
      }
    }
    if (!best) refuse(only, dtype, describe(), refusal, failure);
    use(*best, dtype);
    return *best;
  }

  // Takes note of a choice. Throws UntestedKernel if its self-test is due.
  void use(const KernelInfo& kernel, DType dtype);
  void take_back_choice() { chosen_.pop_back(); }

  // Adds the problem on the quickest kernel that takes it.
  template <class Problem>
  void launch(const std::vector<Kernel<Problem>>& kernels, const Problem& problem) {
    const auto offer = [&](const Kernel<Problem>& kernel) { return offer_of(kernel, problem); };
    launch(choose(kernels, problem.dtype, offer, [] { return "these arrays"; }), problem);
  }

  template <class Problem>
  void launch(const Kernel<Problem>& kernel, const Problem& problem) {
    const Array space = workspace(kernel.workspace ? kernel.workspace(problem) : 0);
    add([&kernel, problem, address = space.view.address](Queue& queue) {
      kernel.launch(queue, problem, address);
    });
  }

  // It may be called any number of times.
  void enqueue(Queue& queue) const;

  // The name of the first kernel of that operation that was chosen, or "none".
  const std::string& kernel_of(std::string_view operation) const;
  uint64_t variant() const { return variant_; }

  Runtime& runtime;
  IndexFlag& index_flag;

 private:
  [[noreturn]] void refuse(const KernelInfo* forced, DType dtype, const std::string& problem,
                           const char* refusal, const std::string* failure) const;

  Arena& arena_;
  const Choices choices_;
  const Queue* const stream_;
  std::vector<Launch> launches_;
  std::vector<const KernelHealth::Record*> chosen_;
  uint64_t variant_ = 0;
};

}  // namespace gpukern
