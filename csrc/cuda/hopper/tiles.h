// The instances of the kernel, in families that take the same problems.
#pragma once

#include <vector>

#include "core/contract/kernel.h"
#include "cuda/hopper/arguments.h"

namespace gpukern::cuda::hopper {

struct Family {
  const char* prefix;  // of its kernels' names
  std::vector<GemmKernel> kernels;
};

// Only lines of k can be cut as finely as a transposed kernel's widths are. TF32 needs them too.
inline Layouts a_layouts_of(const GemmKernel& kernel) {
  return kernel.transposed || kernel.math == Math::tf32 || is_8bit(kernel.math)
             ? Layouts::row_major
             : Layouts::either_major;
}

inline Layouts b_layouts_of(const GemmKernel& kernel) {
  if (kernel.math > Math::terms) return Layouts::column_major;
  if (kernel.math != Math::tf32) return Layouts::either_major;
  return kernel.transposed ? Layouts::row_major : Layouts::column_major;
}

// For aligned 16-bit operands: enough shapes for the last wave to be nearly full.
inline std::vector<GemmKernel> half_tiles() {
  return {
      gemm_kernel<Math::half, 128, 256>(),
      gemm_kernel<Math::half, 192, 192>(),
      gemm_kernel<Math::half, 128, 192>(),
      gemm_kernel<Math::half, 192, 128>(),
      gemm_kernel<Math::half, 128, 160>(),
      gemm_kernel<Math::half, 64, 256>(),
      gemm_kernel<Math::half, 128, 128>(),
      gemm_kernel<Math::half, 128, 96>(),
      gemm_kernel<Math::half, 64, 128>(),
      gemm_kernel<Math::half, 128, 64>(),
      gemm_kernel<Math::half, 64, 64>(),
      gemm_kernel<Math::half, 128, 32>(),
      gemm_kernel<Math::half, 64, 32>(),
      gemm_kernel<Math::half, 64, 16>(),
      gemm_kernel<Math::half, 128, 224, kTransposed>(),
      gemm_kernel<Math::half, 192, 128, kTransposed>(),
      gemm_kernel<Math::half, 128, 128, kTransposed>(),
      gemm_kernel<Math::half, 64, 128, kTransposed>(),
  };
}

inline std::vector<GemmKernel> split_tiles() {
  return {
      gemm_kernel<Math::terms, 128, 128>(),
      gemm_kernel<Math::terms, 128, 64>(),
      gemm_kernel<Math::terms, 64, 64>(),
      gemm_kernel<Math::terms, 128, 128, kTransposed>(),
  };
}

inline std::vector<GemmKernel> tf32_tiles() {
  return {
      gemm_kernel<Math::tf32, 128, 256>(),
      gemm_kernel<Math::tf32, 128, 128>(),
      gemm_kernel<Math::tf32, 64, 64>(),
      gemm_kernel<Math::tf32, 128, 256, kTransposed>(),
      gemm_kernel<Math::tf32, 64, 128, kTransposed>(),
  };
}

inline std::vector<GemmKernel> int8_tiles() {
  return {
      gemm_kernel<Math::int8, 128, 256>(), gemm_kernel<Math::int8, 128, 192>(),
      gemm_kernel<Math::int8, 128, 128>(), gemm_kernel<Math::int8, 128, 64>(),
      gemm_kernel<Math::int8, 64, 128>(),  gemm_kernel<Math::int8, 64, 64>(),
      gemm_kernel<Math::int8, 64, 32>(),
  };
}

inline std::vector<GemmKernel> byte_tiles() {
  return {
      gemm_kernel<Math::bytes, 128, 256>(), gemm_kernel<Math::bytes, 128, 192>(),
      gemm_kernel<Math::bytes, 128, 128>(), gemm_kernel<Math::bytes, 128, 96>(),
      gemm_kernel<Math::bytes, 64, 128>(),  gemm_kernel<Math::bytes, 64, 64>(),
      gemm_kernel<Math::bytes, 64, 32>(),
  };
}

inline std::vector<GemmKernel> weight_tiles() {
  return {
      gemm_kernel<Math::weights, 128, 256, kTransposed>(),
      gemm_kernel<Math::weights, 128, 64, kTransposed>(),
  };
}

// Larger products can afford a launch for each operand's repacking, and so use any of the others.
inline std::vector<GemmKernel> unaligned_tiles() {
  return {gemm_kernel<Math::half, 64, 128>(), gemm_kernel<Math::half, 64, 64>()};
}

inline std::vector<Family> families() {
  const auto rewriting = [](std::vector<GemmKernel> kernels) {
    for (GemmKernel& kernel : kernels) kernel.rewrites = true;
    return kernels;
  };
  return {{"wgmma_", half_tiles()},
          {"wgmma_split_", rewriting(split_tiles())},
          {"wgmma_tf32_", tf32_tiles()},
          {"wgmma_int8_", int8_tiles()},
          {"wgmma_8bit_", byte_tiles()},
          {"wgmma_widening_", weight_tiles()},
          {"wgmma_unaligned_", rewriting(unaligned_tiles())}};
}

}  // namespace gpukern::cuda::hopper
