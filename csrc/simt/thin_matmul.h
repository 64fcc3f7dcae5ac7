// For stacks of tiny products and for thin ones, which would leave most of a fixed tile empty, and
// whose short rows are seldom aligned. A block copies its parts of the operands to shared memory
// just as they lie, its threads compute patches of results, and those leave in the same way.
#pragma once

#include "simt/thin_staging.h"

namespace gpukern::simt {

template <class Sum>
struct ThinArgs {
  Product<Sum> product;  // whose batch counts groups of matrices
  BoxCopier a, b, c;
  int all_matrices, step, sharers;
  int64_t residual_stride;
  Divisor<> patches_across, patches_down, matrices;
};

// A patch on the FMA units. A vendor may write another such class for its matrix unit.
template <class T>
struct FmaPatch {
  using Element = T;
  static constexpr PatchShape kShape = kFmaPatch;
  static constexpr int kLines = 4, kCols = 4;  // A thread reads kLines of each operand.

  // A patch's lines are spread over the tile, so that neighbouring threads read neighbours.
  static __device__ __forceinline__ int line_of(int patch, int patches, int i) {
    return patch + i * patches;
  }
  static __device__ __forceinline__ int col_of(int patch, int patches, int j) {
    return line_of(patch, patches, j);
  }

  static __device__ __forceinline__ int first_term() { return 0; }  // of a step, for this thread

  // One step, of which only so many `terms` exist from this thread's first on.
  template <class Sum>
  static __device__ __forceinline__ void multiply(const ThinLines<T, kLines>& a,
                                                  const ThinLines<T, kLines>& b, int /*terms*/,
                                                  Sum (&sums)[kLines * kCols]) {
#pragma unroll
    for (int i = 0; i < kLines * kCols; ++i)
      sums[i] += convert<Sum>(a.at(i / kCols, 0)) * convert<Sum>(b.at(i % kCols, 0));
  }
};

template <class Vendor, class Patch>
class ThinBlock {
  using T = typename Patch::Element;
  using Sum = Accumulator<T>;
  static constexpr int kLines = Patch::kLines, kCols = Patch::kCols, kSums = kLines * kCols;
  static constexpr int kTeam = Patch::kShape.team, kEach = Patch::kShape.per_team;
  static constexpr int kDepth = Patch::kShape.depth;

 public:
  union alignas(kPackBytes) Shared {
    char bytes[kThinBytes];
    Sum shares[kSums][kEach * kThinThreads];
  };

  __device__ __forceinline__ ThinBlock(const ThinArgs<Sum>& args, Shared& shared)
      : args_(args),
        c_(args.product.c),
        shared_(shared),
        block_(args.product.locate(blockIdx.x)),
        matrices_(smaller<int>(args.matrices.value(),
                               args.all_matrices - block_.inner * args.matrices.value())) {}

  __device__ __forceinline__ void multiply() {
    const Product<Sum>& p = args_.product;
    ThinOperand<Vendor, T> a(p.a, block_.a_offset, args_.a, shared_.bytes, block_.rows);
    ThinOperand<Vendor, T> b(p.b, block_.b_offset, args_.b, shared_.bytes + args_.a.bytes,
                             block_.cols);
    Vendor::await_inputs();
    for (int remaining = block_.depth; remaining > 0; remaining -= args_.step) {
      const int depth = smaller(remaining, args_.step);
      const char *const rows = a.fetch(matrices_, depth), *const cols = b.fetch(matrices_, depth);
      Vendor::await_copies();
      __syncthreads();
      for_each_patch(args_.sharers, [&](const Spot& spot, Sum* totals) {
        const int start = spot.share * kDepth, own = start + Patch::first_term();
        ThinLines<T, kLines> x = {{}, a.depth_bytes()}, y = {{}, b.depth_bytes()};
#pragma unroll
        for (int i = 0; i < kLines; ++i) {
          const int col = Patch::line_of(spot.across, args_.patches_across.value(), i);
          x.first[i] = rows + a.offset_of(spot.matrix, row_of(spot, i), own);
          y.first[i] = cols + b.offset_of(spot.matrix, smaller(col, block_.cols - 1), own);
        }
        Sum sums[kSums] = {};  // Starting from zero limits the error of a deep product.
        const int round = args_.sharers * kDepth;
        int left = depth - start;
#pragma unroll 1
        for (; left >= kDepth; left -= round, x.advance(round), y.advance(round))
          Patch::multiply(x, y, kDepth, sums);
        if (kDepth > 1 && left > 0) Patch::multiply(x, y, left - Patch::first_term(), sums);
#pragma unroll
        for (int i = 0; i < kSums; ++i) totals[i] += sums[i];
      });
      __syncthreads();
    }
  }

