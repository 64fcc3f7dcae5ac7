// The real runtime picks the current card's code out of a fat binary. Here matrix.hip is compiled
// once for each card, with its one entry point renamed, and this picks among those.
#include "hip/launchers.h"
#include "runtime.h"

namespace gpukern::hip {

MatrixLaunchers gfx928_launchers(), gfx950_launchers(), gfx1100_launchers(), gfx1201_launchers();

MatrixLaunchers matrix_launchers() {
  const std::string& arch = emulator::cards()[emulator::current_ordinal()].arch;
  if (arch == "gfx928") return gfx928_launchers();
  if (arch == "gfx950") return gfx950_launchers();
  return arch == "gfx1100" ? gfx1100_launchers() : gfx1201_launchers();
}

}  // namespace gpukern::hip
