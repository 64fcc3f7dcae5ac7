// One entry of a device's table of kernels.
#pragma once

#include <functional>
#include <string>

#include "core/contract/epilogue.h"

namespace gpukern {

class Queue;

struct KernelInfo {
  std::string name;
  DTypeSet dtypes;  // that the problem's `dtype` may be
  // Tests and the self-test size their cases by it. Outside matmul, it is the rows (m) and the
  // elements of each (n) that one block takes at a time, in float32.
  Tile tile;
  bool tf32 = false;  // runs only where the caller allows precision="tf32"
};

template <class Problem>
struct Kernel : KernelInfo {
  // The first three see the problem as `launch` will, but may be given null addresses for memory
  // that is still to be allocated; a refusal must not depend on addresses at all. They run on every
  // call, so keep them to tens of nanoseconds.
  std::function<const char*(const Problem&)> refusal;  // optional: why not, or null
  std::function<double(const Problem&)> cost;          // estimated seconds
  std::function<size_t(const Problem&)> workspace;     // optional: bytes, not zeroed

  // Only enqueues, and gives the same bits every time.
  std::function<void(Queue&, const Problem&, Address workspace)> launch;
};

// The operand layouts that a matmul kernel reads in place. Core repacks any other with
// `Queue::copy`, and the planner charges the kernel for it.
enum class Layouts : uint8_t {
  row_major,
  column_major,
  either_major,
  any,  // any strides, alignment and `Element`, in c too; for host memory only
};

struct MatmulProblem;

struct MatmulKernel : Kernel<MatmulProblem> {
  DTypeSet a_dtypes;  // that it multiplies by a narrow b
  Layouts a_layouts = Layouts::either_major;
  Layouts b_layouts = Layouts::either_major;
  // Bytes that the address and every stride must be a multiple of, beyond the element's own size.
  int operand_alignment = 1;
  int out_alignment = 1;
  Fusions fuses;
  // Kernels with the same number above 0 give a `reproducible` element the same bits, whatever the
  // sizes, the layouts and its place. Core keeps to the highest number that takes the types and k.
  int summation = 0;
  bool commutes = false;  // so that a @ a.T comes out exactly symmetric
  bool optional = false;  // its workspace is so large that core goes on without it if that fails
};

}  // namespace gpukern
