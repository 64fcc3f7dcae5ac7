// A consumer warpgroup's loop over k: from full stages to the sums of 64 rows of the tile.
#pragma once

#include <type_traits>

#include "cuda/hopper/fragments.cuh"
#include "cuda/hopper/pipeline.cuh"
#include "cuda/hopper/scales.cuh"
#include "cuda/hopper/weights.cuh"
#include "cuda/hopper/wgmma.cuh"

namespace gpukern::cuda::hopper {

template <Input kInput>
using InputTag = std::integral_constant<Input, kInput>;

template <class S>
struct Consumer {
  using Sums = float[S::kSums];

  Stage<S> stage;
  int warp;
  int partner;  // the rank that this lane tells of a free stage, or -1

  // Types, layouts and widths are part of the instruction, so each has a copy of the inner loop.
  __device__ __forceinline__ void multiply(const GemmArguments& args, const Work& work,
                                           Sums& sums) {
    const int steps = work.steps;
    if constexpr (is_8bit(S::kMath)) {
      TileScales<S> scales(args.narrow, work, warp * kWarpRows);
      if constexpr (S::kMath == Math::int8) {
        multiply_integers(scales, args.c.exact, steps, sums);
      } else {
        const Narrow& x = args.narrow;
        if (x.a_type == DType::e4m3 && x.b_type == DType::e4m3 && !x.a_scales.varies &&
            !x.b_scales.varies) {
          multiply_bytes<Input::e4m3, false>(scales, steps, sums);
        } else {
          with_input(x, [&](auto input) {
            multiply_bytes<decltype(input)::value, true>(scales, steps, sums);
          });
        }
        scales.apply(sums, sums);
      }
    } else if constexpr (S::kMath == Math::weights) {
      const Weights kind = kind_of(args.narrow);
      if (kind == Weights::int8_by_line)
        return multiply_weights<Weights::int8_by_line>(args, work, sums);
      if (kind == Weights::int4) return multiply_weights<Weights::int4>(args, work, sums);
      multiply_weights<Weights::other>(args, work, sums);
    } else if constexpr (S::kMath == Math::tf32 && S::kTransposed) {
      with_width<S::kN>(args.width, [&](auto width) {
        const Tf32Loader loader(warp * kWarpRows);
        multiply_fragments<Input::tf32, decltype(width)::value>(loader, steps, sums);
      });
    } else if constexpr (S::kMath == Math::tf32) {
      multiply_plain<Input::tf32, S::kN, true, true>(steps, sums);
    } else {
      with_constant(args.a.k_major, [&](auto a_k_major) {
        constexpr bool kAKMajor = decltype(a_k_major)::value;
        if constexpr (S::kTransposed) {
          with_width<S::kN>(args.width, [&](auto width) {
            multiply_by_type<decltype(width)::value, kAKMajor, true>(args, steps, sums);
          });
        } else {
          with_constant(args.b.k_major, [&](auto b_k_major) {
            multiply_by_type<S::kN, kAKMajor, decltype(b_k_major)::value>(args, steps, sums);
          });
        }
      });
    }
  }

 private:
  template <class Body>
  __device__ __forceinline__ static void with_constant(bool value, Body body) {
    value ? body(std::true_type{}) : body(std::false_type{});
  }

  template <class Body>
  __device__ __forceinline__ static void with_input(const Narrow& types, Body body) {
    const bool a_wide = types.a_type == DType::e5m2, b_wide = types.b_type == DType::e5m2;
    if (types.a_type == DType::i8) return body(InputTag<Input::s8>{});
    if (!a_wide) return b_wide ? body(InputTag<Input::e4m3_e5m2>{}) : body(InputTag<Input::e4m3>{});
    b_wide ? body(InputTag<Input::e5m2>{}) : body(InputTag<Input::e5m2_e4m3>{});
  }

  template <int kWidest, class Body>
  __device__ __forceinline__ static void with_width(int width, Body body) {
    if constexpr (kWidest > least_width_of(S::kMath, S::kN)) {
      if (width < kWidest) return with_width<kWidest - S::kWidthStep>(width, body);
    }
    body(std::integral_constant<int, kWidest>{});
  }

