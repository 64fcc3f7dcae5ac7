// A threadgroup's copy of one operand for one step along K. It keeps the operand's own layout, so
// that loads from memory and stores to the panel are both whole runs. 16-bit floats stay as they
// are, which halves the traffic and leaves room for more threadgroups. The rest become float.

template <bool kIs16Bit>
struct Staged {
  typedef float One;
  typedef float4 Run;
  template <typename X>
  static INLINE Run run_of(X x, int line, int k, int count) {
    return x.run(line, k, count);
  }
};

template <>
struct Staged<true> {
  typedef ushort One;
  typedef ushort4 Run;
  template <typename X>
  static INLINE Run run_of(X x, int line, int k, int count) {
    return x.bits_of_run(line, k, count);
  }
};

// kSide is the tile's height for a, and its width for b.
template <typename X, int kSide>
struct Panel {
  typedef Staged<bool(X::kIs16Bit)> Form;
  typedef typename Form::One One;
  enum : int {
    kLines = X::kAlongK ? kSide : TILE_K,
    kLength = X::kAlongK ? TILE_K : kSide,
    // The 16 bytes of padding spread a column over the banks of threadgroup memory.
    kPitch = kLength + 16 / int(sizeof(One)),
    kFloats = kLines * kPitch * int(sizeof(One)) / 4,
    kThreadsPerLine = kLength / kRun,
    kLinesPerPass = THREADS / kThreadsPerLine,
  };

  static INLINE float at(const threadgroup float* panel, int side, int depth) {
    const int index = X::kAlongK ? side * kPitch + depth : depth * kPitch + side;
    return X::value_of(reinterpret_cast<const threadgroup One*>(panel)[index]);
  }

  // From the operand's line `side` and depth `k`. What lies past its edges becomes zero.
  static INLINE void stage(threadgroup float* panel, X x, int side, int k, int side_left,
                           int depth_left, int thread_index) {
    const int first_line = thread_index / kThreadsPerLine;
    const int start = thread_index % kThreadsPerLine * kRun;
    if (kLinesPerPass > kLines && first_line >= kLines) return;
    side += X::kAlongK ? first_line : start;
    k += X::kAlongK ? start : first_line;
    threadgroup typename Form::Run* runs =
        reinterpret_cast<threadgroup typename Form::Run*>(panel) +
        (first_line * kPitch + start) / kRun;

    // With no branch between them, all of a thread's loads are in flight together.
    if (side_left >= kSide && depth_left >= TILE_K) {
      UNROLL for (int line = 0; line < kLines; line += kLinesPerPass) {
        runs[line * kPitch / kRun] = run_at(x, side, k, line, kRun);
      }
      return;
    }
    const int lines_left = (X::kAlongK ? side_left : depth_left) - first_line;
    const int count = (X::kAlongK ? depth_left : side_left) - start;
    UNROLL for (int line = 0; line < kLines; line += kLinesPerPass) {
      runs[line * kPitch / kRun] = run_at(x, side, k, line, line < lines_left ? count : 0);
    }
  }

  static INLINE typename Form::Run run_at(X x, int side, int k, int line, int count) {
    return X::kAlongK ? Form::run_of(x, side + line, k, count)
                      : Form::run_of(x, side, k + line, count);
  }
};

typedef Panel<OperandA, TILE_M> PanelA;
typedef Panel<OperandB, TILE_N> PanelB;

// The sums that a thread or a SIMD group keeps are ROW_STEP and COL_STEP apart.
constant constexpr int kSumRows = TILE_M / ROW_STEP;
constant constexpr int kSumCols = TILE_N / COL_STEP;

// The finished sums pass through the panels' memory, in strips of ROW_STEP rows.
constant constexpr int kStripPitch = TILE_N + kRun;
constant constexpr int kPanelsSize = int(PanelA::kFloats) + int(PanelB::kFloats);
static_assert(ROW_STEP * kStripPitch <= kPanelsSize, "a strip must fit the panels");
