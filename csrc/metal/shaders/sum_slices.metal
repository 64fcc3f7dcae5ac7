// Adds up the slices of a split product, always in the same order, and applies the epilogue. Here
// `args.a` describes the partial sums, and a tile is kSimdWidth wide.

[[max_total_threads_per_threadgroup(kStreamThreads)]] kernel void sum_slices(
    constant MatmulArguments& args [[buffer(0)]], constant Launch& launch [[buffer(1)]],
    const device uchar* sums_place [[buffer(2)]], const device uchar* bias_place [[buffer(3)]],
    const device uchar* residual_place [[buffer(4)]], device uchar* c_place [[buffer(5)]],
    uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  const uint job = launch.first_group + group;
  const uint product = job / args.tile_cols / args.tile_rows;
  const uint tile_row = job / args.tile_cols % args.tile_rows;
  const uint row = tile_row * (kStreamThreads / kSimdWidth) + thread_index / kSimdWidth;
  const uint col = job % args.tile_cols * kSimdWidth + thread_index % kSimdWidth;
  if (row >= uint(args.m) || col >= uint(args.n)) return;

  const Result result = find_result(args, launch, 1, product, bias_place, residual_place, c_place);
  const device uint* partial_sums =
      input<uint>(launch.arrays[0], sums_place, bias_place, residual_place, c_place) +
      offset_of_product(args.a, product, args.inner) + row * args.a.leading + col;
  float sum = 0.0f;
  uint exact_sum = 0;
  for (uint slice = 0; slice < args.slices; ++slice) {
    const uint bits = partial_sums[slice * args.slice_stride];
    sum += as_type<float>(bits);
    exact_sum += bits;
  }
  if (args.c_type != TYPE_int32) return write_result(args, result, 0, int(row), int(col), sum);
  reinterpret_cast<device uint*>(result.c)[index_in_c(args, result, 0, int(row), int(col))] =
      exact_sum;
}