  __device__ Stage<S> acquire() {
    const Stage<S> taken = stage;
    taken.full().wait(taken.parity);
    stage.advance();
    return taken;
  }

  // wgmma shares TMA's view of memory, and has consumed any other loads, so no proxy fence is due.
  __device__ void release(Barrier empty) const {
    if (partner >= 0) empty.arrive_in_block(partner);
  }

  template <int kWidth, bool kAKMajor, bool kBKMajor>
  __device__ __forceinline__ void multiply_by_type(const GemmArguments& args, int steps,
                                                   Sums& sums) {
    if constexpr (S::kMath == Math::terms) {
      multiply_terms<kWidth, kAKMajor, kBKMajor>(steps, sums);
    } else if (args.bfloat16) {
      multiply_plain<Input::bf16, kWidth, kAKMajor, kBKMajor>(steps, sums);
    } else {
      multiply_plain<Input::f16, kWidth, kAKMajor, kBKMajor>(steps, sums);
    }
  }

  // Keeps one step in flight while it frees the stage of the step before.
  template <Input kInput, int kWidth, bool kAKMajor, bool kBKMajor, class Sum>
  __device__ __forceinline__ void multiply_plain(int steps, Sum* sums) {
    __builtin_assume(steps > 0);  // a path around the loop makes ptxas serialise every wgmma
    const int panel_offset = warp / 4 * kPanelBytes;
    Barrier previous{};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const Stage<S> current = acquire();
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < kInstructionsPerStep; ++i) {
        Wgmma<kWidth>::template issue<kInput, kAKMajor, kBKMajor>(
            sums, Descriptor<kAKMajor, kPanel>::at(current.a() + panel_offset, i),
            Descriptor<kBKMajor, kWidth>::at(current.b(), i), step > 0 || i > 0);
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > 0) release(previous);
      previous = current.empty();
    }
    wgmma_finish<kWidth>(sums);
    release(previous);
  }

  __device__ __forceinline__ void multiply_integers(const TileScales<S>& scales, bool exact,
                                                    int steps, Sums& sums) {
    int32_t totals[S::kSums] = {};  // Or ptxas would keep them from one tile to the next.
    multiply_plain<Input::s8, S::kN, true, true>(steps, totals);
    if (!exact) return scales.apply(totals, sums);
#pragma unroll
    for (int i = 0; i < S::kSums; ++i) sums[i] = __int_as_float(totals[i]);
  }

  // float8 instructions keep about 14 bits of a sum, so each step's starts from zero. While one
  // warpgroup adds those to its totals, the other's instructions run.
  template <Input kInput, bool kScalesMayVary>
  __device__ __forceinline__ void multiply_bytes(TileScales<S>& scales, int steps, Sums& sums) {
    constexpr int kWidth = part_width_of(S::kN);
    const int panel_offset = warp / 4 * kPanelBytes;
#pragma unroll
    for (float& sum : sums) sum = 0;
    stage.full().wait(stage.parity);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const Stage<S> current = stage;
#pragma unroll
      for (int first = 0; first < S::kN; first += kWidth) {
        std::conditional_t<kInput == Input::s8, int32_t, float> fresh[kWidth / 2];
        wgmma_begin();
#pragma unroll
        for (int i = 0; i < kInstructionsPerStep; ++i) {
          Wgmma<kWidth>::template issue<kInput, true, true>(
              fresh, Descriptor<true, kPanel>::at(current.a() + panel_offset, i),
              Descriptor<true, kWidth>::at(current.b() + first * kStepBytes, i), i > 0);
        }
        wgmma_commit();
        const float2 factors = kScalesMayVary ? scales.take_factors(first / kWidth) : float2{1, 1};
        if (first + kWidth ==
            S::kN) {  // Waiting for the next stage now takes no time from the adding.
          stage.advance();
          if (step + 1 < steps) stage.full().wait(stage.parity);
        }
        wgmma_finish<kWidth>(fresh);
        if (first + kWidth == S::kN) release(current.empty());
#pragma unroll
        for (int i = 0; i < kWidth / 2; ++i) {
          sums[first / 2 + i] += float(fresh[i]) * (i % 4 < 2 ? factors.x : factors.y);
        }
      }
    }
  }

  template <Weights kKind, int kWidth = S::kN>
  __device__ __forceinline__ void multiply_weights(const GemmArguments& args, const Work& work,
                                                   Sums& sums) {
    if constexpr (kWidth > S::kWidthStep) {
      if (args.width < kWidth)
        return multiply_weights<kKind, kWidth - S::kWidthStep>(args, work, sums);
    }
    WeightLoader<kKind> loader(args.narrow, work, warp * kWarpRows);
    if (args.bfloat16) {
      multiply_fragments<Input::bf16, kWidth>(loader, work.steps, sums);
    } else {
      multiply_fragments<Input::f16, kWidth>(loader, work.steps, sums);
    }
    loader.template finish<kWidth / 2>(sums);
  }

  // For an a that passes through registers: half a step loads while a half is in
  // flight.
  template <Input kInput, int kWidth, class Loader>
  __device__ __forceinline__ void multiply_fragments(Loader& loader, int steps, Sums& sums) {
    static_assert(kInstructionsPerStep == 4);
    const auto start_half = [&](const Stage<S>& of, int i, bool accumulate) {
      Fragment two[2];
      loader.template load<kInput>(of.a(), i, two);
      wgmma_begin();
      issue<kInput, kWidth, true>(sums, two[0], of, i, accumulate);
      issue<kInput, kWidth, true>(sums, two[1], of, i + 1, true);
      wgmma_commit();
      if constexpr (S::kMath == Math::weights) loader.prepare();
      wgmma_wait<1>();
    };
    // The first step is outside the loop, or ptxas would hold each width's fragments all the time.
    Stage<S> current = acquire();
    const bool never = steps < 0;  // Given a constant here, ptxas serialises every wgmma.
    start_half(current, 0, never), start_half(current, 2, true);
#pragma unroll 1
    for (int step = 1; step < steps; ++step) {
      const Barrier previous = current.empty();
      current = acquire();
      start_half(current, 0, true);
      release(previous);
      start_half(current, 2, true);
    }
    wgmma_finish<kWidth>(sums);
    release(current.empty());
  }

  // Six of the nine products of terms reach float32's last bit. Tensor cores truncate as they add,
  // so the smallest come first, and each step's result moves to a sum that rounds to nearest. A
  // wgmma fed from registers takes at least about 45 clocks, which hides another warpgroup's split.
  template <int kWidth, bool kAKMajor, bool kBKMajor>
  __device__ __forceinline__ void multiply_terms(int steps, Sums& sums) {
    const PairLoader<kAKMajor> loader(warp * kWarpRows);
#pragma unroll
    for (float& sum : sums) sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      StepPairs pairs;
      const Stage<S> high = acquire();
      loader.load(high.a(), 0, pairs);
      const Stage<S> middle = acquire();
      loader.load(middle.a(), 1, pairs);
      const TermFragments a(pairs);
      const Stage<S> low = acquire();

      float fresh[kWidth / 2];
      const auto add = [&](const Fragment* term, const Stage<S>& b, bool accumulate = true) {
#pragma unroll
        for (int i = 0; i < kInstructionsPerStep; ++i) {
          issue<Input::bf16, kWidth, kBKMajor>(fresh, term[i], b, i, accumulate || i > 0);
        }
      };
      wgmma_begin();
      add(a.low, high, false), add(a.high, low), add(a.middle, middle);
      add(a.middle, high), add(a.high, middle), add(a.high, high);
      wgmma_commit();
      wgmma_finish<kWidth>(fresh);
      release(high.empty()), release(middle.empty()), release(low.empty());
#pragma unroll
      for (int i = 0; i < kWidth / 2; ++i) sums[i] += fresh[i] * a.restoring[i / 2 % 2];
    }
  }

  template <Input kInput, int kWidth, bool kBKMajor>
  __device__ static void issue(float* sums, Fragment a, const Stage<S>& b, int instruction,
                               bool accumulate) {
    Wgmma<kWidth, Fragment>::template issue<kInput, true, kBKMajor>(
        sums, a, Descriptor<kBKMajor, kWidth>::at(b.b(), instruction), accumulate);
  }
};

}  // namespace gpukern::cuda::hopper
