// The strided converting copy. It also repacks unaligned operands, so its speed is a product's.
#pragma once

#include <cstdlib>
#include <utility>

#include "core/contract/copy.h"
#include "simt/vendor.h"

namespace gpukern::simt {

struct CopyArgs {
  CopyProblem problem;
  const void* source;
  void* target;
  int64_t pieces;                // packs or tiles, in all
  Divisor<uint64_t> extents[3];  // of dimensions 1 to 3, in pieces
};

// The element offsets of the matrix that the first two dimensions select.
struct CopyPlane {
  int64_t source, target;

  __device__ __forceinline__ CopyPlane(const CopyArgs& args, uint64_t plane) {
    const CopyProblem& p = args.problem;
    const auto inner = static_cast<int64_t>(args.extents[0].take(plane));
    const auto outer = static_cast<int64_t>(plane);
    source = outer * p.source_strides[0] + inner * p.source_strides[1];
    target = outer * p.target_strides[0] + inner * p.target_strides[1];
  }
};

// The 16 bytes at any address, cut from the two aligned packs that hold them.
__device__ __forceinline__ Pack<uint32_t> load_shifted(const void* source, int shift_bytes) {
  const char* aligned = static_cast<const char*>(source) - shift_bytes;
  const auto low = load<Pack<uint32_t>>(aligned), high = load<Pack<uint32_t>>(aligned + kPackBytes);
  uint32_t words[8] = {low.at[0],  low.at[1],  low.at[2],  low.at[3],
                       high.at[0], high.at[1], high.at[2], high.at[3]};
  // Registers cannot be indexed at run time, so shift by one bit of the distance at a time.
  const auto pick = [](bool first, uint32_t x, uint32_t y) { return first ? x : y; };
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = pick(shift_bytes & 8, words[i + 2], words[i]);
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = pick(shift_bytes & 4, words[i + 1], words[i]);
  Pack<uint32_t> pack;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    pack.at[i] =
        static_cast<uint32_t>((uint64_t{words[i + 1]} << 32 | words[i]) >> (shift_bytes & 3) * 8);
  }
  return pack;
}

template <class T>
__device__ __forceinline__ int bytes_past_alignment(const T* pointer) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(pointer) % kPackBytes);
}

// Each thread fills one aligned pack of one row of the target.
template <class Vendor, class Source, class Target>
__global__ void __launch_bounds__(kThreads) copy_rows(const CopyArgs args) {
  constexpr int kSize = Pack<Target>::size;
  const CopyProblem& p = args.problem;
  Vendor::await_inputs();
  if (thread_in_grid() >= args.pieces) return;

  auto index = static_cast<uint64_t>(thread_in_grid());
  const auto pack_in_row = static_cast<int64_t>(args.extents[2].take(index));
  const auto row = static_cast<int64_t>(args.extents[1].take(index));
  const CopyPlane plane(args, index);
  const int64_t length = p.shape[3];
  const int64_t source_step = p.source_strides[3], target_step = p.target_strides[3];
  auto* source = static_cast<const Source*>(args.source) + plane.source + row * p.source_strides[2];
  auto* target = static_cast<Target*>(args.target) + plane.target + row * p.target_strides[2];
  const int lead = target_step == 1 ? bytes_past_alignment(target) / int{sizeof(Target)} : 0;
  const int64_t first = pack_in_row * kSize - lead;
  const bool whole = target_step == 1 && first >= 0 && first + kSize <= length;

  if constexpr (std::is_same_v<Source, Target>) {
    if (whole && source_step == 1) {
      const int shift_bytes = bytes_past_alignment(source + first);
      if (shift_bytes == 0) return store(target + first, load<Pack<Target>>(source + first));
      const int64_t aligned = first - shift_bytes / int{sizeof(Source)};
      if (aligned >= 0 && aligned + 2 * kSize <= length) {
        return store(target + first, load_shifted(source + first, shift_bytes));
      }
    }
  }

  const auto in_row = [&](int i) { return first + i >= 0 && first + i < length; };
  Pack<Target> pack = {};
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    if (in_row(i)) pack.at[i] = convert<Target>(source[(first + i) * source_step]);
  }
  if (whole) return store(target + first, pack);
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    if (in_row(i)) target[(first + i) * target_step] = pack.at[i];
  }
}

