#include "hip/architecture.h"

namespace gpukern::hip {
namespace {

// What units/ has code for.
constexpr MatrixUnit kGfx928 = {"mmac", 64, {16, 512}, {8, 128}, {}, {32, 1024}, {}};
constexpr MatrixUnit kGfx92a = {"mmac", 64, {16, 512}, {4, 64}, {}, {32, 1024}, {}};
constexpr MatrixUnit kGfx936 = {"mmac", 64, {16, 1024}, {8, 128}, {4, 64}, {32, 2048}, {}};
constexpr MatrixUnit kGfx946 = {"mmac", 64, {16, 1024}, {4, 128}, {}, {32, 2048}, {}};
constexpr MatrixUnit kCdna2 = {"mfma", 64, {16, 512}, {4, 128}, {4, 128}, {16, 512}, {}};
constexpr MatrixUnit kCdna3 = {"mfma", 64, {16, 1024}, {4, 128}, {4, 128}, {32, 2048}, {}, 512};
constexpr MatrixUnit kCdna4 = {"mfma",  64,         {32, 2048}, {4, 128},
                               {4, 64}, {64, 4096}, {32, 2048}, 512};
constexpr MatrixUnit kRdna3 = {"wmma", 32, {16, 512}, {}, {}, {16, 512}, {}};
constexpr MatrixUnit kRdna4 = {"wmma", 32, {16, 1024}, {}, {}, {16, 2048}, {16, 2048}};

// The first match counts.
constexpr Architecture kArchitectures[] = {
    {"gfx928", &kGfx928, 128, 64, 2, 5, 0, false},
    {"gfx92a", &kGfx92a, 128, 64, 2, 5, 0, false},
    {"gfx936", &kGfx936, 128, 128, 64, 12, 0, false},
    {"gfx938", &kGfx936, 128, 128, 64, 12, 0, false},
    {"gfx946", &kGfx946, 128, 128, 64, 12, 0, false},
    {"gfx90a", &kCdna2, 128, 64, 64, 7, 0, true},
    {"gfx942", &kCdna3, 128, 128, 64, 7, 256, true},
    {"gfx950", &kCdna4, 128, 128, 64, 10, 256, false},
    {"gfx110", &kRdna3, 256, 128, 2, 7, 96, false},
    {"gfx115", &kRdna3, 256, 128, 2, 4, 32, false},
    {"gfx120", &kRdna4, 256, 128, 2, 7, 64, false},
    {"gfx103", nullptr, 256, 128, 8, 5, 128, false},
};
constexpr Architecture kOther = {"", nullptr, 128, 64, 16, 8, 0, false};

}  // namespace

const Architecture& architecture_of(std::string_view name) {
  for (const Architecture& known : kArchitectures) {
    if (name.substr(0, known.prefix.size()) == known.prefix) return known;
  }
  return kOther;
}

}  // namespace gpukern::hip
