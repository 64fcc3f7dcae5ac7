// The one way that kernels are launched.
#pragma once

#include <cuda_runtime_api.h>

namespace gpukern::cuda {

struct Launch {
  dim3 blocks;
  int threads;
  int shared_bytes = 0;
  dim3 cluster = 1;
  // Start while the kernel before it on the stream still runs. From Hopper on, and only for a
  // kernel that executes griddepcontrol.wait before it touches memory.
  bool overlap = false;
  int claimed_bytes = 0;  // of shared memory, at least, whether or not a block uses them
};

// `kernel` has one parameter, which `argument` points to. It may take all the shared memory.
cudaError_t launch(const void* kernel, const Launch& shape, const void* argument,
                   cudaStream_t stream);

// While one lives, this thread's launches only load their kernels' code.
class Rehearsal {
 public:
  Rehearsal();
  ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  static bool active();
};

}  // namespace gpukern::cuda
