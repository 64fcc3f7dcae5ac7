// Included ahead of each kernel file. It puts PTO in CPU simulator mode, adds a launcher, and shows
// every instruction and flag to the checker on its way to the simulator.
#pragma once

#define __CPU_SIM
#define PTO_COMM_NOT_SUPPORTED
#define TCOLREDUCEIDX_CPU_HPP  // skips a header that GCC 12 rejects

#include "element_types.h"

#include <cmath>
#include <span>

#include <pto/pto-inst.hpp>

#include "checker.h"
#include "core.h"
#include "modes.h"
#include "pairing.h"

namespace ascend_emulator {

using namespace checker;
using pto::TileType;

inline uint32_t block_count;

inline char* base_of(Buffer buffer) {
  auto& memory = pto::NPUMemoryModel::Instance();
  char* const bases[] = {memory.GetUBBase(), memory.GetL1Base(), memory.GetL0ABase(),
                         memory.GetL0BBase(), memory.GetL0CBase()};
  return bases[buffer];
}

// Buffers start as NaN, where the simulator's would be zero.
template <class Kernel>
void run_on_core(uint32_t block, const Kernel& kernel) {
  for (Buffer buffer : {kUnified, kL1, kL0A, kL0B, kL0C}) {
    char* const base = base_of(buffer);
    std::memset(base, 0xff, pto::NPUMemoryModel::Instance().GetSizes()[buffer]);
  }
  const pto::cpu_sim::ScopedExecutionContext context(block, pairing::this_core / 2);
  modes = {};
  begin_block();
  kernel();
  require_restored_modes();
  end_block();
}

template <class... Parameters, class... Arguments>
void launch(bool paired, void (*kernel)(Parameters...), uint32_t blocks, void* stream,
            Arguments... arguments) {
  enqueue_kernel(stream, blocks, [=] {
    block_count = blocks;
    for (uint32_t block = 0; block < blocks; ++block) {
      const auto body = [&] { run_on_core(block, [&] { kernel(arguments...); }); };
      paired ? pairing::run(body) : body();
    }
  });
}

// The simulator keeps the table of biases in the unified buffer, which no cube kernel uses.
template <class Tile>
Region region_of(Tile& tile) {
  constexpr int64_t kSize = sizeof(typename Tile::DType), kBytes = Tile::Numel * kSize;
  constexpr Buffer kBuffer = Tile::Loc == TileType::Vec || Tile::Loc == TileType::Bias ? kUnified
                             : Tile::Loc == TileType::Mat                              ? kL1
                             : Tile::Loc == TileType::Left                             ? kL0A
                             : Tile::Loc == TileType::Right                            ? kL0B
                                                                                       : kL0C;
  const int64_t begin = reinterpret_cast<char*>(tile.data()) - base_of(kBuffer);
  const int64_t rows = tile.GetValidRow(), cols = tile.GetValidCol();
  if (rows < 1 || rows > Tile::Rows || cols < 1 || cols > Tile::Cols) {
    throw Fault("a tile's size in use is empty or too large");
  }
  const auto pieces = [](int64_t elements) { return (elements * kSize + 31) / 32; };
  if (kBuffer == kUnified && !Tile::isRowMajor) return {kBuffer, begin, kBytes, kBytes, 1};
  if (kBuffer == kUnified) return {kBuffer, begin, pieces(cols) * 32, Tile::Cols * kSize, rows};
  if (kBuffer != kL1 || !Tile::isBoxedLayout) return {kBuffer, begin, kBytes, kBytes, 1};
  if (Tile::isRowMajor) return {kBuffer, begin, cols * 32, Tile::Cols * 32, pieces(rows)};
  return {kBuffer, begin, rows * 32, Tile::Rows * 32, pieces(cols)};
}

template <class Tile>
int fractals_of(Tile& sums) {
  return (sums.GetValidRow() + 15) / 16 * ((sums.GetValidCol() + 15) / 16);
}

// A view of global memory, held to what the hardware's instructions can encode.
struct Extent {
  template <class Tile, class Global>
  Extent(Tile& tile, Global& global)
      : rows(global.GetShape(3)),
        cols(global.GetShape(4)),
        row_stride(global.GetStride(3)),
        col_stride(global.GetStride(4)) {
    const bool by_columns = Global::layout == pto::Layout::DN;
    const int64_t leading = global.GetStride(by_columns ? 4 : 3), size = sizeof(*global.data());
    const int64_t limit = Tile::Loc == TileType::Mat ? 65535 : INT32_MAX;
    if (leading < (by_columns ? rows : cols) || leading > limit) {
      throw Fault("a stride of " + std::to_string(leading) + " does not fit the instruction");
    }
    if (rows != static_cast<int>(tile.GetValidRow()) ||
        cols != static_cast<int>(tile.GetValidCol())) {
      throw Fault("a tile and its view of global memory differ in shape");
    }
    if (reinterpret_cast<uintptr_t>(global.data()) % size != 0) throw Fault("misaligned elements");
    require_device_memory(global.data(), (offset(rows - 1, cols - 1) + 1) * size);
    region = {kGlobal, reinterpret_cast<intptr_t>(global.data()), (by_columns ? rows : cols) * size,
              leading * size, by_columns ? cols : rows};
  }

