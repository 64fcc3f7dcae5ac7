#include "cpu/table.h"

#include "cpu/matmul/block.h"
#include "cpu/matmul/matmul.h"
#include "cpu/matmul/plan.h"
#include "cpu/ops.h"
#include "cpu/spans.h"

namespace gpukern::cpu {
namespace {

// `handicap` makes each set cost more than the one before it, even where memory is the limit.
MatmulKernel matmul_kernel(const InstructionSet& set, double handicap) {
  MatmulKernel kernel;
  kernel.name = set.name;
  kernel.dtypes = kFloatTypes.with(kNarrowTypes);
  kernel.a_dtypes = kHalfTypes.with(DType::f32).with(kNarrowTypes);
  kernel.summation = 2 + set.f32.lanes;
  kernel.refusal = [](const MatmulProblem& p) {
    return p.is_exact() ? "it sums in floats" : nullptr;
  };
  kernel.tile = {set.f32.tile_rows, set.f32.tile_cols(),
                 static_cast<int>(kTileStepBytes / set.f32.bytes())};
  kernel.a_layouts = kernel.b_layouts = Layouts::any;
  kernel.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/true};
  kernel.cost = [&set, handicap](const MatmulProblem& p) {
    return handicap * estimate_seconds(set.loops(p.dtype), p);
  };
  kernel.launch = [&set](Queue&, const MatmulProblem& p, Address) {
    matmul(set.loops(p.dtype), p);
  };
  return kernel;
}

MatmulKernel group_kernel(const GroupUnit& unit, const Loops& loops) {
  MatmulKernel kernel;
  kernel.name = unit.name;
  kernel.dtypes = unit.dtype == DType::i8 ? DTypeSet{DType::i8, DType::i4} : DTypeSet{unit.dtype};
  kernel.a_dtypes = {DType::i8};
  kernel.tile = {GroupUnit::kSide, GroupUnit::kSide, GroupUnit::kStepBytes};
  kernel.a_layouts = kernel.b_layouts = Layouts::any;
  kernel.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/true};
  kernel.summation = unit.dtype == DType::i8 ? 32 : 0;
  kernel.refusal = [&unit](const MatmulProblem& p) { return refusal_of(unit, p); };
  kernel.cost = [&unit](const MatmulProblem& p) { return estimate_seconds(unit, p); };
  kernel.launch = [&unit, &loops](Queue&, const MatmulProblem& p, Address) {
    matmul(unit, loops, p);
  };
  return kernel;
}

// These have no choice to make but that of the instruction set.
template <class Problem, class Run>
void add_kernel(std::vector<Kernel<Problem>>& kernels, const char* name, DTypeSet dtypes, Tile tile,
                Run run) {
  Kernel<Problem> kernel;
  kernel.name = name;
  kernel.dtypes = dtypes;
  kernel.tile = tile;
  kernel.cost = [rank = kernels.size()](const Problem&) { return 1e-6 * (1 + rank); };
  kernel.launch = [run](Queue&, const Problem& p, Address) { run(p); };
  kernels.push_back(kernel);
}

template <class Problem>
auto with_loops(const InstructionSet& set, void (*run)(const Loops&, const Problem&)) {
  return [&set, run](const Problem& p) { run(set.loops(p.dtype), p); };
}

PeakKernel peak_kernel(const InstructionSet& set, const Loops& loops, int cores) {
  PeakKernel kernel;
  kernel.name = set.multiply_add;
  kernel.dtype = loops.dtype;
  kernel.outputs = int64_t{cores} * loops.peak_outputs;
  kernel.operations_per_iteration = 2.0 * kernel.outputs;
  kernel.max_iterations = 1 << 24;  // float32 counts no further in ones
  kernel.expected = [](int64_t iterations) { return static_cast<double>(iterations); };
  kernel.launch = [&loops, cores](Queue&, int64_t iterations, Address outputs) {
    parallel_for(cores, thread_count(), [&](int64_t core, int) {
      loops.peak(outputs.as<float>() + core * loops.peak_outputs, iterations, 1);
    });
  };
  return kernel;
}

}  // namespace

KernelTable make_kernel_table(int cores) {
  const std::vector<const InstructionSet*> sets = supported_instruction_sets();
  KernelTable table;
  constexpr DTypeSet numbers = kFloatTypes.with(DType::i64);
  constexpr Tile span = {1, kLeastSpanBytes / sizeof(float)}, block = {1, 512};
  double handicap = 1;
  for (const InstructionSet* set : sets) {
    table.matmul.push_back(matmul_kernel(*set, handicap));
    handicap *= 1.25;
    add_kernel(table.add_relu_mul, set->name, kFloatTypes, span, with_loops(*set, add_relu_mul));
    add_kernel(table.elementwise, set->name, numbers, block, with_loops(*set, elementwise));
    for (auto* kernels : {&table.softmax, &table.layer_norm, &table.rms_norm}) {
      add_kernel(*kernels, set->name, kFloatTypes, block, with_loops(*set, normalize));
    }
  }
  for (const GroupUnit* unit : supported_group_units()) {
    table.matmul.push_back(group_kernel(*unit, sets.front()->f32));
  }
  add_kernel(table.top_k, "portable", kFloatTypes, block, top_k);
  add_kernel(table.reduce, "portable", numbers, block, reduce);
  add_kernel(table.lookup, "portable", numbers.with(DType::i32).with(DType::boolean), block,
             lookup);
  const InstructionSet& fastest = *sets.front();
  table.peaks = {peak_kernel(fastest, fastest.f32, cores),
                 peak_kernel(fastest, fastest.f64, cores)};
  return table;
}

}  // namespace gpukern::cpu
