// One operand's way from global memory, through shared memory, into mma.sync's registers.
#pragma once

#include "cuda/general/ptx.cuh"

#include "cuda/general/mma_shapes.h"
#include "simt/product.h"

namespace gpukern::cuda {

// One step of an operand in shared memory: kLines lines of kDepth elements, stored in the same
// order as in global memory, so that every layout is fetched by 16-byte asynchronous copies.
template <class T, int kLines, int kDepth, bool kIsDepthMajor>
struct Panel {
  using Element = T;
  static constexpr bool kDepthMajor = kIsDepthMajor;
  static constexpr int kRows = kDepthMajor ? kLines : kDepth;
  static constexpr int kRowBytes = (kDepthMajor ? kDepth : kLines) * sizeof(T);
  static constexpr int kBytes = kRows * kRowBytes;
  static_assert(kRowBytes >= 128 || (kRowBytes == 64 && sizeof(T) <= 2));

  // The 16-byte chunks of each row are permuted, so that a column of chunks eight rows high, and a
  // column of pairs four rows high, each cover all the banks. The map is linear over XOR.
  static __device__ __forceinline__ constexpr int swizzled(int row, int byte) {
    const int twist = kRowBytes == 64 ? row >> 1 & 3 : (row & 3) << 1 | (row >> 2 & 1);
    return row * kRowBytes + (byte ^ twist * 16);
  }
  static __device__ __forceinline__ constexpr int offset_of(int line, int k) {
    return kDepthMajor ? swizzled(line, k * sizeof(T)) : swizzled(k, line * sizeof(T));
  }
  // The offset of the sum of two positions with no bit in common. Only the low bits need the XOR;
  // the rest of a constant `second` becomes an instruction's immediate.
  static __device__ __forceinline__ constexpr int combine(int first, int second) {
    return (first ^ second % 128) + second / 128 * 128;
  }
};

// One thread's share of the copies that fill a panel, one 16-byte chunk in each pass. Depth past
// the matrix's is zeroed. Lines past its edge are left as they are, since their sums are never
// stored.
template <class P, int kThreads, Fetch kFetch>
class PanelCopier {
 public:
  __device__ __forceinline__ PanelCopier(const simt::Operand& x, int64_t offset, int lines)
      : lines_(lines) {
    const int64_t pitch = (P::kDepthMajor ? x.line_stride : x.depth_stride) * kElementBytes;
    source_ = static_cast<const char*>(x.data) + offset * kElementBytes + row() * pitch + byte();
    pass_bytes_ = kRowsPerPass * pitch;
  }