inline constexpr int kTransposeTile = 64;

// For a source that is contiguous down its columns: each block turns one tile in shared memory, so
// that neighbouring threads touch neighbouring elements on both sides.
template <class Vendor, class Source, class Target>
__global__ void __launch_bounds__(kThreads) copy_transposed(const CopyArgs args) {
  constexpr int kTile = kTransposeTile, kLinesAtOnce = kThreads / kTile;
  constexpr int kPadding =
      sizeof(Target) < 4 ? 4 / sizeof(Target) : 1;  // moves each line on by one bank
  __shared__ Target tile[kTile][kTile + kPadding];
  const CopyProblem& p = args.problem;

  uint64_t index = blockIdx.x;
  const auto left = static_cast<int64_t>(args.extents[2].take(index)) * kTile;
  const auto top = static_cast<int64_t>(args.extents[1].take(index)) * kTile;
  const CopyPlane plane(args, index);
  const auto rows = static_cast<int>(smaller<int64_t>(kTile, p.shape[2] - top));
  const auto cols = static_cast<int>(smaller<int64_t>(kTile, p.shape[3] - left));
  if (p.below_diagonal && left > top) return;
  const int lane = threadIdx.x % kTile, first_line = threadIdx.x / kTile;
  const int64_t source_at =
      plane.source + (top + lane) * p.source_strides[2] + (left + first_line) * p.source_strides[3];
  const int64_t target_at =
      plane.target + (top + first_line) * p.target_strides[2] + (left + lane) * p.target_strides[3];

  Vendor::await_inputs();
  Source values[kTile / kLinesAtOnce] = {};
#pragma unroll
  for (int line = 0; line < kTile; line += kLinesAtOnce) {
    if (lane < rows && first_line + line < cols) {
      values[line / kLinesAtOnce] =
          static_cast<const Source*>(args.source)[source_at + line * p.source_strides[3]];
    }
  }
#pragma unroll
  for (int line = 0; line < kTile; line += kLinesAtOnce) {
    tile[first_line + line][lane] = convert<Target>(values[line / kLinesAtOnce]);
  }
  __syncthreads();
#pragma unroll
  for (int line = 0; line < kTile; line += kLinesAtOnce) {
    const bool kept = p.below_diagonal && left + lane >= top + first_line + line;
    if (lane < cols && first_line + line < rows && !kept) {
      static_cast<Target*>(args.target)[target_at + line * p.target_strides[2]] =
          tile[lane][first_line + line];
    }
  }
}

inline constexpr int kByteTile = 128;

// The same for bytes whose rows and columns are whole, aligned words. A thread turns 4 x 4 at a
// time.
template <class Vendor>
__global__ void __launch_bounds__(kThreads) transpose_bytes(const CopyArgs args) {
  constexpr int kWords = kByteTile / 4, kTeams = kThreads / kWords;
  __shared__ uint32_t tile[4][kWords][kWords + 1];
  const CopyProblem& p = args.problem;
  uint64_t index = blockIdx.x;
  const auto left = static_cast<int64_t>(args.extents[2].take(index)) * kByteTile;
  const auto top = static_cast<int64_t>(args.extents[1].take(index)) * kByteTile;
  const CopyPlane plane(args, index);
  const int lane = threadIdx.x % kWords, team = threadIdx.x / kWords;
  const char* const source = static_cast<const char*>(args.source) + plane.source + top + 4 * lane;
  char* const target = static_cast<char*>(args.target) + plane.target + left + 4 * lane;
  Vendor::await_inputs();

  uint32_t words[kWords / kTeams][4] = {};
#pragma unroll
  for (int i = 0; i < 4 * kWords / kTeams; ++i) {
    const int64_t col = left + 4 * (team + i / 4 * kTeams) + i % 4;
    if (top + 4 * lane < p.shape[2] && col < p.shape[3])
      words[i / 4][i % 4] = load<uint32_t>(source + col * p.source_strides[3]);
  }
#pragma unroll
  for (int i = 0; i < 4 * kWords / kTeams; ++i) {
    uint32_t turned = 0;
#pragma unroll
    for (int col = 0; col < 4; ++col) turned |= (words[i / 4][col] >> i % 4 * 8 & 0xff) << col * 8;
    tile[i % 4][lane][team + i / 4 * kTeams] = turned;
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kByteTile; step += kTeams) {
    const int row = team + step;
    if (top + row < p.shape[2] && left + 4 * lane < p.shape[3])
      store(target + (top + row) * p.target_strides[2], tile[row % 4][row / 4][lane]);
  }
}

