// Instantiates every loop for one instruction set. The table is a constant, so none of that set's
// instructions run when the module loads.
#pragma once

#include "cpu/simd/dot.h"
#include "cpu/simd/epilogue.h"
#include "cpu/simd/multiply.h"
#include "cpu/simd/normalize.h"
#include "cpu/simd/pack.h"
#include "cpu/simd/step.h"

namespace gpukern::cpu {
namespace {

template <class S, bool kRaggedB, int... kIndex>
constexpr void add_tiles(Loops& loops, std::integer_sequence<int, kIndex...>) {
  constexpr int kVectors = S::Isa::kTileVectors;
  ((loops.tile[kRaggedB][kIndex / kVectors][kIndex % kVectors] =
        multiply_tiles<S, kIndex / kVectors + 1, kIndex % kVectors + 1, kRaggedB>),
   ...);
}

template <class S, DType kStored>
constexpr void add_operand_type(Loops& loops) {
  loops.dot[index_of(kStored)] = dot<S, kStored>;
  loops.pack[index_of(kStored)] = pack<S, kStored>;
}

template <class S, DType kStored>
constexpr void add_stored_type(Loops& loops) {
  add_operand_type<S, kStored>(loops);
  loops.finish[index_of(kStored)] = apply_epilogue<S, S::kType, kStored>;
  loops.elementwise[index_of(kStored)] = apply_epilogue<S, kStored, kStored>;
  loops.normalize[index_of(kStored)] = normalize_row<S, kStored>;
}

template <class Isa, class T>
constexpr Loops loops_of() {
  using S = Simd<Isa, T>;
  Loops loops;
  loops.dtype = S::kType;
  loops.lanes = S::kLanes;
  loops.tile_rows = Isa::kTileRows;
  loops.tile_vectors = Isa::kTileVectors;
  constexpr auto kShapes = std::make_integer_sequence<int, Isa::kTileRows * Isa::kTileVectors>{};
  add_tiles<S, false>(loops, kShapes);
  add_tiles<S, true>(loops, kShapes);
  loops.step = run_step<S>;
  add_stored_type<S, S::kType>(loops);
  if constexpr (S::kType == DType::f32) {
    add_stored_type<S, DType::f16>(loops);
    add_stored_type<S, DType::bf16>(loops);
    add_operand_type<S, DType::i8>(loops);
    add_operand_type<S, DType::e4m3>(loops);
    add_operand_type<S, DType::e5m2>(loops);
    loops.dot[index_of(DType::i4)] = dot<S, DType::i4>;
  } else {
    add_operand_type<S, DType::f32>(loops);
  }
  loops.peak = peak<S>;
  loops.peak_outputs = kPeakChains<S> * S::kLanes;
  return loops;
}

}  // namespace
}  // namespace gpukern::cpu
