// How an operand lies in LDS, and gets from there into a matrix unit's registers.
#pragma once

#include "hip/units/unit.h"

namespace gpukern::hip {

// The widest access to either memory.
using Chunk = uint32_t __attribute__((vector_size(16)));
inline constexpr int kChunkBytes = sizeof(Chunk), kSlabChunks = kSlabBytes / kChunkBytes;

// kSlabBytes of each of kLines lines. A chunk runs along the depth, whichever way the operand lies
// in global memory.
template <int kLines>
struct Slab {
  // LDS serves eight chunks a clock if their slots differ modulo 8. So the chunks of each two lines
  // are shuffled, which keeps them apart for reads (eight lines of one chunk, or four each of two)
  // and for transposing writes (every eighth line). Shuffling twice restores the order.
  static constexpr int shuffled(int slot) {
    const int pair = slot / 8, octet = pair / 4;
    return slot ^ ((pair & 3) ^ (2 * octet & 6) ^ (octet / 4 & 1));
  }
  static constexpr int slot_of(int line, int chunk) { return shuffled(line * kSlabChunks + chunk); }

  union {
    Chunk chunks[kLines * kSlabChunks];
    uint32_t words[kLines * kSlabChunks][4];
  };
};

// One lane's operands for all of a slab's instructions. It reads whole chunks, so it meets the
// depths in another order than the instruction's own; a sum cannot tell, as a and b share that
// order.
template <class Unit>
struct Fragment {
  static constexpr int kChunks = kSlabChunks / Unit::kRuns;
  static constexpr int kParts = kChunks * kChunkBytes / sizeof(typename Unit::Operand);

  static constexpr int chunk_of(int lane, int i) { return i * Unit::kRuns + Unit::run_of(lane); }

  template <int kLines>
  static __device__ __forceinline__ Fragment read(const Slab<kLines>& slab, int first, int lane) {
    Chunk chunks[kChunks];
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      chunks[i] = slab.chunks[slab.slot_of(first + line_of(lane), chunk_of(lane, i))];
    }
    return simt::bits_as<Fragment>(chunks);
  }

  typename Unit::Operand parts[kParts];
};

}  // namespace gpukern::hip
