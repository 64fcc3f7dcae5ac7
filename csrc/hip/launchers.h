// All that the HIP compiler builds. Each function only enqueues.
#pragma once

#include <hip/hip_runtime_api.h>

#include "core/contract/copy.h"
#include "core/contract/kernel_table.h"
#include "hip/kernels/shapes.h"
#include "simt/operation_plans.h"
#include "simt/residue_plan.h"
#include "simt/thin_plan.h"

namespace gpukern::hip {

// Where launches go, and how they went.
struct Stream {
  hipStream_t native;
  bool rehearsing = false;         // load each kernel's code, and run nothing
  hipError_t status = hipSuccess;  // the first failure, after which nothing more is launched
};

void launch_add_relu_mul(Stream& stream, simt::Streaming kind, const AddReluMulProblem& problem);
void launch_copy(Stream& stream, const CopyProblem& problem);
void launch_count_mismatches(Stream& stream, int multiprocessors, Address x, Address y,
                             int64_t words, Address counter);
void launch_idle(Stream& stream, int64_t clocks);

void launch_fma_matmul(Stream& stream, simt::FmaTile tile, const MatmulProblem& problem,
                       simt::Split split, Address workspace);
void launch_matvec(Stream& stream, const simt::MatvecPlan& plan, const MatmulProblem& problem,
                   simt::Split split, Address workspace);
void launch_widening_matmul(Stream& stream, simt::FmaTile tile, const MatmulProblem& problem,
                            simt::Split split, Address workspace);
void launch_residue_pass(Stream& stream, const simt::ResiduePass& pass);
void launch_thin_matmul(Stream& stream, const simt::ThinPlan& plan, const MatmulProblem& problem,
                        simt::Split split, Address workspace);
void launch_shallow_matmul(Stream& stream, const MatmulProblem& problem);
void launch_fma_peak(Stream& stream, DType dtype, int blocks, int64_t iterations, Address outputs);

template <class Problem>
void launch_operation(Stream& stream, simt::Grid grid, const Problem& problem, Address workspace);

// The kernels whose source depends on the card.
struct MatrixLaunchers {
  // `shape` is an index into kMatrixShapes.
  void (*matmul)(Stream&, int shape, const MatmulProblem&, simt::Split, Address workspace);
  void (*probe)(Stream&, DType, Address a, Address b, Address d);
  void (*peak)(Stream&, DType, int blocks, int64_t iterations, Address outputs);
};

MatrixLaunchers matrix_launchers();

}  // namespace gpukern::hip
