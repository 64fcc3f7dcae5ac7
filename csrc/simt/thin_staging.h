// How thin_matmul.h moves its parts of the arrays into shared memory and out.
#pragma once

#include "simt/product.h"
#include "simt/thin_plan.h"

namespace gpukern::simt {

struct BoxCopier : Box {
  Divisor<> by_run_packs, by_matrix_runs;

  explicit BoxCopier(const Box& box)
      : Box(box), by_run_packs(run_packs), by_matrix_runs(matrix_runs) {}

  // Where the element at `corner` goes, in a buffer that starts on a pack.
  static __device__ __forceinline__ char* corner_in(char* buffer, const void* corner) {
    return buffer + reinterpret_cast<uintptr_t>(corner) % kPackBytes;
  }

  // Calls `move(global, shared, begin, end)` for this thread's packs, whose bytes from `begin` to
  // `end` are the run's. Either bound may lie outside the pack.
  template <class Byte, class Move>
  __device__ __forceinline__ void for_each_pack(Byte* corner, char* buffer, int matrices, int lines,
                                                int length, Move move) const {
    if (joins_lines) length += (lines - 1) * shared_line_bytes;
    if (joins_matrices) length += (matrices - 1) * shared_matrix_bytes;
    char* const shared = corner_in(buffer, corner);
    if (joins_matrices) {
      const int first = int(threadIdx.x) * kPackBytes - int(shared - buffer);
#pragma unroll 1
      for (int at = first; at < length; at += kThinThreads * kPackBytes)
        move(corner + at, shared + at, -at, length - at);
      return;
    }
#pragma unroll 1
    for (int index = threadIdx.x; index < packs; index += kThinThreads) {
      int matrix = index;
      const int pack = by_run_packs.take(matrix), line = by_matrix_runs.take(matrix);
      Byte* const run = corner + matrix * matrix_bytes + line * line_bytes;
      const int at = pack * kPackBytes - int(reinterpret_cast<uintptr_t>(run) % kPackBytes);
      if (matrix >= matrices || line >= lines || at >= length) continue;
      move(run + at, shared + matrix * shared_matrix_bytes + line * shared_line_bytes + at, -at,
           length - at);
    }
  }
};

// A block's lines of one operand.
template <class Vendor, class T>
class ThinOperand {
 public:
  __device__ __forceinline__ ThinOperand(const Operand& x, int64_t offset, const BoxCopier& box,
                                         char* buffer, int lines)
      : x_(x),
        box_(box),
        next_(static_cast<const T*>(x.data) + offset),
        buffer_(buffer),
        lines_(lines) {}

  // Starts to copy the next `depth` terms, and returns where the first will be.
  __device__ __forceinline__ const char* fetch(int matrices, int depth) {
    const auto* corner = reinterpret_cast<const char*>(next_);
    next_ += depth * x_.depth_stride;
    box_.for_each_pack(
        corner, buffer_, matrices, x_.depth_major ? lines_ : depth,
        (x_.depth_major ? depth : lines_) * int(sizeof(T)),
        [](const char* global, char* shared, int, int) { Vendor::copy_to_shared(shared, global); });
    return box_.corner_in(buffer_, corner);
  }

  // In bytes.
  __device__ __forceinline__ int offset_of(int matrix, int line, int k) const {
    return matrix * box_.shared_matrix_bytes + k * depth_bytes() +
           line * (x_.depth_major ? box_.shared_line_bytes : int(sizeof(T)));
  }
  __device__ __forceinline__ int depth_bytes() const {
    return x_.depth_major ? int(sizeof(T)) : box_.shared_line_bytes;
  }

 private:
  const Operand& x_;
  const BoxCopier& box_;
  const T* next_;
  char* const buffer_;
  const int lines_;
};

// The terms of some lines in shared memory.
template <class T, int kLines>
struct ThinLines {
  const char* first[kLines];
  int depth_bytes;

  __device__ __forceinline__ const T& at(int line, int k) const {
    return *reinterpret_cast<const T*>(first[line] + k * depth_bytes);
  }
  __device__ __forceinline__ void advance(int terms) {
#pragma unroll
    for (const char*& line : first) line += terms * depth_bytes;
  }
};

}  // namespace gpukern::simt
