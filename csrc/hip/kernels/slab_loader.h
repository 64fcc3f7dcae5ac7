// How an operand gets from global memory to LDS.
#pragma once

#include "hip/kernels/slab.h"
#include "simt/product.h"

namespace gpukern::hip {

// Carries one step of an operand, two chunks a thread. Where lines are contiguous, the two are from
// two lines. Otherwise they are a run of lines at two neighbouring depths, and are turned on the
// way; 8-bit operands never come like that.
//
// Lines past the edge repeat the last, or hold whatever pads it: they reach only sums that are
// never stored. A load is aligned and starts on an element, so it stays on that element's page.
template <int kBytes, int kLines, int kSlabs, int kThreads, bool kLoadsToLds = false>
class SlabLoader {
 public:
  static constexpr int kThreadsPerSlab = kLines * kSlabChunks / 2, kRun = kChunkBytes / kBytes;
  static_assert(kThreadsPerSlab % 64 == 0 && kSlabs * kThreadsPerSlab <= kThreads);

  struct Position {
    int line, depth;
  };

  // Where chunk i of a thread starts in its slab. Neighbouring threads read neighbouring memory.
  static constexpr Position position_of(bool depth_major, int thread, int i) {
    constexpr int kRuns = kLines < 8 * kRun ? kLines / kRun : 8;  // one 128-byte cache line at most
    constexpr int kPairs = kSlabDepth / 2;
    const int chunk = Slab<kLines>::shuffled(thread + i * kThreadsPerSlab);
    if (depth_major) return {chunk / kSlabChunks, chunk % kSlabChunks * kRun};
    return {(thread / (kRuns * kPairs) * kRuns + thread % kRuns) * kRun,
            thread / kRuns % kPairs * 2 + i};
  }

  template <class Product>
  __device__ __forceinline__ SlabLoader(const Product& p, const simt::Block& block, bool is_a)
      : step_bytes_((is_a ? p.a : p.b).depth_stride * kBytes),
        depth_major_(kBytes == 1 || (is_a ? p.a : p.b).depth_major) {
    const simt::Operand& x = is_a ? p.a : p.b;
    const int lines = is_a ? block.rows : block.cols;
    const int last_line = depth_major_ ? lines - 1 : (lines - 1) / kRun * kRun;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int64_t line = simt::smaller(position(i).line, last_line) * x.line_stride;
      sources_[i] = static_cast<const char*>(x.data) +
                    ((is_a ? block.a_offset : block.b_offset) + line) * kBytes +
                    depth_in_step(i) * step_bytes_;
    }
  }

  // Starts to load the next whole step, from the first on, which is bound for `slabs`.
  __device__ __forceinline__ void fetch([[maybe_unused]] Slab<kLines> (&slabs)[kSlabs]) {
    if (idle()) return;
    in_registers_ = !kLoadsToLds || !depth_major_;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (in_registers_) chunks_[i] = *reinterpret_cast<const Chunk*>(sources_[i]);
#ifdef __gfx950__
      // A wave's chunks land side by side, from its first lane's slot on.
      Chunk* const slots =
          slabs[slab_index()].chunks + thread_in_slab() / 64 * 64 + i * kThreadsPerSlab;
      if (!in_registers_)
        __builtin_amdgcn_global_load_lds(const_cast<char*>(sources_[i]), slots, 16, 0, 0);
#endif
      sources_[i] += kStepDepth * step_bytes_;
    }
  }

  // Loads the step that lies `ahead` of the next and has only `depth`. A chunk that is past the end
  // comes from the step's first depth instead, and all that is past the end becomes zeros.
  __device__ __forceinline__ void fetch_ragged(int ahead, int depth) {
    if (idle()) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int left = depth - depth_in_step(i), back = left > 0 ? 0 : depth_in_step(i);
      chunks_[i] =
          *reinterpret_cast<const Chunk*>(sources_[i] + (ahead * kStepDepth - back) * step_bytes_);
      const int kept = depth_major_ || left <= 0 ? left * kBytes : kChunkBytes;
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        const int bytes = kept - 4 * word;
        chunks_[i][word] &= bytes >= 4 ? ~0u : bytes > 0 ? (1u << 8 * bytes) - 1 : 0;
      }
    }
  }

  __device__ __forceinline__ void deliver(Slab<kLines> (&slabs)[kSlabs]) const {
    if (idle()) return;
#ifdef __gfx950__
    constexpr int kNoLoadsLeft = 0xf70;  // and any number of other accesses
    if (!in_registers_) return __builtin_amdgcn_s_waitcnt(kNoLoadsLeft);
#endif
    Slab<kLines>& slab = slabs[slab_index()];
    if (depth_major_) {
#pragma unroll
      for (int i = 0; i < 2; ++i) slab.chunks[thread_in_slab() + i * kThreadsPerSlab] = chunks_[i];
      return;
    }
    const Position at = position_of(false, thread_in_slab(), 0);
#pragma unroll
    for (int line = 0; line < kRun; ++line) {
      uint32_t* const pair =
          slab.words[slab.slot_of(at.line + line, at.depth / kRun)] + at.depth % kRun * kBytes / 4;
      if constexpr (kBytes == 2) {
        *pair = __builtin_amdgcn_perm(chunks_[1][line / 2], chunks_[0][line / 2],
                                      line % 2 == 0 ? kLowHalves : kHighHalves);
      } else if constexpr (kBytes > 2) {
        constexpr int kWords = kBytes / 4;
#pragma unroll
        for (int word = 0; word < 2 * kWords; ++word)
          pair[word] = chunks_[word / kWords][line * kWords + word % kWords];
      }
    }
  }

 private:
  static constexpr int kSlabDepth = kSlabBytes / kBytes, kStepDepth = kSlabs * kSlabDepth;
  // Byte selectors that join the low halves of two words, and the high halves.
  static constexpr uint32_t kLowHalves = 0x05040100, kHighHalves = 0x07060302;

  // Whole waves sit out where the operand is narrow.
  static __device__ __forceinline__ bool idle() {
    constexpr int kBusy = kSlabs * kThreadsPerSlab;
    return kBusy < kThreads && threadIdx.x >= kBusy;
  }
  static __device__ __forceinline__ int slab_index() {
    return threadIdx.x / kThreadsPerSlab % kSlabs;
  }
  static __device__ __forceinline__ int thread_in_slab() { return threadIdx.x % kThreadsPerSlab; }

  __device__ __forceinline__ Position position(int i) const {
    return position_of(depth_major_, thread_in_slab(), i);
  }
  __device__ __forceinline__ int depth_in_step(int i) const {
    return slab_index() * kSlabDepth + position(i).depth;
  }

  const char* sources_[2];
  Chunk chunks_[2] = {};
  const int64_t step_bytes_;  // from one depth to the next
  const bool depth_major_;
  bool in_registers_ = true;
};

}  // namespace gpukern::hip
