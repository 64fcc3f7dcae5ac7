// The matrix builtins. As with the real compilers, a family has only its own.
#pragma once

#include "instructions.h"

namespace emulator {

// Waits for the whole wave to arrive, and leaves the result in `registers.sums`.
void issue(Instruction instruction, const Registers& registers);

template <class T, int kCount>
struct Vector {
  typedef T type __attribute__((vector_size(kCount * sizeof(T))));
};

template <class T, int kCount>
using Of = typename Vector<T, kCount>::type;

// Of the modifiers that a builtin takes, only zero is modelled.
template <Family kFamily, Type kType, int kDepth, class Operand, class... Modifiers>
struct Builtin {
  using Sum = std::conditional_t<kType == Type::f64, double,
                                 std::conditional_t<kType == Type::i8, int, float>>;
  using Sums = Of<Sum, 256 / wave_of(kFamily)>;

  Sums operator()(Operand a, Operand b, Sums sums, Modifiers... modifiers) const {
    if ((modifiers || ...)) std::abort();
    issue({kFamily, kType, kDepth}, {&a, &b, &sums});
    return sums;
  }
};

// WMMA is told whether each integer operand is signed.
template <Family kFamily, class Operand>
struct Signed {
  Of<int, 8> operator()(bool a_signed, Operand a, bool b_signed, Operand b, Of<int, 8> sums,
                        bool saturates) const {
    return Builtin<kFamily, Type::i8, 16, Operand, bool>()(a, b, sums,
                                                           !a_signed || !b_signed || saturates);
  }
};

namespace builtins {

#if defined(__gfx928__) || defined(__gfx92a__) || defined(__gfx936__) || defined(__gfx938__) || \
    defined(__gfx946__)
#undef __has_builtin
#define __has_builtin(name) EMULATES##name
#endif

// clang-format off
#if defined(EMULATE_NO_BUILTINS)
#elif defined(EMULATE_ONLY_HCU_BUILTINS) || defined(__gfx92a__)
#define EMULATES__builtin_hcu_mmac_f32_16x16x16_f16 1
constexpr Builtin<Family::mmac, Type::f16, 16, Of<_Float16, 4>> __builtin_hcu_mmac_f32_16x16x16_f16;
constexpr Builtin<Family::mmac, Type::bf16, 16, Of<short, 4>> __builtin_hcu_mmac_f32_16x16x16_bf16;
#ifdef __gfx92a__
#define EMULATES__builtin_hcu_mmac_i32_16x16x32_i8_clamp 1
constexpr Builtin<Family::mmac, Type::i8, 32, Of<int, 2>, bool> __builtin_hcu_mmac_i32_16x16x32_i8_clamp;
#define EMULATES__builtin_hcu_mmac_16x16x4_f32 1
constexpr Builtin<Family::mmac, Type::f32, 4, float> __builtin_hcu_mmac_16x16x4_f32;
#else
#define EMULATES__builtin_hcu_mmac_i32_16x16x32_i8 1
constexpr Builtin<Family::mmac, Type::i8, 32, Of<int, 2>> __builtin_hcu_mmac_i32_16x16x32_i8;
#endif
#elif defined(__gfx938__) || defined(__gfx946__)
#define EMULATES__builtin_hcu_mmac_f32_16x16x16_f16_lit_lts 1
constexpr Builtin<Family::mmac, Type::f16, 16, Of<_Float16, 4>, bool, bool> __builtin_hcu_mmac_f32_16x16x16_f16_lit_lts;
constexpr Builtin<Family::mmac, Type::bf16, 16, Of<short, 4>, bool, bool> __builtin_hcu_mmac_f32_16x16x16_bf16_lit_lts;
#define EMULATES__builtin_hcu_mmac_i32_16x16x32_i8_lit_clamp_lts 1
constexpr Builtin<Family::mmac, Type::i8, 32, Of<int, 2>, bool, bool, bool> __builtin_hcu_mmac_i32_16x16x32_i8_lit_clamp_lts;
#define EMULATES__builtin_hcu_mmac_16x16x4_f32_vstep_lts 1
constexpr Builtin<Family::mmac, Type::f32, 4, float, int, bool> __builtin_hcu_mmac_16x16x4_f32_vstep_lts;
#define EMULATES__builtin_hcu_mmac_16x16x8_f32_lit_lts 1
constexpr Builtin<Family::mmac, Type::f32, 8, Of<float, 2>, bool, bool> __builtin_hcu_mmac_16x16x8_f32_lit_lts;
#define EMULATES__builtin_hcu_mmac_16x16x4_f64_vstep_lts 1
constexpr Builtin<Family::mmac, Type::f64, 4, double, int, bool> __builtin_hcu_mmac_16x16x4_f64_vstep_lts;
#elif defined(__gfx928__) || defined(__gfx936__)
#define EMULATES__builtin_amdgcn_mmac_f32_16x16x16f16 1
constexpr Builtin<Family::mmac, Type::f16, 16, Of<_Float16, 4>> __builtin_amdgcn_mmac_f32_16x16x16f16;
constexpr Builtin<Family::mmac, Type::bf16, 16, Of<short, 4>> __builtin_amdgcn_mmac_f32_16x16x16bf16;
#define EMULATES__builtin_amdgcn_mmac_i32_16x16x32i8 1
constexpr Builtin<Family::mmac, Type::i8, 32, long> __builtin_amdgcn_mmac_i32_16x16x32i8;
#define EMULATES__builtin_hcu_mmac_16x16x8_f32 1
constexpr Builtin<Family::mmac, Type::f32, 8, Of<float, 2>> __builtin_hcu_mmac_16x16x8_f32;
#define EMULATES__builtin_amdgcn_mmac_f64_16x16x4f64_vstep 1
constexpr Builtin<Family::mmac, Type::f64, 4, double, int> __builtin_amdgcn_mmac_f64_16x16x4f64_vstep;
#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
constexpr Builtin<Family::mfma, Type::f16, 16, Of<_Float16, 4>, int, int, int> __builtin_amdgcn_mfma_f32_16x16x16f16;
constexpr Builtin<Family::mfma, Type::bf16, 16, Of<short, 4>, int, int, int> __builtin_amdgcn_mfma_f32_16x16x16bf16_1k;
constexpr Builtin<Family::mfma, Type::f16, 32, Of<_Float16, 8>, int, int, int> __builtin_amdgcn_mfma_f32_16x16x32_f16;
constexpr Builtin<Family::mfma, Type::bf16, 32, Of<short, 8>, int, int, int> __builtin_amdgcn_mfma_f32_16x16x32_bf16;
constexpr Builtin<Family::mfma, Type::f32, 4, float, int, int, int> __builtin_amdgcn_mfma_f32_16x16x4f32;
constexpr Builtin<Family::mfma, Type::f64, 4, double, int, int, int> __builtin_amdgcn_mfma_f64_16x16x4f64;
constexpr Builtin<Family::mfma, Type::i8, 16, int, int, int, int> __builtin_amdgcn_mfma_i32_16x16x16i8;
constexpr Builtin<Family::mfma, Type::i8, 32, long, int, int, int> __builtin_amdgcn_mfma_i32_16x16x32_i8;
constexpr Builtin<Family::mfma, Type::i8, 64, Of<int, 4>, int, int, int> __builtin_amdgcn_mfma_i32_16x16x64_i8;
constexpr Builtin<Family::mfma, Type::e4m3, 32, long, int, int, int> __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8;
#elif defined(__gfx1100__)
constexpr Builtin<Family::wmma11, Type::f16, 16, Of<_Float16, 16>> __builtin_amdgcn_wmma_f32_16x16x16_f16_w32;
constexpr Builtin<Family::wmma11, Type::bf16, 16, Of<short, 16>> __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32;
constexpr Signed<Family::wmma11, Of<int, 4>> __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32;
#elif defined(__gfx1201__)
constexpr Builtin<Family::wmma12, Type::f16, 16, Of<_Float16, 8>> __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12;
constexpr Builtin<Family::wmma12, Type::bf16, 16, Of<short, 8>> __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12;
constexpr Builtin<Family::wmma12, Type::e4m3, 16, Of<int, 2>> __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12;
constexpr Signed<Family::wmma12, Of<int, 2>> __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12;
#endif
// clang-format on

}  // namespace builtins
}  // namespace emulator

using namespace emulator::builtins;
