// Lines of a narrow operand as floats that the cube can multiply, a tile at a time, on a vector
// core. Scales that vary along k go in here, since they cannot be taken out of the sums.
#pragma once

#include "ascend/kernels/tile_stream.h"

namespace gpukern::ascend {

template <class T>
class Widening {
 public:
  // `strides` are the operand's, in bytes.
  PTO_INTERNAL Widening(TileStream& stream, const OperandArgs& x, const Strides& strides,
                        int64_t product, int64_t inner)
      : stream_(stream), x_(x), strides_(strides), product_(product), inner_(inner) {}

  // `lines` lines from `first` on, over `depth` of k. In `target` they are a panel's depth apart.
  PTO_INTERNAL void run(__gm__ T* target, int64_t first, int lines, int64_t k, int depth) {
    // A vector operand starts on a 32-byte block, so other groups of k each get a tile.
    const int64_t group = x_.scales.depth;
    const int64_t reach = group * (group % kBlockFloats == 0 ? kMostGroups : 1);
    for (int done = 0; done < lines; done += kLines) {
      line_ = first + done, lines_ = at_most(kLines, lines - done);
      for (k_ = k; k_ < k + depth; k_ += depth_) {
        depth_ = at_most(static_cast<int>(k + depth - k_), reach - k_ % group);
        const uint32_t input = stream_.next_input();
        load_values(input);
        if (is_scaled()) load_scales(input + kCount);
        stream_.await_input();
        widen(stream_.next_output(), input);
        stream_.release_input();
        stream_.store<Lines<T, kLines, kDepth>, T>(target + done * kDepth + (k_ - k), depth_,
                                                   lines_, kDepth);
      }
    }
  }

 private:
  static constexpr int kLines = 32, kDepth = kPanelDepth<T>, kCount = kLines * kDepth;
  static constexpr int kBlockFloats = kBlockBytes / sizeof(float), kMostGroups = 8;
  // An input holds the values, and then each group's scales. Unless they lie side by side, the
  // transfer leaves every one in a block of its own.
  using Spread = Lines<float, kLines, kBlockFloats>;
  static_assert(kCount + kMostGroups * Spread::kBytes <= TileStream::kTileBytes);
  static constexpr uint32_t kFloats = TileStream::kFirstFree,
                            kHalves = kFloats + kCount * sizeof(float),
                            kFactors = kHalves + kCount * sizeof(half);

  PTO_INTERNAL bool is_scaled() const { return x_.scales.array.address != 0; }
  PTO_INTERNAL int span() const { return (lines_ - 1) * kDepth + depth_; }
  // Where in the tile the group of k that holds `offset` ends.
  PTO_INTERNAL int group_end(int offset) const {
    return at_most(depth_, int64_t{offset} + x_.scales.depth - (k_ + offset) % x_.scales.depth);
  }

  PTO_INTERNAL void load_values(uint32_t target) const {
    const int64_t pitch = strides_.leading;
    __gm__ uint8_t* const line =
        as<uint8_t>(x_.address) + offset_of(strides_, product_, inner_) + line_ * pitch;
    if (x_.dtype == DType::i4) {
      Lines<uint8_t, kLines, kDepth / 2>::load(target, line + k_ / 2, (depth_ + 1) / 2, lines_,
                                               pitch);
    } else {
      Lines<uint8_t, kLines, kDepth>::load(target, line + k_, depth_, lines_, pitch);
    }
  }

  // Lines that share a scale each fetch it, since a transfer cannot repeat an element.
  PTO_INTERNAL void load_scales(uint32_t target) const {
    const ScalesArgs& scales = x_.scales;
    const int at_once = scales.lines == 1 ? lines_ : 1;
    for (int offset = 0; offset < depth_; offset = group_end(offset), target += Spread::kBytes) {
      __gm__ float* const group =
          as<float>(scales.array.address) + (k_ + offset) / scales.depth * scales.array.strides[2];
      for (int line = 0; line < lines_; line += at_once) {
        __gm__ float* const first = group + scale_index(scales, product_, inner_, line_ + line);
        if (side_by_side(scales)) {
          Line<float, kLines>::load(target, first, lines_);
        } else {
          Spread::load(target + line * kBlockBytes, first, 1, at_once, scales.array.strides[3]);
        }
      }
    }
  }

  // Every narrow type is exact in float16, and goes there first.
  PTO_INTERNAL void widen(uint32_t output, uint32_t input) const {
    constexpr bool kRounds = !std::is_same<T, float>::value;
    const bool halves_do = std::is_same<T, half>::value && !is_scaled();
    const uint32_t halves = halves_do ? output : kHalves, floats = kRounds ? kFloats : output;
    if (x_.dtype == DType::i4) {
      nibbles_to_halves(halves, input);
    } else {
      bytes_to_halves<kCount>(halves, input, kFloats, x_.dtype, span());
    }
    if (halves_do) return;
    GPUKERN_VECTOR((convert<float, half, kCount>(floats, halves, span())));
    if (is_scaled()) scale(floats, input + kCount);
    if constexpr (kRounds) {
      GPUKERN_VECTOR((convert<T, float, kCount>(output, floats, span())));
    }
  }

  // The compiler's own instruction, since not every PTO has int4. Each repeat turns two blocks of
  // 32 bytes into eight.
  PTO_INTERNAL void nibbles_to_halves(uint32_t target, uint32_t source) const {
    auto to = Line<half, kCount>::at(target, span());
    auto from = Line<uint8_t, kCount / 2>::at(source, (span() + 1) / 2);
    __ubuf__ void* const nibbles = from.data();
    GPUKERN_VECTOR(vconv_s42f16(to.data(), nibbles, repeats_of(span()), 1, 1, 8, 2));
  }

  PTO_INTERNAL void scale(uint32_t floats, uint32_t scales) const {
    auto factors = place<Factors<kLines>>(kFactors, lines_, 1);
    auto unused = Spread::at(kFactors + Spread::kBytes, 1, lines_);
    for (int offset = 0; offset < depth_; offset = group_end(offset), scales += Spread::kBytes) {
      const bool ready = side_by_side(x_.scales);
      if (!ready) {
        auto spread = Spread::at(scales, 1, lines_);
        GPUKERN_VECTOR(TROWSUM(factors, spread, unused));  // Sums of one term close the gaps.
      }
      scale_lines<kLines, kDepth>(floats + offset * sizeof(float), ready ? scales : kFactors,
                                  group_end(offset) - offset, lines_);
    }
  }

  TileStream& stream_;
  const OperandArgs& x_;
  const Strides& strides_;
  const int64_t product_, inner_;
  int64_t line_, k_;  // of the tile in hand
  int lines_, depth_;
};

}  // namespace gpukern::ascend