  // Leaves each patch's totals with its first sharer.
  __device__ __forceinline__ void add_up_shares() {
    const int threads =
        args_.patches_across.value() * args_.patches_down.value() * args_.matrices.value() * kTeam;
    for (int sharers = args_.sharers; sharers > 1; sharers = (sharers + 1) / 2) {
      const int staying = (sharers + 1) / 2;
      for_each_patch(sharers, [&](const Spot& spot, const Sum* totals) {
#pragma unroll
        for (int i = 0; i < kSums; ++i) shared_.shares[i][spot.thread] = totals[i];
      });
      __syncthreads();
      for_each_patch(sharers - staying, [&](const Spot& spot, Sum* totals) {
#pragma unroll
        for (int i = 0; i < kSums; ++i)
          totals[i] += shared_.shares[i][spot.thread + staying * threads];
      });
      __syncthreads();
    }
  }

  __device__ __forceinline__ void finish() {
    if (c_.bias) {
      for_each_result([&](const Spot&, int, int col, Sum& total) {
        total += c_.template bias_at<T>(block_.first_col + col);
      });
    } else {
#pragma unroll
      for (Sum& total : totals_) total += c_.bias_scalar;
    }
    activate(c_.activation, totals_);
    if (sizeof(T) == sizeof(Sum) || c_.wide) return store_as<Sum>();
    store_as<T>();
  }

 private:
  struct Spot {
    int thread, across, down, matrix, share;  // `thread` counts each thread once for each patch
  };

  // The last line stands in for any past the edge, which so repeat its results and need no tests.
  __device__ __forceinline__ int row_of(const Spot& spot, int i) const {
    return smaller(Patch::line_of(spot.down, args_.patches_down.value(), i), block_.rows - 1);
  }

  // Calls `visit(spot, totals)` for those of this thread's patches that the first `sharers` have.
  template <class Visit>
  __device__ __forceinline__ void for_each_patch(int sharers, Visit visit) {
#pragma unroll
    for (int each = 0; each < kEach; ++each) {
      const int thread = each * kThinThreads + int(threadIdx.x);
      int share = thread / kTeam;
      const int across = args_.patches_across.take(share), down = args_.patches_down.take(share);
      const int matrix = args_.matrices.take(share);
      if (share < sharers && matrix < matrices_)
        visit(Spot{thread, across, down, matrix, share}, totals_ + each * kSums);
    }
  }

  // Calls `visit(spot, row, col, total)`.
  template <class Visit>
  __device__ __forceinline__ void for_each_result(Visit visit) {
    for_each_patch(1, [&](const Spot& spot, Sum* totals) {
#pragma unroll
      for (int i = 0; i < kSums; ++i) {
        const int col = Patch::col_of(spot.across, args_.patches_across.value(), i % kCols);
        visit(spot, row_of(spot, i / kCols), smaller(col, block_.cols - 1), totals[i]);
      }
    });
  }