  int64_t offset(int64_t row, int64_t col) const { return row * row_stride + col * col_stride; }

  int rows, cols, row_stride, col_stride;
  Region region;
};

// The simulator's TLOAD first zeroes the whole tile, which hardware does not; this is the rest.
template <class Tile, class Global>
void checked_load(Tile& tile, Global& global) {
  const Extent e(tile, global);
  on_instruction("TLOAD", kMte2, {}, {region_of(tile)});
  pairing::on_global(kMte2, e.region, /*writes=*/false);
  if (Tile::Loc == TileType::Mat && !Tile::isBoxedLayout && e.cols * sizeof(*global.data()) % 32) {
    throw Fault("misaligned: a plain load to L1 takes whole blocks");
  }
  if constexpr (Tile::Loc == TileType::Mat && Tile::isBoxedLayout) {
    pto::LoadSubfractalMatrix<Global, Tile>(tile.data(), global.data(), e.rows, e.cols,
                                            e.row_stride, e.col_stride, e.rows, e.cols);
  } else {
    pto::LoadPlainMatrix<Global, Tile>(tile.data(), global.data(), e.rows, e.cols, e.row_stride,
                                       e.col_stride, e.rows, e.cols, 0);
  }
}

// The simulator's TSTORE refuses to round sums and ignores AtomicAdd and relu; device code does
// all.
template <pto::STPhase kPhase, class Tile, class Global,
          pto::AtomicType kAtomic = pto::AtomicType::AtomicNone,
          pto::ReluPreMode kRelu = pto::ReluPreMode::NoRelu>
void checked_store(Global& global, Tile& tile) {
  const Extent e(tile, global);
  if constexpr (kRelu != pto::ReluPreMode::NoRelu) {
    for (auto& sum : std::span(tile.data(), Tile::Numel)) sum = sum < 0 ? 0 : sum;
  }
  require_store_modes();
  if constexpr (Tile::Loc == TileType::Acc) {
    on_store_sums(region_of(tile), fractals_of(tile), static_cast<UnitFlag>(kPhase));
  } else {
    on_instruction("TSTORE", kMte3, {region_of(tile)}, {});
  }
  pairing::on_global(Tile::Loc == TileType::Acc ? kFix : kMte3, e.region, /*writes=*/true);
  if constexpr (kAtomic == pto::AtomicType::AtomicAdd) {
    for (int row = 0; row < e.rows; ++row) {
      for (int col = 0; col < e.cols; ++col) {
        global.data()[e.offset(row, col)] += tile.data()[pto::GetTileElementOffset<Tile>(row, col)];
      }
    }
  } else if constexpr (sizeof(typename Tile::DType) != sizeof(typename Global::DType)) {
    pto::StoreSubfractalMatrix<Global, Tile>(global.data(), tile.data(), e.rows, e.cols,
                                             e.row_stride, e.col_stride, e.rows, e.cols);
  } else {
    pto::TSTORE(global, tile);
  }
}

template <class Tile, class Global, pto::AtomicType kAtomic = pto::AtomicType::AtomicNone>
void checked_store(Global& global, Tile& tile) {
  checked_store<pto::STPhase::Unspecified, Tile, Global, kAtomic>(global, tile);
}

template <class Slice, class Panel>
void checked_extract(Slice& slice, Panel& panel, uint16_t row, uint16_t col) {
  if (row % 16 != 0 || col % 16 != 0) throw Fault("misaligned: TEXTRACT within a fractal");
  require_extract_modes();
  on_instruction("TEXTRACT", kMte1, {region_of(panel)}, {region_of(slice)});
  pto::TEXTRACT(slice, panel, row, col);
}

template <class Table, class Row>
void checked_move(Table& table, Row& row) {
  on_instruction("TMOV", kMte1, {region_of(row)}, {region_of(table)});
  std::copy_n(row.data(), Row::Numel, table.data());
}

template <class Square>
void checked_transpose(Square& target, Square& source, Square& scratch) {
  require_vector_modes("TTRANS");
  on_instruction("TTRANS", kVector, {region_of(source)}, {region_of(target), region_of(scratch)});
  pto::TTRANS(target, source, scratch);
}

// Device code first spreads the factors, in the last 8 KiB of the buffer.
template <class Lines, class Factors>
void checked_scale_lines(Lines& target, Lines& source, Factors& factors) {
  require_vector_modes("TROWEXPANDMUL");
  on_instruction("TROWEXPANDMUL", kVector, {region_of(source), region_of(factors)},
                 {region_of(target), {kUnified, 184 << 10, 8 << 10, 8 << 10, 1}});
  pto::TROWEXPANDMUL(target, source, factors);
}

// The simulator has none of the compiler's own conversions. Each repeat makes 128 values of 16 bits
// from `kBlocks` blocks, and this gives their number.
template <int kBlocks>
int on_conversion(const char* name, void* target, void* source, uint8_t repeats, int target_step,
                  int source_step, int target_blocks, int source_blocks) {
  if (target_step != 1 || source_step != 1 || target_blocks != 8 || source_blocks != kBlocks) {
    throw Fault("the emulator converts only between dense buffers");
  }
  const auto region = [](void* data, int64_t bytes) {
    return Region{kUnified, static_cast<char*>(data) - base_of(kUnified), bytes, bytes, 1};
  };
  require_vector_modes(name);
  on_instruction(name, kVector, {region(source, 32 * kBlocks * repeats)},
                 {region(target, 256 * repeats)});
  return 128 * repeats;
}

// Low bits first.
void checked_widen_int4(half* target, void* source, auto... repeats_and_strides) {
  const int count = on_conversion<2>("vconv_s42f16", target, source, repeats_and_strides...);
  for (int i = 0; i < count; ++i) {
    const int8_t both = static_cast<int8_t*>(source)[i / 2];
    target[i] = static_cast<half>((i % 2 ? both : static_cast<int8_t>(both << 4)) >> 4);
  }
}

void checked_round_halves(int16_t* target, half* source, auto... repeats_and_strides) {
  const int count = on_conversion<8>("vconv_f162s16r", target, source, repeats_and_strides...);
  for (int i = 0; i < count; ++i) {
    const float within = std::fmin(std::fmax(static_cast<float>(source[i]), INT16_MIN), INT16_MAX);
    target[i] = static_cast<int16_t>(std::lrint(within));
  }
}

// The simulator has no HF32.
template <class... Slices>
void shorten_if_asked(Slices&... slices) {
  const auto shorten = [](auto& slice) {
    if constexpr (std::is_same_v<decltype(slice.data()[0]), float&>) {
      for (float& x : std::span(slice.data(), slice.Numel)) {
        const auto bits = gpukern::bit_cast<uint32_t>(x);
        if (x == x) x = gpukern::bit_cast<float>((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu);
      }
    }
  };
  if (modes.has(kHf32Bit)) (shorten(slices), ...);
}

// The simulator has no phases.
template <pto::AccPhase kPhase = pto::AccPhase::Unspecified, class Sums, class A, class B>
void checked_multiply(Sums& sums, A& a, B& b) {
  require_multiply_modes(kPhase != pto::AccPhase::Unspecified);
  on_multiply(region_of(a), region_of(b), region_of(sums), fractals_of(sums),
              static_cast<UnitFlag>(kPhase));
  shorten_if_asked(a, b);
  pto::TMATMUL(sums, a, b);
}

template <pto::AccPhase kPhase, class Sums, class A, class B, class Table>
void checked_biased_multiply(Sums& sums, A& a, B& b, Table& table) {
  on_instruction("TMATMUL_BIAS", kCube, {region_of(table)}, {});
  checked_multiply<kPhase>(sums, a, b);
  for (int row = 0; row < int(sums.GetValidRow()); ++row) {
    for (int col = 0; col < int(sums.GetValidCol()); ++col) {
      sums.data()[pto::GetTileElementOffset<Sums>(row, col)] += table.data()[col];
    }
  }
}

template <pto::AccPhase kPhase = pto::AccPhase::Unspecified, class Sums, class A, class B>
void checked_multiply(Sums& sums, Sums& old, A& a, B& b) {
  if (sums.data() != old.data()) throw Fault("TMATMUL_ACC adds in place on this hardware");
  require_multiply_modes(kPhase != pto::AccPhase::Unspecified);
  on_multiply(region_of(a), region_of(b), region_of(sums), fractals_of(sums),
              static_cast<UnitFlag>(kPhase));
  shorten_if_asked(a, b);
  pto::TMATMUL_ACC(sums, old, a, b);
}

template <class Out, class In, class Last>
void on_vector(const char* name, Out& out, In& in, const Last& last) {
  require_vector_modes(name);
  if constexpr (pto::is_tile_data_v<Last>) {
    Last other = last;
    on_instruction(name, kVector, {region_of(in), region_of(other)}, {region_of(out)});
  } else {
    on_instruction(name, kVector, {region_of(in)}, {region_of(out)});
  }
}

template <class Out, class Only>
void on_vector(const char* name, Out& out, Only only) {
  require_vector_modes(name);
  if constexpr (pto::is_tile_data_v<Only>) {
    on_instruction(name, kVector, {region_of(only)}, {region_of(out)});
  } else {
    on_instruction(name, kVector, {}, {region_of(out)});
  }
}

// A macro cannot see which tile a member function belongs to, so these touch the whole buffer.
inline void on_scalar(const char* name) {
  on_instruction(name, kScalar, {}, {{kUnified, 0, 192 << 10, 192 << 10, 1}});
}

}  // namespace ascend_emulator

inline uint32_t get_block_num() { return ascend_emulator::block_count; }

#define GPUKERN_LAUNCH(kernel, grid, ...) \
  ascend_emulator::launch(false, kernel, (grid).blocks, (grid).stream, __VA_ARGS__)
#define GPUKERN_LAUNCH_PAIRED(kernel, grid, ...) \
  ascend_emulator::launch(true, kernel, (grid).blocks, (grid).stream, __VA_ARGS__)
#define GPUKERN_IS_CUBE (ascend_emulator::pairing::this_core == ascend_emulator::pairing::kCubeCore)
#define GPUKERN_IS_VECTOR (!GPUKERN_IS_CUBE)

#undef set_flag
#undef wait_flag
#define set_flag(from, to, id) ascend_emulator::on_set(from, to, id, {__FILE__, __LINE__})
#define wait_flag(from, to, id) ascend_emulator::on_wait(from, to, id, {__FILE__, __LINE__})
#define pipe_barrier(pipe) ascend_emulator::on_barrier(pipe, {__FILE__, __LINE__})
#define ffts_cross_core_sync(pipe, message) \
  (ascend_emulator::require_signal_modes(), \
   ascend_emulator::pairing::on_raise(pipe, message, {__FILE__, __LINE__}))
#define wait_flag_dev(flag) ascend_emulator::pairing::on_await(flag, {__FILE__, __LINE__})

#define TLOAD ascend_emulator::checked_load
#define TSTORE ascend_emulator::checked_store
#define TEXTRACT ascend_emulator::checked_extract
#define TMATMUL ascend_emulator::checked_multiply
#define TMATMUL_ACC ascend_emulator::checked_multiply
#define TMATMUL_BIAS ascend_emulator::checked_biased_multiply
#define TMOV ascend_emulator::checked_move
#define TTRANS ascend_emulator::checked_transpose
#define TROWEXPANDMUL ascend_emulator::checked_scale_lines
#define vconv_s42f16 ascend_emulator::checked_widen_int4
#define vconv_f162s16r ascend_emulator::checked_round_halves
#define CHECKED_VECTOR(name, ...) \
  (ascend_emulator::on_vector(#name, __VA_ARGS__), pto::name(__VA_ARGS__))
#define TABS(...) CHECKED_VECTOR(TABS, __VA_ARGS__)
#define TADD(...) CHECKED_VECTOR(TADD, __VA_ARGS__)
#define TADDS(...) CHECKED_VECTOR(TADDS, __VA_ARGS__)
#define TCVT(...) CHECKED_VECTOR(TCVT, __VA_ARGS__)
#define TDIV(...) CHECKED_VECTOR(TDIV, __VA_ARGS__)
#define TEXP(...) CHECKED_VECTOR(TEXP, __VA_ARGS__)
#define TEXPANDS(...) CHECKED_VECTOR(TEXPANDS, __VA_ARGS__)
#define TLOG(...) CHECKED_VECTOR(TLOG, __VA_ARGS__)
#define TMAX(...) CHECKED_VECTOR(TMAX, __VA_ARGS__)
#define TMAXS(...) CHECKED_VECTOR(TMAXS, __VA_ARGS__)
#define TMIN(...) CHECKED_VECTOR(TMIN, __VA_ARGS__)
#define TMINS(...) CHECKED_VECTOR(TMINS, __VA_ARGS__)
#define TMUL(...) CHECKED_VECTOR(TMUL, __VA_ARGS__)
#define TMULS(...) CHECKED_VECTOR(TMULS, __VA_ARGS__)
#define TROWSUM(...) CHECKED_VECTOR(TROWSUM, __VA_ARGS__)
#define TSQRT(...) CHECKED_VECTOR(TSQRT, __VA_ARGS__)
#define TSUB(...) CHECKED_VECTOR(TSUB, __VA_ARGS__)
#define GPUKERN_ON_SCALAR_ACCESS() ascend_emulator::on_scalar("a scalar access")
#define GetValue(index) GetValue((ascend_emulator::on_scalar("GetValue"), index))
#define SetValue(index, value) SetValue((ascend_emulator::on_scalar("SetValue"), index), value)
