// A product with one row or one column. Each element of the other operand, the matrix, is used
// once, so it goes straight to registers. A thread takes a square of 4 lines by 4 of K at a time,
// and SHARERS threads divide those lines' K between them.

#if MATRIX_IS_A
typedef OperandA Matrix;
typedef OperandB Vector;
#else
typedef OperandB Matrix;
typedef OperandA Vector;
#endif

constant constexpr int kTeams = kMatvecThreads / SHARERS;

INLINE float4 factors_at(Vector vector, int k, int count) {
  if (Vector::kAlongK) return vector.run(0, k, count);
  float4 factors = float4(0.0f);
  UNROLL for (int i = 0; i < kRun; ++i) factors[i] = vector.run(0, k + i, int(i < count)).x;
  return factors;
}

// Adds a square to the sums of its lines.
INLINE float4 add_square(float4 sums, Matrix matrix, Vector vector, int line, int k, int lines,
                         int depth) {
  const float4 factors = factors_at(vector, k, depth);
  UNROLL for (int i = 0; i < kRun; ++i) {
    if (Matrix::kAlongK) {
      const float4 terms = matrix.run(line + i, k, i < lines ? depth : 0) * factors;
      sums[i] += (terms.x + terms.y) + (terms.z + terms.w);
    } else {
      sums = fma(matrix.run(line, k + i, i < depth ? lines : 0), float4(factors[i]), sums);
    }
  }
  return sums;
}

[[max_total_threads_per_threadgroup(kMatvecThreads)]] kernel void matvec(
    PRODUCT_PARAMETERS, uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float4 shares[kMatvecThreads];
  const uint tiles = args.tile_rows * args.tile_cols;
  const uint job = launch.first_group + group;
  const uint slice = job / tiles % args.slices;
  FIND_ARRAYS(a, b, result, job / tiles / args.slices);
#if MATRIX_IS_A
  const Matrix matrix = a;
  const Vector vector = b;
#else
  const Matrix matrix = b;
  const Vector vector = a;
#endif

  // Neighbouring threads read neighbouring memory.
  const int own = int(thread_index);
  const int rank = Matrix::kAlongK ? own % SHARERS : own / kTeams;
  const int line =
      (int(job % tiles) * kTeams + (Matrix::kAlongK ? own / SHARERS : own % kTeams)) * kRun;
  const int lines = (MATRIX_IS_A ? args.m : args.n) - line;
  const int first_k = int(slice) * args.slice_depth;
  const int depth = lines > 0 ? min(args.k - first_k, int(args.slice_depth)) : 0;

  float4 sums = float4(0.0f);
  int at = rank * kRun;
  for (; lines >= kRun && at + kRun <= depth; at += SHARERS * kRun) {
    sums = add_square(sums, matrix, vector, line, first_k + at, kRun, kRun);
  }
  for (; at < depth; at += SHARERS * kRun) {
    sums = add_square(sums, matrix, vector, line, first_k + at, lines, depth - at);
  }

  UNROLL for (int count = SHARERS / 2; count > 0; count /= 2) {
    if (rank >= count && rank < 2 * count) shares[own] = sums;
    threadgroup_barrier(mem_flags::mem_threadgroup);  // The shares are in.
    if (rank < count) sums += shares[own + count * (Matrix::kAlongK ? 1 : kTeams)];
  }
  for (int i = 0; rank == 0 && i < min(lines, int(kRun)); ++i) {
    write_result(args, result, slice, MATRIX_IS_A ? line + i : 0, MATRIX_IS_A ? 0 : line + i,
                 sums[i]);
  }
}
