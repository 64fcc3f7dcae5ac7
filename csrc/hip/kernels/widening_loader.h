// A SlabLoader for a narrow operand, whose values become 16-bit floats on their way to LDS.
#pragma once

#include "hip/kernels/slab.h"
#include "simt/narrow_product.h"
#include "simt/stored_types.h"

namespace gpukern::hip {

// Each of 256 threads carries half of a line's step. Scales that change along k are applied here.
template <class T>
class WideningLoader {
 public:
  static constexpr int kLines = 128;

  __device__ __forceinline__ WideningLoader(const simt::NarrowProduct& p, const simt::Block& block,
                                            bool is_a)
      : scales_(is_a ? p.a_scales : p.b_scales),
        dtype_(is_a ? p.a_type : p.b_type),
        first_k_(block.first_k) {
    const int line = simt::smaller<int>(threadIdx.x / 2, (is_a ? block.rows : block.cols) - 1);
    const char* const corner =
        is_a ? static_cast<const char*>(p.a.data) + block.a_offset : p.b_bytes(block);
    line_ = corner + line * (is_a ? p.a : p.b).line_stride;
    line_scales_ = scales_.of_line(block.outer, block.inner,
                                   (is_a ? block.first_row : block.first_col) + line);
  }

  __device__ __forceinline__ void fetch(Slab<kLines> (&)[1]) {
    load(next_ + own_depth());
    next_ += kStepDepth, kept_ = kWidenedRun;
  }

  __device__ __forceinline__ void fetch_ragged(int ahead, int depth) {
    kept_ = depth - own_depth();
    load(ahead * kStepDepth + (kept_ > 0 ? own_depth() : 0));
  }

  __device__ __forceinline__ void deliver(Slab<kLines> (&slabs)[1]) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      constexpr int kCount = kWidenedRun / 2;
      uint32_t bits[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        bits[i] =
            dtype_ == DType::i4 ? words_[half] >> 4 * i : words_[2 * half + i / 4] >> 8 * (i % 4);
      }
      float values[kCount];
      simt::widen<Vendor>(dtype_, bits, values);
      simt::Pack<T, kCount> pack;
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        pack.at[i] = T(half * kCount + i < kept_ ? values[i] * scale_ : 0);
      slabs[0].chunks[slabs[0].slot_of(threadIdx.x / 2, threadIdx.x % 2 * 2 + half)] =
          simt::bits_as<Chunk>(pack);
    }
  }

 private:
  static constexpr int kStepDepth = 2 * kWidenedRun;

  static __device__ __forceinline__ int own_depth() { return threadIdx.x % 2 * kWidenedRun; }

  __device__ __forceinline__ void load(int k) {
    if (dtype_ == DType::i4) {
      const auto pair = simt::load<simt::Pack<uint32_t, 2>>(line_ + k / 2);
      words_[0] = pair.at[0], words_[1] = pair.at[1];
    } else {
      words_ = *reinterpret_cast<const Chunk*>(line_ + k);
    }
    if (scales_.varies) scale_ = line_scales_[scales_.offset_of(first_k_ + k)];
  }

  const simt::ScaleTable& scales_;
  const DType dtype_;
  const int first_k_;
  const char* line_;
  const float* line_scales_;
  Chunk words_ = {};
  float scale_ = 1;
  int next_ = 0, kept_ = 0;
};

}  // namespace gpukern::hip
