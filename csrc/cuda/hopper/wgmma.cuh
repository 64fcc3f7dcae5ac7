// Warpgroup matrix multiply-add: 64 x n sums in registers, b in shared memory, and a in either.
//
// Warp w of the four holds rows 16w to 16w + 15. A lane's sums 4j and 4j + 1 are in row lane / 4,
// columns 8j + 2 * (lane % 4) and the next; its sums 4j + 2 and 4j + 3 are eight rows further down.
#pragma once

#include "cuda/hopper/arguments.h"

namespace gpukern::cuda::hopper {

enum class Input { f16, bf16, tf32, s8, e4m3, e5m2, e4m3_e5m2, e5m2_e4m3 };

// One instruction takes 32 bytes of k.
inline constexpr int kInstructionsPerStep = kStepBytes / 32;

// Describes the `kExtent` rows of a, or columns of b, in a stage, as TMA swizzled them.
template <bool kKMajor, int kExtent>
struct Descriptor {
  // A line is one row of the matrix as it lies in memory; eight lines make a swizzle's period.
  static constexpr uint64_t kLineBytes = kKMajor || kExtent >= kPanel ? 128 : 2 * kExtent;
  static constexpr uint64_t kSwizzle = kLineBytes == 128 ? 1 : kLineBytes == 64 ? 2 : 3;
  static constexpr uint32_t kInstructionBytes = kKMajor ? 32 : 16 * kLineBytes;

  // Fields count 16 bytes: the start, the stride between panels (unused if k-major), the stride
  // between periods, and the swizzle.
  __device__ static uint64_t at(uint32_t address, int instruction) {
    const uint32_t low = (address & 0x3ffff) / 16 | kPanelBytes / 16 << 16;
    const uint64_t high = 8 * kLineBytes / 16 | kSwizzle << 30;
    return high << 32 | (low + instruction * kInstructionBytes / 16);
  }
};

// A lane's share of a for one instruction. Word 0 is the 4 bytes at 4 * (lane % 4) in row lane / 4.
// Word 1 is eight rows further down, and words 2 and 3 are 16 bytes further along k.
struct Fragment {
  uint32_t words[4];
};

// Comes between any other use of the sums, or of a fragment, and the next wgmma.
__device__ inline void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPendingGroups>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPendingGroups) : "memory");
}

