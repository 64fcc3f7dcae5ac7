// The fused attention kernels' entries in the table.
#include "cuda/general/attention.cuh"

#include <algorithm>
#include <string>

#include "cuda/general/launchers.h"

namespace gpukern::cuda {
namespace {

constexpr int kWidest = 128;

template <class T, class S>
void launch_shape(Vendor& vendor, const AttentionProblem& p) {
  const int64_t tiles = ceil_div(p.queries, S::kQueries);
  const AttentionArgs args = {p, simt::Divisor<uint32_t>(tiles), simt::Divisor<uint32_t>(p.inner)};
  vendor.launch(attention<T, S>, tiles * p.heads(), S::kThreads, args, S::kSharedBytes);
}

template <class T, int kBands>
void launch_as(Vendor& vendor, const AttentionProblem& p) {
  const int64_t width = std::max(p.width, p.value_width);
  if (width <= 32) return launch_shape<T, AttentionShape<32, kBands>>(vendor, p);
  if (width <= 64) return launch_shape<T, AttentionShape<64, kBands>>(vendor, p);
  launch_shape<T, AttentionShape<kWidest, kBands>>(vendor, p);
}

template <int kBands>
Kernel<AttentionProblem> attention_kernel(const Gpu& gpu) {
  using S = AttentionShape<32, kBands>;
  Kernel<AttentionProblem> kernel;
  kernel.name = "mma_" + std::to_string(S::kQueries);
  kernel.dtypes = kHalfTypes;
  kernel.tile = {S::kQueries, S::kKeys, S::kWidth};
  kernel.refusal = [](const AttentionProblem& p) -> const char* {
    if (std::max(p.width, p.value_width) > kWidest) return "it takes widths up to 128";
    const bool fits = p.heads() * ceil_div(p.queries, S::kQueries) <= simt::kMaxBlocks &&
                      p.queries <= INT32_MAX - S::kQueries;
    return fits ? nullptr : "it has too many queries for one launch";
  };
  // Only the two kernels' ratio matters. The larger tile reads each key half as often, but needs
  // two blocks on a multiprocessor to hide its latencies.
  kernel.cost = [&gpu](const AttentionProblem& p) {
    constexpr double kClocksPerScore = kBands == 1 ? 0.2 : 0.17;
    const int64_t blocks = p.heads() * ceil_div(p.queries, S::kQueries);
    const double each = std::max<double>(ceil_div(blocks, gpu.multiprocessors), 1.5);
    return each * S::kQueries * double(p.keys) * kClocksPerScore / gpu.clock_hz;
  };
  kernel.launch = [&gpu](Queue& queue, const AttentionProblem& p, Address) {
    const auto launch =
        p.dtype == DType::f16 ? launch_as<__half, kBands> : launch_as<__nv_bfloat16, kBands>;
    check(on_stream(gpu, stream_of(queue), [&](Vendor& v) { launch(v, p); }), "launch attention");
  };
  return kernel;
}

}  // namespace

void add_attention(const Gpu& gpu, KernelTable& table) {
  table.attention.push_back(attention_kernel<1>(gpu));
  table.attention.push_back(attention_kernel<2>(gpu));
}

}  // namespace gpukern::cuda
