// The kernels that a device has. Core ranks them for each call; `check` and `bench` run them all.
#pragma once

#include <vector>

#include "core/contract/kernel.h"

namespace gpukern {

// Each is defined, with what core guarantees of it, in this folder.
struct AddReluMulProblem;
struct AttentionProblem;
struct ElementwiseProblem;
struct LookupProblem;
struct NormalizeProblem;
struct QuantizeProblem {};  // Core composes it of other kernels.
struct ReduceProblem;
struct TopKProblem;

// One native matrix instruction, issued once by a whole warp or wave: d = a @ b + d. All three are
// dense and row-major; a and b hold `dtype`, and d its accumulator's type, or int32 for int8.
struct MatrixProbe {
  std::string instruction;
  DType dtype;
  Tile shape;
  std::function<void(Queue&, Address a, Address b, Address d)> launch;
};

// A loop of nothing but arithmetic on run-time operands, over the whole device.
struct PeakKernel {
  std::string name;  // the instruction, for people
  DType dtype;       // of its operands
  bool matrix_unit = false;
  double operations_per_iteration = 0;  // over the whole launch; a multiply-add is two
  double operations_per_clock = 0;      // the whole device's limit, or 0 if unknown
  int64_t max_iterations = 0;           // the most for which `expected` is exact
  int64_t outputs = 0;                  // float32 values that a launch writes
  // The exact value of every output. It depends on `iterations` and on each chain of the loop.
  std::function<double(int64_t iterations)> expected;
  std::function<void(Queue&, int64_t iterations, Address outputs)> launch;
};

// Between them, an operation's kernels of one type must take every problem. Core composes
// what is left of attention, and of narrow products that are not exact.
struct KernelTable {
  std::vector<MatmulKernel> matmul;
  std::vector<Kernel<AddReluMulProblem>> add_relu_mul;
  std::vector<Kernel<ElementwiseProblem>> elementwise;  // the device's floats, and int64
  std::vector<Kernel<NormalizeProblem>> softmax, layer_norm, rms_norm;
  std::vector<Kernel<TopKProblem>> top_k;
  std::vector<Kernel<AttentionProblem>> attention;
  std::vector<Kernel<ReduceProblem>> reduce;  // the device's floats, and int64
  std::vector<Kernel<LookupProblem>> lookup;  // the device's floats, bool, int32 and int64
  std::vector<Kernel<QuantizeProblem>> quantize;
  std::vector<MatrixProbe> probes;
  std::vector<PeakKernel> peaks;
  double copy_bytes_per_s = 200e9;  // memory's rate, as the kernels' costs take it

  // Calls `visit(operation, kernels)` for each operation.
  template <class Visit>
  void for_each_operation(Visit visit) const {
    visit("matmul", matmul);
    visit("add_relu_mul", add_relu_mul);
    visit("elementwise", elementwise);
    visit("softmax", softmax);
    visit("layer_norm", layer_norm);
    visit("rms_norm", rms_norm);
    visit("top_k", top_k);
    visit("attention", attention);
    visit("reduce", reduce);
    visit("lookup", lookup);
    visit("quantize", quantize);
  }
};

}  // namespace gpukern
