// Ranks a device's matmul kernels by estimated time, repacking included, and enqueues the choice.
#pragma once

#include "core/batching.h"
#include "core/call.h"

namespace gpukern {

// Stands in for memory that is allocated only once there is a plan.
inline const Address kPlaceholder{nullptr, 4096};

struct MatmulPlan {
  const MatmulKernel* kernel = nullptr;
  MatmulProblem problem;           // as the kernel will see it
  int64_t repacked_bytes[3] = {};  // of a, b and c; 0 where the kernel uses the array in place
  double cost = 0;                 // estimated seconds; 0 if the choice was remembered
  Address workspace;

  // Tells apart plans that may run different code.
  uint64_t variant() const;
};

// The cheapest plan, among the kernels that have not been withdrawn or for the `forced` one. If
// there is none, it throws an error that says why.
MatmulPlan plan_matmul(Runtime& runtime, const BatchedMatmul& work, const MatmulKernel* forced,
                       bool allow_tf32);

// Gives the plan its workspace and the memory to repack into.
void allocate_plan(Call& call, MatmulPlan& plan, const BatchedMatmul& work);

// `work` is what was planned, now with real addresses. It may be enqueued any number of times.
void enqueue_plan(Queue& queue, const MatmulPlan& plan, const BatchedMatmul& work);

}  // namespace gpukern
