// Turns a problem and a plan into a schedule, a layout of shared memory and launches.
#pragma once

#include "cuda/hopper/plan.h"

namespace gpukern::cuda::hopper {

// Why TMA's coordinates or the schedule's counters cannot hold the problem, or null.
const char* refusal_of(const GemmKernel& kernel, const MatmulProblem& p);

Output output_of(const MatmulProblem& p);

// For Math::terms, the kernel's b describes the bfloat16 terms, while k is still the float32's.
void launch_gemm(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p, const Plan& plan,
                 Address workspace, cudaStream_t stream, bool* needs_repair = nullptr);

}  // namespace gpukern::cuda::hopper
