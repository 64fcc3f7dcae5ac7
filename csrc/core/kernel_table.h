// A device lists its kernels as rows. The planner ranks them; `check` and `bench` run them all.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/problem.h"

namespace gpukern {

class Queue;

// The operand layouts that a kernel reads in place. Core repacks any other with `Queue::copy`, and
// the planner charges the kernel for it.
enum class Layouts : uint8_t {
  row_major,
  column_major,
  either_major,
  any,  // any strides, alignment and `Element`, in c too; for host memory only
};

struct Tile {
  int m = 1, n = 1, k = 1;
};

struct MatmulKernel {
  std::string name;
  DTypeSet dtypes;
  Tile tile;          // of one block; tests and the self-test size their cases by it
  bool tf32 = false;  // runs only where the caller allows precision="tf32"
  Layouts a_layouts = Layouts::either_major;
  Layouts b_layouts = Layouts::either_major;
  // Bytes that the address and every stride must be a multiple of, beyond the element's own size.
  int operand_alignment = 1;
  int out_alignment = 1;

  // The next three see the problem as `launch` will, but may be given other addresses at which the
  // rows are as aligned; a refusal must not depend on addresses at all. They run on every call, so
  // keep them to tens of nanoseconds.
  std::function<const char*(const MatmulProblem&)> refusal;  // optional: why not, or null
  std::function<double(const MatmulProblem&)> cost;          // estimated seconds
  std::function<size_t(const MatmulProblem&)> workspace;     // optional: bytes, not zeroed

  // Only enqueues, and gives the same bits every time.
  std::function<void(Queue&, const MatmulProblem&, Address workspace)> launch;
};

struct AddReluMulKernel {
  std::string name;
  DTypeSet dtypes;
  int64_t tile_bytes = 1;  // of x that one block takes at a time
  int alignment = 1;       // bytes that x and y must be a multiple of, beyond the element's size
  std::function<double(const AddReluMulProblem&)> cost;  // estimated seconds
  std::function<void(Queue&, const AddReluMulProblem&)> launch;
};

// One native matrix instruction, issued once by a whole warp or wave: d = a @ b + d. All three are
// dense and row-major; a and b hold `dtype`, and d its accumulator's type.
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

struct KernelTable {
  std::vector<MatmulKernel> matmul;  // between them, rows of a type must take every problem
  std::vector<AddReluMulKernel> add_relu_mul;
  std::vector<MatrixProbe> probes;
  std::vector<PeakKernel> peaks;
};

}  // namespace gpukern
