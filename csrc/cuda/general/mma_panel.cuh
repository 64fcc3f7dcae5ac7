// One operand's way from global memory, through shared memory, into mma.sync's registers.
#pragma once

#include "cuda/general/ptx.cuh"

#include "cuda/general/mma_shapes.h"
#include "simt/product.h"

namespace gpukern::cuda {

// One step of an operand in shared memory: kLines lines of kDepth elements, stored in the same
// order as in global memory, so that every layout is fetched by asynchronous copies.
template <class T, int kLines, int kDepth, bool kIsDepthMajor, Fetch kHow>
struct Panel {
  using Element = T;
  static constexpr Fetch kFetch = kHow;
  static constexpr bool kDepthMajor = kIsDepthMajor, kShifted = kFetch == Fetch::shifted;
  static constexpr int kRows = kDepthMajor ? kLines : kDepth;
  static constexpr int kRowBytes = (kDepthMajor ? kDepth : kLines) * sizeof(T);
  static constexpr int kPitch = kRowBytes + kShifted * padding_of(kDepthMajor, sizeof(T));
  static constexpr int kBytes = kRows * kPitch;
  static_assert(kRowBytes >= 128 || (kRowBytes == 64 && sizeof(T) <= 2));

  // The 16-byte chunks of each row are permuted, so that a column of chunks eight rows high, and a
  // column of pairs four rows high, each cover all the banks. The map is linear over XOR. A shifted
  // row's spare chunk does that job by itself.
  static __device__ __forceinline__ constexpr int swizzled(int row, int byte) {
    const int twist = kRowBytes == 64 ? row >> 1 & 3 : (row & 3) << 1 | (row >> 2 & 1);
    return row * kPitch + (kShifted ? byte : byte ^ twist * 16);
  }
  static __device__ __forceinline__ constexpr int offset_of(int line, int k) {
    return kDepthMajor ? swizzled(line, k * sizeof(T)) : swizzled(k, line * sizeof(T));
  }
  // The offset of the sum of two positions with no bit in common. Only the low bits need the XOR;
  // the rest of a constant `second` becomes an instruction's immediate.
  static __device__ __forceinline__ constexpr int combine(int first, int second) {
    return kShifted ? first + second : (first ^ second % 128) + second / 128 * 128;
  }
};

// The rows of a block's first panel, in global memory.
template <class P>
struct PanelSource {
  const char* start;
  int64_t pitch;

  __device__ __forceinline__ PanelSource(const simt::Operand& x, int64_t offset)
      : start(static_cast<const char*>(x.data) + offset * sizeof(typename P::Element)),
        pitch((P::kDepthMajor ? x.line_stride : x.depth_stride) * sizeof(typename P::Element)) {}

  // It repeats every 16 / sizeof(Element) rows and at every step, so a thread works it out once.
  __device__ __forceinline__ int shift_of(int row) const {
    return P::kShifted ? reinterpret_cast<uintptr_t>(start + row * pitch) % 16 : 0;
  }
};

// One thread's share of the copies that fill a panel, one chunk in each pass. Depth past the
// matrix's is zeroed. Lines past its edge are left as they are, since their sums are never stored.
template <class P, int kThreads>
class PanelCopier {
 public:
  __device__ __forceinline__ PanelCopier(const PanelSource<P>& x, int lines)
      : shift_(x.shift_of(row())),
        lines_(lines),
        source_(x.start + row() * x.pitch + byte() - shift_),
        pass_bytes_(kRowsPerPass * x.pitch) {}

  // Starts on the next step, of which `depth` lies in the matrix. A constant kDepth removes most
  // of the tests.
  __device__ __forceinline__ void fetch(char* panel, int depth) {
    fetch_chunks(panel, depth, 0);
    if (P::kShifted && byte() == 0) fetch_chunks(panel, depth, P::kRowBytes);
    source_ += step_bytes();
  }

  // Asks L2 for a later step. Unlike a load, this cannot see stale data, so it need not wait for
  // the kernel before.
  __device__ __forceinline__ void prefetch(int step, int depth) const {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (row_inside(pass, depth) && bytes_inside(depth, 0) > 0) {
        ptx::prefetch_to_l2(source_ + step * step_bytes() + pass * pass_bytes_);
      }
    }
  }

 private:
  static constexpr int kElementBytes = sizeof(typename P::Element);
  static constexpr int kChunkBytes =
      P::kFetch != Fetch::by_elements ? 16 : std::max(kElementBytes, 4);
  static constexpr int kChunks = P::kRowBytes / kChunkBytes;
  static constexpr int kRowsPerPass = kThreads / kChunks, kPasses = P::kRows / kRowsPerPass;
  static_assert(kPasses * kRowsPerPass == P::kRows);
  static_assert(!P::kShifted || kRowsPerPass * kElementBytes % 16 == 0);

