// The kernel for stacks and thin products, with its patches on the tensor cores.
#include "cuda/general/ptx.cuh"

#include "cuda/general/launchers.h"
#include "cuda/general/mma_shapes.h"
#include "simt/thin_matmul.h"

namespace gpukern::cuda {

// Lines may start anywhere, so a lane gathers its operands one by one. Any order of k will do if
// both operands use it, and this one has neighbouring lanes read neighbours.
template <class T>
struct MmaPatch {
  using Element = T;
  using Lines = simt::ThinLines<T, 2>;
  static constexpr simt::PatchShape kShape = kMmaPatch;
  static constexpr int kLines = 2, kCols = 4;

  static __device__ __forceinline__ int line_of(int patch, int, int i) {
    return 16 * patch + 8 * i + threadIdx.x % 32 / 4;
  }
  static __device__ __forceinline__ int col_of(int patch, int, int j) {
    return 16 * patch + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
  }

  static __device__ __forceinline__ int first_term() { return threadIdx.x % 4; }

  static __device__ __forceinline__ void multiply(const Lines& a, const Lines& b, int terms,
                                                  float (&sums)[8]) {
    const auto pair = [&](const Lines& x, int line, int half) {
      const auto bits = [&](int k) { return simt::load<uint16_t>(&x.at(line, min(k, terms - 1))); };
      const uint32_t inside = 8 * half + 4 < terms ? ~0u : 8 * half < terms ? 0xffff : 0;
      return __byte_perm(bits(8 * half), bits(8 * half + 4), 0x5410) & inside;
    };
    const uint32_t rows[] = {pair(a, 0, 0), pair(a, 1, 0), pair(a, 0, 1), pair(a, 1, 1)};
#pragma unroll
    for (int j = 0; j < 4; j += 2) {
      float d[] = {sums[j], sums[j + 1], sums[j + 4], sums[j + 5]};
      ptx::Mma<T>::run(d, rows, {pair(b, j / 2, 0), pair(b, j / 2, 1)});
      sums[j] = d[0], sums[j + 1] = d[1], sums[j + 4] = d[2], sums[j + 5] = d[3];
    }
  }
};

cudaError_t launch_mma_thin(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                            const simt::ThinPlan& plan, simt::Split split, Address workspace) {
  const auto launch = problem.dtype == DType::f16
                          ? simt::launch_thin_matmul_with<MmaPatch<__half>, Vendor>
                          : simt::launch_thin_matmul_with<MmaPatch<__nv_bfloat16>, Vendor>;
  return on_stream(gpu, stream, [&](Vendor& v) { launch(v, problem, plan, split, workspace); });
}

}  // namespace gpukern::cuda
