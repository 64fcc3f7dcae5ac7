// Prints the most lanes that any access of the 16-bit matrix kernel's loop sends to one bank of LDS
// in one clock. LDS has 32 banks of 4 bytes, and serves a wave's lanes in fixed groups of 128
// bytes.
#include <cstdio>
#include <set>

#include "hip/kernels/slab_loader.h"

using namespace gpukern::hip;

namespace {

using Groups = std::vector<std::vector<int>>;

Groups neighbours(int size, int lanes) {
  Groups groups(lanes / size);
  for (int lane = 0; lane < lanes; ++lane) groups[lane / size].push_back(lane);
  return groups;
}

// AMD's groups for 16-byte reads: lanes 0 to 3 with 20 to 23, 4 to 7 with 16 to 19, and so on.
Groups crossed(int lanes) {
  Groups groups(lanes / 8);
  for (int lane = 0; lane < lanes; ++lane) {
    groups[lane / 32 * 4 + (lane % 16 / 4 ^ lane / 16 % 2)].push_back(lane);
  }
  return groups;
}

size_t worst = 0;

// Lanes that read the same word share one access.
void access(const Groups& groups, int words, const std::function<int(int lane)>& first_word) {
  for (const auto& group : groups) {
    std::set<int> banks[32];
    for (int lane : group) {
      for (int word = first_word(lane); word < first_word(lane) + words; ++word) {
        banks[word % 32].insert(word);
        worst = std::max(worst, banks[word % 32].size());
      }
    }
  }
}

template <int kRunCount>
struct Lines {
  using Operand = Chunk;
  static constexpr int kRuns = kRunCount;
  static constexpr int run_of(int lane) { return group_of(lane) % kRuns; }
};

template <int kLines, int kRuns>
void read(int wave) {
  using Lanes = Fragment<Lines<kRuns>>;
  for (const Groups& groups : {neighbours(8, wave), crossed(wave)}) {
    for (int first = 0; first < kLines; first += kSide) {
      for (int i = 0; i < Lanes::kChunks; ++i) {
        access(groups, 4, [&](int lane) {
          return 4 * Slab<kLines>::slot_of(first + line_of(lane), Lanes::chunk_of(lane, i));
        });
      }
    }
  }
}

template <int kLines>
void check_slab() {
  using Loader = SlabLoader<2, kLines, 1, 512>;
  const auto word_of = [](int line, int depth) {
    return 4 * Slab<kLines>::slot_of(line, depth / Loader::kRun) + depth % Loader::kRun / 2;
  };
  for (int i = 0; i < 2; ++i) {
    access(neighbours(8, Loader::kThreadsPerSlab), 4, [&](int thread) {
      const auto at = Loader::position_of(true, thread, i);
      return word_of(at.line, at.depth);
    });
  }
  for (int line = 0; line < 8; ++line) {
    access(neighbours(32, Loader::kThreadsPerSlab), 1, [&](int thread) {
      const auto at = Loader::position_of(false, thread, 0);
      return word_of(at.line + line, at.depth);
    });
  }
  read<kLines, 4>(64);
  read<kLines, 2>(32);
  read<kLines, 1>(32);
}

}  // namespace

int main() {
  check_slab<32>(), check_slab<64>(), check_slab<128>(), check_slab<256>();
  std::printf("%zu-way\n", worst);
}