  template <class Out>
  __device__ __forceinline__ void store_as() {
#pragma unroll
    for (Sum& total : totals_) total *= c_.scale;
    if (c_.residual.data) {
      const Out* const residual =
          static_cast<const Out*>(c_.residual.data) + block_.corner.in_residual;
      for_each_result([&](const Spot& spot, int row, int col, Sum& total) {
        total += convert<Sum>(
            residual[spot.matrix * args_.residual_stride + row * c_.residual.row_stride + col]);
      });
    }
    const BoxCopier& box = args_.c;
    auto* const corner = reinterpret_cast<char*>(static_cast<Out*>(c_.data) + block_.corner.in_c);
    char* const staged = box.corner_in(shared_.bytes, corner);
    for_each_result([&](const Spot& spot, int row, int col, Sum total) {
      auto* const line = reinterpret_cast<Out*>(staged + spot.matrix * box.shared_matrix_bytes +
                                                row * box.shared_line_bytes);
      line[col] = convert<Out>(total);
    });
    __syncthreads();
    box.for_each_pack(corner, shared_.bytes, matrices_, block_.rows, block_.cols * int(sizeof(Out)),
                      [](char* global, const char* shared, int begin, int end) {
                        const auto pack = load<Pack<Out>>(shared);
                        if (begin <= 0 && end >= kPackBytes) return store(global, pack);
#pragma unroll
                        for (int i = 0; i < pack.size; ++i) {
                          const int at = i * int(sizeof(Out));
                          if (at >= begin && at < end)
                            reinterpret_cast<Out*>(global)[i] = pack.at[i];
                        }
                      });
  }

  const ThinArgs<Sum>& args_;
  const Output<Sum>& c_;
  Shared& shared_;
  const Block block_;
  const int matrices_;
  Sum totals_[kEach * kSums] = {};
};

template <class Vendor, class Patch, class Sum = Accumulator<typename Patch::Element>>
__global__ void __launch_bounds__(kThinThreads,
                                  Vendor::blocks_to_fit(thin_blocks(Patch::kShape,
                                                                    sizeof(Sum) == 8)))
    thin_matmul(GPUKERN_IN_PLACE const ThinArgs<Sum> parameter) {
  __shared__ typename ThinBlock<Vendor, Patch>::Shared shared;
  ThinBlock<Vendor, Patch> block(in_place(parameter), shared);
  block.multiply();
  block.add_up_shares();
  block.finish();
}

template <class Patch, class Vendor>
void launch_thin_matmul_with(Vendor& vendor, const MatmulProblem& p, const ThinPlan& plan,
                             Split split, Address workspace) {
  using T = typename Patch::Element;
  using Sum = Accumulator<T>;
  MatmulProblem groups = p;
  if (plan.along_outer) std::swap(groups.outer, groups.inner);
  const auto matrices = static_cast<int>(groups.inner);
  groups.inner = ceil_div(matrices, plan.matrices);
  for (Matrix* x : {&groups.a, &groups.b, &groups.c, &groups.epilogue.residual}) {
    if (plan.along_outer) std::swap(x->outer_stride, x->inner_stride);
    x->inner_stride *= plan.matrices;
  }
  const auto launch = [&](const Product<Sum>& product, int64_t blocks) {
    const int size = product.c.wide ? sizeof(Sum) : sizeof(T);
    const Box c = plan.result_box(size, product.c.row_stride * size, plan.stride_of(p.c));
    const ThinArgs<Sum> args = {product,
                                BoxCopier(plan.operand_box(p.a, false)),
                                BoxCopier(plan.operand_box(p.b, true)),
                                BoxCopier(c),
                                matrices,
                                plan.tile.k,
                                plan.sharers,
                                plan.stride_of(p.epilogue.residual) / size,
                                Divisor<>(ceil_div(plan.tile.n, plan.patch.side)),
                                Divisor<>(ceil_div(plan.tile.m, plan.patch.side)),
                                Divisor<>(plan.matrices)};
    vendor.launch(thin_matmul<Vendor, Patch>, blocks, kThinThreads, args);
  };
  launch_product<T>(vendor, groups, plan.tile, split, workspace, launch);
}

template <class Vendor>
void launch_thin_matmul(Vendor& vendor, const MatmulProblem& p, const ThinPlan& plan, Split split,
                        Address workspace) {
  with_type<Vendor>(p.dtype, [&](auto tag) {
    launch_thin_matmul_with<FmaPatch<typename decltype(tag)::type>>(vendor, p, plan, split,
                                                                    workspace);
  });
}

}  // namespace gpukern::simt