// Waits for every group, and keeps the compiler from reading the sums any earlier.
template <int kWidth>
__device__ void wgmma_finish(float* sums) {
  wgmma_wait<0>();
#pragma unroll
  for (int i = 0; i < kWidth / 2; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int kWidth>
__device__ void wgmma_finish(int32_t* sums) {
  wgmma_wait<0>();
#pragma unroll
  for (int i = 0; i < kWidth / 2; ++i) asm volatile("" : "+r"(sums[i])::"memory");
}

// Its `issue(d, a, b, accumulate)` sets the sums d to a @ b, plus d if `accumulate`. `A` is a
// descriptor or a Fragment.
template <int kWidth, class A = uint64_t>
struct Wgmma;

// Inline PTX must spell out every register, so each width lists its sums after the first.
// clang-format off
#define GPUKERN_REST_8(X) X(1) X(2) X(3)
#define GPUKERN_REST_16(X) GPUKERN_REST_8(X) X(4) X(5) X(6) X(7)
#define GPUKERN_REST_24(X) GPUKERN_REST_16(X) X(8) X(9) X(10) X(11)
#define GPUKERN_REST_32(X) GPUKERN_REST_24(X) X(12) X(13) X(14) X(15)
#define GPUKERN_REST_40(X) GPUKERN_REST_32(X) X(16) X(17) X(18) X(19)
#define GPUKERN_REST_48(X) GPUKERN_REST_40(X) X(20) X(21) X(22) X(23)
#define GPUKERN_REST_56(X) GPUKERN_REST_48(X) X(24) X(25) X(26) X(27)
#define GPUKERN_REST_64(X) GPUKERN_REST_56(X) X(28) X(29) X(30) X(31)
#define GPUKERN_REST_72(X) GPUKERN_REST_64(X) X(32) X(33) X(34) X(35)
#define GPUKERN_REST_80(X) GPUKERN_REST_72(X) X(36) X(37) X(38) X(39)
#define GPUKERN_REST_88(X) GPUKERN_REST_80(X) X(40) X(41) X(42) X(43)
#define GPUKERN_REST_96(X) GPUKERN_REST_88(X) X(44) X(45) X(46) X(47)
#define GPUKERN_REST_104(X) GPUKERN_REST_96(X) X(48) X(49) X(50) X(51)
#define GPUKERN_REST_112(X) GPUKERN_REST_104(X) X(52) X(53) X(54) X(55)
#define GPUKERN_REST_120(X) GPUKERN_REST_112(X) X(56) X(57) X(58) X(59)
#define GPUKERN_REST_128(X) GPUKERN_REST_120(X) X(60) X(61) X(62) X(63)
#define GPUKERN_REST_136(X) GPUKERN_REST_128(X) X(64) X(65) X(66) X(67)
#define GPUKERN_REST_144(X) GPUKERN_REST_136(X) X(68) X(69) X(70) X(71)
#define GPUKERN_REST_152(X) GPUKERN_REST_144(X) X(72) X(73) X(74) X(75)
#define GPUKERN_REST_160(X) GPUKERN_REST_152(X) X(76) X(77) X(78) X(79)
#define GPUKERN_REST_168(X) GPUKERN_REST_160(X) X(80) X(81) X(82) X(83)
#define GPUKERN_REST_176(X) GPUKERN_REST_168(X) X(84) X(85) X(86) X(87)
#define GPUKERN_REST_184(X) GPUKERN_REST_176(X) X(88) X(89) X(90) X(91)
#define GPUKERN_REST_192(X) GPUKERN_REST_184(X) X(92) X(93) X(94) X(95)
#define GPUKERN_REST_200(X) GPUKERN_REST_192(X) X(96) X(97) X(98) X(99)
#define GPUKERN_REST_208(X) GPUKERN_REST_200(X) X(100) X(101) X(102) X(103)
#define GPUKERN_REST_216(X) GPUKERN_REST_208(X) X(104) X(105) X(106) X(107)
#define GPUKERN_REST_224(X) GPUKERN_REST_216(X) X(108) X(109) X(110) X(111)
#define GPUKERN_REST_256(X) GPUKERN_REST_224(X) \
  X(112)X(113)X(114)X(115)X(116)X(117)X(118)X(119)X(120)X(121)X(122)X(123)X(124)X(125)X(126)X(127)
// clang-format on

#define GPUKERN_NAME(i) ", %" #i
#define GPUKERN_FLOAT(i) , "+f"(d[i])
#define GPUKERN_INTEGER(i) , "+r"(d[i])
#define GPUKERN_ISSUE_INTO(kind, first, n, types, operands, add, flags, ...)          \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " add                                  \
               ", 0;\n"                                                               \
               "wgmma.mma_async.sync.aligned.m64n" #n types                           \
               " {%0" GPUKERN_REST_##n(GPUKERN_NAME) "}, " operands ", p" flags "; }" \
               : first(d[0]) GPUKERN_REST_##n(kind)                                   \
               : __VA_ARGS__)
#define GPUKERN_ISSUE(n, types, operands, add, transposes, ...) \
  GPUKERN_ISSUE_INTO(GPUKERN_FLOAT, "+f", n, types, operands, add, ", 1, 1" transposes, __VA_ARGS__)

// `operands`, `add` and `transposes` name the inputs, which are numbered after the sums.
#define GPUKERN_WGMMA_OF(n, A, operands, add, transposes, ...)                           \
  template <>                                                                            \
  struct Wgmma<n, A> {                                                                   \
    template <Input kInput, bool kAKMajor, bool kBKMajor, class Sum>                     \
    __device__ static void issue(Sum* d, A a, uint64_t b, bool accumulate) {             \
      if constexpr (kInput == Input::f16) {                                              \
        GPUKERN_ISSUE(n, "k16.f32.f16.f16", operands, add, transposes, __VA_ARGS__);     \
      } else if constexpr (kInput == Input::bf16) {                                      \
        GPUKERN_ISSUE(n, "k16.f32.bf16.bf16", operands, add, transposes, __VA_ARGS__);   \
      } else if constexpr (kInput == Input::tf32) {                                      \
        GPUKERN_ISSUE(n, "k8.f32.tf32.tf32", operands, add, "", __VA_ARGS__);            \
      } else if constexpr (kInput == Input::e4m3) {                                      \
        GPUKERN_ISSUE(n, "k32.f32.e4m3.e4m3", operands, add, "", __VA_ARGS__);           \
      } else if constexpr (kInput == Input::e5m2) {                                      \
        GPUKERN_ISSUE(n, "k32.f32.e5m2.e5m2", operands, add, "", __VA_ARGS__);           \
      } else if constexpr (kInput == Input::e4m3_e5m2) {                                 \
        GPUKERN_ISSUE(n, "k32.f32.e4m3.e5m2", operands, add, "", __VA_ARGS__);           \
      } else if constexpr (kInput == Input::e5m2_e4m3) {                                 \
        GPUKERN_ISSUE(n, "k32.f32.e5m2.e4m3", operands, add, "", __VA_ARGS__);           \
      } else {                                                                           \
        GPUKERN_ISSUE_INTO(GPUKERN_INTEGER, "+r", n, "k32.s32.s8.s8", operands, add, "", \
                           __VA_ARGS__);                                                 \
      }                                                                                  \
    }                                                                                    \
  }
#define GPUKERN_WGMMA(n, ...)                                                      \
  GPUKERN_WGMMA_OF(n, uint64_t, __VA_ARGS__, "l"(a), "l"(b), "r"(int{accumulate}), \
                   "n"(int{!kAKMajor}), "n"(int{!kBKMajor}))

#define GPUKERN_WGMMA_OF_FRAGMENT(n, ...)                                                       \
  GPUKERN_WGMMA_OF(n, Fragment, __VA_ARGS__, "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), \
                   "r"(a.words[3]), "l"(b), "r"(int{accumulate}), "n"(int{!kBKMajor}))

GPUKERN_WGMMA(8, "%4, %5", "%6", ", %7, %8");
GPUKERN_WGMMA(16, "%8, %9", "%10", ", %11, %12");
GPUKERN_WGMMA(24, "%12, %13", "%14", ", %15, %16");
GPUKERN_WGMMA(32, "%16, %17", "%18", ", %19, %20");
GPUKERN_WGMMA(40, "%20, %21", "%22", ", %23, %24");
GPUKERN_WGMMA(48, "%24, %25", "%26", ", %27, %28");
GPUKERN_WGMMA(56, "%28, %29", "%30", ", %31, %32");
GPUKERN_WGMMA(64, "%32, %33", "%34", ", %35, %36");
GPUKERN_WGMMA(72, "%36, %37", "%38", ", %39, %40");
GPUKERN_WGMMA(80, "%40, %41", "%42", ", %43, %44");
GPUKERN_WGMMA(88, "%44, %45", "%46", ", %47, %48");
GPUKERN_WGMMA(96, "%48, %49", "%50", ", %51, %52");
GPUKERN_WGMMA(104, "%52, %53", "%54", ", %55, %56");
GPUKERN_WGMMA(112, "%56, %57", "%58", ", %59, %60");
GPUKERN_WGMMA(120, "%60, %61", "%62", ", %63, %64");
GPUKERN_WGMMA(128, "%64, %65", "%66", ", %67, %68");
GPUKERN_WGMMA(136, "%68, %69", "%70", ", %71, %72");
GPUKERN_WGMMA(144, "%72, %73", "%74", ", %75, %76");
GPUKERN_WGMMA(152, "%76, %77", "%78", ", %79, %80");
GPUKERN_WGMMA(160, "%80, %81", "%82", ", %83, %84");
GPUKERN_WGMMA(168, "%84, %85", "%86", ", %87, %88");
GPUKERN_WGMMA(176, "%88, %89", "%90", ", %91, %92");
GPUKERN_WGMMA(184, "%92, %93", "%94", ", %95, %96");
GPUKERN_WGMMA(192, "%96, %97", "%98", ", %99, %100");
GPUKERN_WGMMA(200, "%100, %101", "%102", ", %103, %104");
GPUKERN_WGMMA(208, "%104, %105", "%106", ", %107, %108");
GPUKERN_WGMMA(216, "%108, %109", "%110", ", %111, %112");
GPUKERN_WGMMA(224, "%112, %113", "%114", ", %115, %116");
GPUKERN_WGMMA(256, "%128, %129", "%130", ", %131, %132");

GPUKERN_WGMMA_OF_FRAGMENT(32, "{%16, %17, %18, %19}, %20", "%21", ", %22");
GPUKERN_WGMMA_OF_FRAGMENT(64, "{%32, %33, %34, %35}, %36", "%37", ", %38");
GPUKERN_WGMMA_OF_FRAGMENT(96, "{%48, %49, %50, %51}, %52", "%53", ", %54");
GPUKERN_WGMMA_OF_FRAGMENT(128, "{%64, %65, %66, %67}, %68", "%69", ", %70");
GPUKERN_WGMMA_OF_FRAGMENT(160, "{%80, %81, %82, %83}, %84", "%85", ", %86");
GPUKERN_WGMMA_OF_FRAGMENT(192, "{%96, %97, %98, %99}, %100", "%101", ", %102");
GPUKERN_WGMMA_OF_FRAGMENT(224, "{%112, %113, %114, %115}, %116", "%117", ", %118");
GPUKERN_WGMMA_OF_FRAGMENT(256, "{%128, %129, %130, %131}, %132", "%133", ", %134");

}  // namespace gpukern::cuda::hopper
