// The kernels that are made of a device's others. They have no launchers, since their operations
// plan them.
#include "core/ops/operations.h"

namespace gpukern {

KernelTable with_composed_kernels(KernelTable table) {
  if (table.softmax.empty()) return table;  // The card has no kernels at all.
  KernelInfo composed{"composed", {}, {16, 16, 16}};
  for (const auto& kernel : table.softmax) composed.dtypes.insert_all(kernel.dtypes);
  static_cast<KernelInfo&>(table.attention.emplace_back()) = composed;
  static_cast<KernelInfo&>(table.quantize.emplace_back()) = composed;

  MatmulKernel& panels = table.matmul.emplace_back();
  static_cast<KernelInfo&>(panels) = {"panels", kNarrowTypes, {16, 128, 16}};
  panels.summation = 1;
  return table;
}

}  // namespace gpukern