  static __device__ __forceinline__ int row() { return threadIdx.x / kChunks; }
  static __device__ __forceinline__ int byte() { return threadIdx.x % kChunks * kChunkBytes; }

  __device__ __forceinline__ int64_t step_bytes() const {
    return P::kDepthMajor ? P::kRowBytes : kPasses * pass_bytes_;
  }
  __device__ __forceinline__ bool row_inside(int pass, int depth) const {
    if (P::kDepthMajor) return row() + pass * kRowsPerPass < lines_;
    return (pass + 1) * kRowsPerPass <= depth || row() + pass * kRowsPerPass < depth;
  }
  __device__ __forceinline__ int bytes_inside(int depth, int further) const {
    const int row_bytes = (P::kDepthMajor ? depth : lines_) * kElementBytes;
    if (row_bytes == P::kRowBytes && P::kDepthMajor && further == 0) return kChunkBytes;
    return max(0, min(shift_ + row_bytes - byte() - further, kChunkBytes));
  }

  // Those that lie `further` along the rows than this thread's own.
  __device__ __forceinline__ void fetch_chunks(char* panel, int depth, int further) const {
    const int first = P::swizzled(row(), byte() + further), bytes = bytes_inside(depth, further);
    const char* source = source_ + further;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass, source += pass_bytes_) {
      char* const target = panel + P::combine(first, P::swizzled(pass * kRowsPerPass, 0));
      if (row_inside(pass, depth)) {
        ptx::copy_async<kChunkBytes, P::kFetch != Fetch::past_l1>(target, source, bytes);
      } else if (!P::kDepthMajor) {
        simt::store(target, simt::Pack<uint32_t, kChunkBytes / 4>{});
      }
    }
  }

  const int shift_, lines_;
  const char* source_;
  const int64_t pass_bytes_;
};

// Reads a warp's part of a panel, 16 lines and one instruction's depth at a time. That is two
// halves of 8 lines, each of Mma::kB registers: for operand a they alternate, and for b each half
// is one instruction's operand.
template <class P, class Mma, bool kIsA>
class PanelReader {
 public:
  using T = typename P::Element;
  using Fragment = typename Mma::Register[Mma::kA];

  __device__ __forceinline__ PanelReader(const PanelSource<P>& source, int line, int k) {
    const int lane = threadIdx.x % 32;
    if constexpr (P::kShifted) {
      line += lane / 4, k += lane % 4 * (kWidens ? 1 : 2);
      first_ = P::offset_of(line, k) + source.shift_of(P::kDepthMajor ? line : k);
      second_ = P::offset_of(line, k + 1) + source.shift_of(P::kDepthMajor ? line : k + 1);
    } else if constexpr (kByMatrices) {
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
        const auto at = [&](int start) {
          return panel + P::combine(start, P::offset_of(line + line_of(i), k + depth_of(i)));
        };
        if constexpr (kWidens) {
          x[i] = *reinterpret_cast<const T*>(at(first_));
        } else if constexpr (P::kShifted) {
          x[i] = __byte_perm(simt::load<uint16_t>(at(first_)), simt::load<uint16_t>(at(second_)),
                             0x5410);
        } else {
          x[i] = *reinterpret_cast<const typename Mma::Register*>(at(first_));
        }
      }
    }
    if constexpr (std::is_same_v<T, float> && !kWidens) {
#pragma unroll
      for (uint32_t& bits : x) bits = ptx::round_to_tf32(__uint_as_float(bits));
    }
  }

 private:
  static constexpr bool kWidens = !std::is_same_v<Mma, ptx::Mma<T>>;
  // ldmatrix moves 32-bit words of aligned rows, and transposes only 16-bit elements.
  static constexpr bool kByMatrices =
      !P::kShifted && !kWidens && (sizeof(T) == 2 || (sizeof(T) <= 4 && P::kDepthMajor));

  // Where register i starts.
  static __device__ __forceinline__ int line_of(int i) { return 8 * (kIsA ? i % 2 : i / Mma::kB); }
  static __device__ __forceinline__ int depth_of(int i) {
    return Mma::kDepth / Mma::kB * (kIsA ? i / 2 : i % Mma::kB);
  }

  int first_, second_;  // Only a shifted panel needs the second element of a register.
};

}  // namespace gpukern::cuda
