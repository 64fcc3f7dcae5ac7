// The pass that prepares both operands for TMA, in one launch.
#include <type_traits>

#include "cuda/hopper/passes.h"
#include "cuda/hopper/terms.cuh"

namespace gpukern::cuda::hopper {
namespace {

constexpr int kThreads = 256;

struct Rewrites {
  Rewrite operands[2];
  unsigned blocks_of_a;  // the rest take b
  bool* needs_repair;
};

template <class Value>
struct alignas(16) Octet {
  Value values[8];
};

// Lines and matrices hold whole steps, so k can be counted straight through the batch.
__device__ void store_terms(const Rewrite& x, int64_t line, int position, const float* values) {
  const int64_t length = 8 * x.octets_per_line.value();
  const auto spread = [](int64_t k) { return k / kPanel * kPanel * kTerms + k % kPanel; };
  const int64_t offset =
      x.k_major ? spread(line * length + position) : spread(line) * length + position;
  uint4* target = reinterpret_cast<uint4*>(static_cast<uint16_t*>(x.target) + offset);
  const int64_t stride = x.k_major ? kPanel / 8 : kPanel * length / 8;
  const Terms t[] = {split(values[0], values[1], kLift), split(values[2], values[3], kLift),
                     split(values[4], values[5], kLift), split(values[6], values[7], kLift)};
  target[0] = {t[0].high, t[1].high, t[2].high, t[3].high};
  target[stride] = {t[0].middle, t[1].middle, t[2].middle, t[3].middle};
  target[2 * stride] = {t[0].low, t[1].low, t[2].low, t[3].low};
}

template <class Source>
__global__ void __launch_bounds__(kThreads) rewrite(const __grid_constant__ Rewrites args) {
  const bool is_b = blockIdx.x >= args.blocks_of_a;
  const Rewrite& x = args.operands[is_b];
  const int octet_index = (blockIdx.x - is_b * args.blocks_of_a) * kThreads + threadIdx.x;
  const bool inside = octet_index < x.octets;
  int index = octet_index;
  const int position = 8 * x.octets_per_line.take(index);
  const int64_t target_line = index;
  const int line = x.padded_lines.take(index);
  const int inner = x.inner.take(index);
  const int count = inside && line < x.lines ? x.length - position : 0;
  const Source* source = reinterpret_cast<const Source*>(x.source.address.offset) +
                         index * x.source.outer_stride + inner * x.source.inner_stride +
                         line * x.source.leading + position;
  if (sizeof(Source) == 2 && count > 0 && threadIdx.x % 2 == 0) prefetch_to_l2(source);
  wait_for_previous_grid();
  let_next_grid_start();
  if (args.needs_repair && blockIdx.x == 0 && threadIdx.x == 0) *args.needs_repair = false;
  if (!inside) return;

  Octet<Source> octet;
  if (x.aligned && count >= 8) {
    octet = *reinterpret_cast<const Octet<Source>*>(source);
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i) octet.values[i] = i < count ? source[i] : Source{};
  }
  if constexpr (std::is_same_v<Source, float>) {
    if (x.splits) return store_terms(x, target_line, position, octet.values);
  }
  static_cast<Octet<Source>*>(x.target)[octet_index] = octet;
}

}  // namespace

cudaError_t launch_rewrite(Math math, const Rewrite& a, const Rewrite& b, bool* needs_repair,
                           cudaStream_t stream) {
  const Rewrites args{{a, b}, unsigned(ceil_div(a.octets, kThreads)), needs_repair};
  const auto kernel = math == Math::terms ? rewrite<float> : rewrite<uint16_t>;
  const unsigned blocks = args.blocks_of_a + unsigned(ceil_div(b.octets, kThreads));
  return launch_overlapped(reinterpret_cast<const void*>(kernel), {blocks, kThreads}, &args,
                           stream);
}

}  // namespace gpukern::cuda::hopper
