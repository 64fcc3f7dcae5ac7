// An operand's way to the cube: a panel from global memory into L1, then slices of it into L0.
#pragma once

#include "ascend/kernels/tiles.h"

namespace gpukern::ascend {

// Compact tiles are packed by the size in use, which is how the multiply reads and writes them.
template <class T, int Rows, int Depth>
using Left = TileLeftCompact<T, Rows, Depth, DYNAMIC, DYNAMIC>;
template <class T, int Depth, int Cols>
using Right = TileRightCompact<T, Depth, Cols, DYNAMIC, DYNAMIC>;
template <class T>
using SumOf = std::conditional_t<sizeof(T) == 1, int32_t, float>;
template <int Rows, int Cols, class Sum = float>
using Sums = TileAccCompact<Sum, Rows, Cols, DYNAMIC, DYNAMIC>;

// A row of biases, in L1 or in the table from which a multiply can start its sums.
template <TileType kPlace>
using Biases = pto::Tile<kPlace, float, 1, kBlockCols, BLayout::RowMajor, DYNAMIC, DYNAMIC>;

// PTO extracts with the convolution's load, and the last kernel on this core may have left that
// wrapping round at a boundary in L1.
PTO_INTERNAL void reset_extraction() {
  set_l1_3d_size(uint64_t{0});
  set_padding(uint64_t{0});
}

// A transposing extraction pads float32's depth to 16 where a plain one pads to 8, and the multiply
// must be told which. This asks for 16 always. PTO leaves the setting uninitialised.
template <class Slice>
PTO_INTERNAL Slice place_slice(uint32_t address, int rows, int cols) {
  Slice slice = place<Slice>(address, rows, cols);
  slice.SetKAligned(std::is_same<typename Slice::DType, float>::value);
  return slice;
}

// In L1, lines are cut into 32-byte pieces, and the same piece of every line is stored together.
template <class T, int Rows, int Cols, bool kColumnMajor = false>
struct Panel {
  using Storage =
      pto::Tile<TileType::Mat, T, Rows, Cols, kColumnMajor ? BLayout::RowMajor : BLayout::ColMajor,
                DYNAMIC, DYNAMIC, kColumnMajor ? SLayout::ColMajor : SLayout::RowMajor>;
  static constexpr int kPieceBytes = 32;
  static constexpr int64_t kMaxLeading = 65535;  // the load's field has 16 bits

  PTO_INTERNAL static void load(uint32_t address, __gm__ T* source, int rows, int cols,
                                int64_t leading) {
    const int lines = kColumnMajor ? cols : rows, length = kColumnMajor ? rows : cols;
    const int at_once = leading <= kMaxLeading ? lines : 1;
    const int part_rows = kColumnMajor ? length : at_once;
    const int part_cols = kColumnMajor ? at_once : length;
    for (int line = 0; line < lines; line += at_once) {
      auto part = place<Storage>(address + line * kPieceBytes, part_rows, part_cols);
      auto global = Global<T, kColumnMajor>::matrix(source + line * leading, part_rows, part_cols,
                                                    at_once > 1 ? leading : length);
      TLOAD(part, global);
    }
  }

  template <class Slice>
  PTO_INTERNAL static void extract(Slice& slice, uint32_t address, int row, int col) {
    auto panel = place<Storage>(address, Rows, Cols);
    TEXTRACT(slice, panel, static_cast<uint16_t>(row), static_cast<uint16_t>(col));
  }
};

// A panel whose order is known only at run time. The extraction transposes where it must, but not
// int8, whose lines always run along k.
template <class T, int Rows, int Cols, bool kIsB>
struct EitherPanel {
  using RowMajor = Panel<T, Rows, Cols, sizeof(T) == 1 && kIsB>;
  using ColumnMajor = Panel<T, Rows, Cols, sizeof(T) != 1 || kIsB>;

  PTO_INTERNAL void load(__gm__ T* matrix, int64_t leading, int64_t row, int64_t col, int rows,
                         int cols) const {
    if (column_major) {
      ColumnMajor::load(address, matrix + col * leading + row, rows, cols, leading);
    } else {
      RowMajor::load(address, matrix + row * leading + col, rows, cols, leading);
    }
  }

  template <class Slice>
  PTO_INTERNAL void extract(Slice& slice, int row, int col) const {
    if (column_major) {
      ColumnMajor::extract(slice, address, row, col);
    } else {
      RowMajor::extract(slice, address, row, col);
    }
  }

  uint32_t address;
  bool column_major;
};

}  // namespace gpukern::ascend