  // Starts on the next step, of which `depth` lies in the matrix. A constant kDepth removes most
  // of the tests.
  __device__ __forceinline__ void fetch(char* panel, int depth) {
    const int first = P::swizzled(row(), byte()), bytes = bytes_inside(depth);
    Chunk chunks[kPasses];
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if constexpr (kFetch == Fetch::by_elements)
        chunks[pass] = gather(pass, row_inside(pass, depth) ? bytes : 0);
    }
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      char* target = panel + P::combine(first, P::swizzled(pass * kRowsPerPass, 0));
      if constexpr (kFetch == Fetch::by_elements) {
        simt::store(target, chunks[pass]);
      } else if (row_inside(pass, depth)) {
        ptx::copy_async<kFetch == Fetch::through_l1>(ptx::shared_address(target),
                                                     source_ + pass * pass_bytes_, bytes);
      } else if (!P::kDepthMajor) {
        simt::store(target, Chunk{});
      }
    }
    source_ += step_bytes();
  }

  // Asks L2 for a later step. Unlike a load, this cannot see stale data, so it need not wait for
  // the kernel before.
  __device__ __forceinline__ void prefetch(int step, int depth) const {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (row_inside(pass, depth) && bytes_inside(depth) > 0) {
        ptx::prefetch_to_l2(source_ + step * step_bytes() + pass * pass_bytes_);
      }
    }
  }

 private:
  using Chunk = simt::Pack<uint32_t>;
  static constexpr int kElementBytes = sizeof(typename P::Element), kChunks = P::kRowBytes / 16;
  static constexpr int kRowsPerPass = kThreads / kChunks, kPasses = P::kRows / kRowsPerPass;
  static_assert(kPasses * kThreads * 16 == P::kBytes);

  static __device__ __forceinline__ int row() { return threadIdx.x / kChunks; }
  static __device__ __forceinline__ int byte() { return threadIdx.x % kChunks * 16; }

  __device__ __forceinline__ int64_t step_bytes() const {
    return P::kDepthMajor ? P::kRowBytes : kPasses * pass_bytes_;
  }
  __device__ __forceinline__ bool row_inside(int pass, int depth) const {
    if (P::kDepthMajor) return row() + pass * kRowsPerPass < lines_;
    return (pass + 1) * kRowsPerPass <= depth || row() + pass * kRowsPerPass < depth;
  }
  __device__ __forceinline__ int bytes_inside(int depth) const {
    const int row_bytes = (P::kDepthMajor ? depth : lines_) * kElementBytes;
    return row_bytes == P::kRowBytes && P::kDepthMajor ? 16 : max(0, min(row_bytes - byte(), 16));
  }

  __device__ __forceinline__ Chunk gather(int pass, int bytes) const {
    using Bits = std::conditional_t<kElementBytes == 8, uint64_t, uint16_t>;
    const auto* source = reinterpret_cast<const Bits*>(source_ + pass * pass_bytes_);
    const auto element = [&](int i) { return i * kElementBytes < bytes ? source[i] : Bits{}; };
    if constexpr (kElementBytes == 8) {
      return simt::bits_as<Chunk>(simt::Pack<Bits>{{element(0), element(1)}});
    } else {
      Chunk chunk;
#pragma unroll
      for (int i = 0; i < Chunk::size; ++i)
        chunk.at[i] = __byte_perm(element(2 * i), element(2 * i + 1), 0x5410);
      return chunk;
    }
  }

  const char* source_;
  int64_t pass_bytes_;
  int lines_;
};

// Reads a warp's part of a panel, 16 lines and one instruction's depth at a time. That is two
// halves of 8 lines, each of Mma::kB registers: for operand a they alternate, and for b each half
// is one instruction's operand.
template <class P, bool kIsA>
class PanelReader {
 public:
  using T = typename P::Element;
  using Mma = ptx::Mma<T>;
  using Fragment = typename Mma::Register[Mma::kA];

  __device__ __forceinline__ PanelReader(int line, int k) {
    const int lane = threadIdx.x % 32;
    if constexpr (kByMatrices) {
      (P::kDepthMajor ? line : k) += lane % 8;
      first_ = P::offset_of(line + line_of(lane / 8), k + depth_of(lane / 8));
    } else {
      first_ = P::offset_of(line + lane / 4, k + lane % 4);
    }
  }

  __device__ __forceinline__ void read(Fragment& x, const char* panel, int line, int k) const {
    if constexpr (kByMatrices) {
      const uint32_t address = ptx::shared_address(panel);
      ptx::load_matrices<!P::kDepthMajor>(x, address + P::combine(first_, P::offset_of(line, k)));
    } else {
#pragma unroll
      for (int i = 0; i < Mma::kA; ++i) {
        const int offset = P::combine(first_, P::offset_of(line + line_of(i), k + depth_of(i)));
        x[i] = *reinterpret_cast<const typename Mma::Register*>(panel + offset);
      }
    }
    if constexpr (std::is_same_v<T, float>) {
#pragma unroll
      for (uint32_t& bits : x) bits = ptx::round_to_tf32(__uint_as_float(bits));
    }
  }

 private:
  // ldmatrix moves 32-bit words, and transposes only 16-bit elements.
  static constexpr bool kByMatrices = sizeof(T) == 2 || (sizeof(T) <= 4 && P::kDepthMajor);

  // Where register i starts.
  static __device__ __forceinline__ int line_of(int i) { return 8 * (kIsA ? i % 2 : i / Mma::kB); }
  static __device__ __forceinline__ int depth_of(int i) {
    return Mma::kDepth / Mma::kB * (kIsA ? i / 2 : i % Mma::kB);
  }

  int first_;
};

}  // namespace gpukern::cuda