inline bool turns_whole_words(const CopyProblem& p) {
  int64_t sizes = int64_t(p.source.offset | p.target.offset) | p.shape[2] | p.shape[3];
  for (int d : {0, 1}) sizes |= p.source_strides[d] | p.target_strides[d];
  return p.source_strides[2] == 1 && p.target_strides[3] == 1 &&
         (sizes | p.source_strides[3] | p.target_strides[2]) % 4 == 0;
}

// Moves the dimension that a tile should pair with the last into third place, if there is one.
inline bool arrange_transpose(CopyProblem& p) {
  constexpr int kShortestSide = 16;
  if (std::abs(p.source_strides[3]) <= 1 || p.shape[3] < kShortestSide) return false;
  for (int d = 2; d >= 0; --d) {
    if (std::abs(p.source_strides[d]) != 1 || p.shape[d] < kShortestSide) continue;
    std::swap(p.shape[d], p.shape[2]);
    std::swap(p.source_strides[d], p.source_strides[2]);
    std::swap(p.target_strides[d], p.target_strides[2]);
    return true;
  }
  return false;
}

template <class Source, class Target, class Vendor>
void launch_copy_as(Vendor& vendor, CopyProblem p) {
  const bool transposed = p.below_diagonal || arrange_transpose(p);
  const bool in_words = sizeof(Target) == 1 && transposed && turns_whole_words(p);
  int64_t rows = p.shape[2], cols;
  if (transposed) {
    rows = ceil_div(rows, in_words ? kByteTile : kTransposeTile);
    cols = ceil_div(p.shape[3], in_words ? kByteTile : kTransposeTile);
  } else {
    constexpr int kSize = Pack<Target>::size;
    const bool aligned =
        p.target.offset % kPackBytes == 0 &&
        (p.target_strides[0] | p.target_strides[1] | p.target_strides[2]) % kSize == 0;
    cols = ceil_div(p.shape[3] + (aligned ? 0 : kSize - 1), kSize);
  }
  using By = Divisor<uint64_t>;
  const CopyArgs args = {p,
                         p.source.as(),
                         p.target.as(),
                         p.shape[0] * p.shape[1] * rows * cols,
                         {By(p.shape[1]), By(rows), By(cols)}};
  if (in_words) {
    vendor.launch(transpose_bytes<Vendor>, args.pieces, kThreads, args);
  } else if (transposed) {
    vendor.launch(copy_transposed<Vendor, Source, Target>, args.pieces, kThreads, args);
  } else {
    vendor.launch(copy_rows<Vendor, Source, Target>, ceil_div(args.pieces, kThreads), kThreads,
                  args);
  }
}

template <class Vendor>
void launch_copy(Vendor& vendor, const CopyProblem& p) {
  if (p.source_dtype == p.target_dtype) {
    if (p.source_dtype == DType::f64) return launch_copy_as<uint64_t, uint64_t>(vendor, p);
    if (p.source_dtype == DType::f32) return launch_copy_as<uint32_t, uint32_t>(vendor, p);
    if (p.source_dtype == DType::i8) return launch_copy_as<uint8_t, uint8_t>(vendor, p);
    return launch_copy_as<uint16_t, uint16_t>(vendor, p);
  }
  with_type<Vendor>(p.source_dtype, [&](auto tag) {
    using Source = typename decltype(tag)::type;
    if constexpr (!std::is_same_v<Source, double>) {
      if (p.target_dtype == DType::f64) launch_copy_as<Source, double>(vendor, p);
    }
    if constexpr (!std::is_same_v<Source, float>) {
      if (p.target_dtype == DType::f32) launch_copy_as<Source, float>(vendor, p);
    }
  });
}

}  // namespace gpukern::simt
