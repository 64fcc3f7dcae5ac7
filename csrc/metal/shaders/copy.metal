// A strided copy that keeps the bits, or with WIDEN converts to float.

#if WIDEN
typedef float Target;
INLINE Target to_target(Element x) { return widen(x); }
#else
typedef Element Target;
INLINE Target to_target(Element x) { return x; }
#endif

[[max_total_threads_per_threadgroup(kStreamThreads)]] kernel void strided_copy(
    constant CopyArguments& args [[buffer(0)]], constant Launch& launch [[buffer(1)]],
    const device uchar* source_place [[buffer(2)]], device uchar* target_place [[buffer(3)]],
    uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  const device Element* source = input<Element>(launch.arrays[0], source_place, target_place);
  device Target* target = output<Target>(launch.arrays[1], target_place);
  Offset index[4];
  int count = locate_run(args.blocks, launch.first_group + group, thread_index, index);
  if (args.below_diagonal) count = at_most(index[2] - index[3], count);
  if (count <= 0) return;

  Offset from = 0, to = 0;
  UNROLL for (int axis = 0; axis < 4; ++axis) {
    from += index[axis] * args.strides[axis].source;
    to += index[axis] * args.strides[axis].target;
  }
#if !WIDEN
  if (args.strides[3].source == 1 && args.strides[3].target == 1) {
    store_run(target + to, count, load_run(source + from, count));
    return;
  }
#endif
  for (int i = 0; i < count; ++i) {
    target[to + i * args.strides[3].target] = to_target(source[from + i * args.strides[3].source]);
  }
}
