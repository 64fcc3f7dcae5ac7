// The 8x8 matrix instruction. All four matrices have one type.

constant constexpr int kBlock = 8;

typedef simdgroup_matrix<float, kBlock, kBlock> Block;

INLINE void load_block(thread Block& block, const threadgroup float* source, int pitch,
                       bool transposed) {
  simdgroup_load(block, source, ulong(pitch), ulong2(0), transposed);
}

// The specification does not say which two neighbours of a row each lane holds. This is their
// first's column (x) and row (y) on every Apple GPU so far, and the self-test would show a change.
INLINE int2 pair_of_lane(int lane) {
  return int2((lane & 8) / 2 + lane % 2 * 2, (lane & 16) / 4 + lane / 2 % 4);
}

INLINE void set_pair(thread Block& block, float first, float second) {
  block.thread_elements()[0] = first;
  block.thread_elements()[1] = second;
}
