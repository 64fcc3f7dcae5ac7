#include "core/ops/operations.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

class Lookup final : public Operation {
 public:
  explicit Lookup(DType dtype) : Operation("lookup", dtype) {}

  Results describe(const Arguments& given) const override {
    const View &table = *given.inputs[0], &indices = *given.inputs[1];
    if (table.rank() == 0) throw IndexError("a 0-d array cannot be indexed");
    if (table.shape[0] == 0 && indices.count() > 0) {
      throw IndexError("an index is out of range, since the table is empty");
    }
    if (indices.rank() + table.rank() - 1 > Dims::kMaxRank) throw IndexError("too many axes");
    Dims shape = indices.shape;
    for (int axis = 1; axis < table.rank(); ++axis) shape.push_back(table.shape[axis]);
    return {1, {dense_view(shape, dtype)}};
  }

  DType staged_type(int input, DType given) const override {
    return input == 0 ? dtype : given == DType::i32 ? given : DType::i64;
  }

  // The result is always a new value, and so dense.
  void plan(Plan& plan, const Arguments& staged) const override {
    const View &given = *staged.inputs[0], &indices = *staged.inputs[1];
    const bool fits = is_row_major(sliced(given, 0, 0, 1)) && given.strides[0] >= 0;
    const auto dense = [&plan](const View& view, bool as_it_is) {
      if (as_it_is) return Array{view, &plan.runtime, nullptr};
      const Array copy = plan.temporary(dense_view(view.shape, view.element));
      plan_copy(plan, copy.view, view);
      return copy;
    };
    const Array table = dense(given, fits), list = dense(indices, is_row_major(indices));

    LookupProblem problem;
    // Rows move as bytes, so another type that is as well aligned can stand in.
    problem.dtype = is_narrow(dtype) ? DType::boolean : is_complex(dtype) ? DType::i64 : dtype;
    problem.table = table.view.address;
    problem.table_rows = given.shape[0];
    problem.row_bytes = given.bytes() / problem.table_rows;
    problem.table_pitch = problem.table_rows > 1 ? table.view.strides[0] : problem.row_bytes;
    problem.indices = list.view.address;
    problem.index_dtype = indices.element.dtype;
    problem.count = indices.count();
    problem.y = staged.results[0]->address;
    problem.out_of_range = plan.index_flag.address();
    plan.launch(plan.runtime.kernels().lookup, problem);
  }
};

}  // namespace

OperationPointer lookup(DType dtype) { return std::make_unique<Lookup>(dtype); }

}  // namespace gpukern
