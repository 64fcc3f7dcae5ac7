// The smallest program that runs the matrix kernel on the emulator: one tile shape for each type,
// and a ragged product in each layout, in allocations with no room to spare. It prints its verdict.
#include <cstdio>
#include <vector>

#include "hip/kernels/tiled_matmul.h"
#include "hip/units/native.h"

using namespace gpukern;

namespace {

constexpr int kM = 131, kN = 37, kK = 100;

void require(hipError_t status) {
  if (status == hipSuccess) return;
  std::puts(hipGetErrorString(status));
  std::exit(1);
}

int value_at(int row, int col) { return (row * 7 + col * 3 + row * col) % 9 - 4; }

template <class T>
Matrix upload(DType dtype, int rows, int cols, bool column_major) {
  constexpr int kBytes = sizeof(T);
  const int leading = round_up(column_major ? rows : cols, 16 / kBytes);
  const int row_stride = column_major ? 1 : leading, col_stride = column_major ? leading : 1;
  std::vector<T> host(leading * (column_major ? cols : rows), T(kBytes == 1 ? 99 : NAN));
  for (int i = 0; i < rows * cols; ++i) {
    host[i / cols * row_stride + i % cols * col_stride] = T(value_at(i / cols, i % cols));
  }
  void* memory;
  require(hipMalloc(&memory, kBytes * host.size()));
  require(hipMemcpyAsync(memory, host.data(), kBytes * host.size(), hipMemcpyDefault, nullptr));
  return {Address::flat(memory), dtype, kBytes * row_stride, kBytes * col_stride};
}

constexpr int first_shape_of(DType dtype, int index = 0) {
  return hip::kMatrixShapes[index].dtype == dtype ? index : first_shape_of(dtype, index + 1);
}

template <class Unit, DType kType>
bool multiplies(bool a_column_major, bool b_column_major) {
  using T = typename Unit::Element;
  using Sum = typename Unit::Sum;
  constexpr int kShape = first_shape_of(kType), kSumBytes = sizeof(Sum);
  std::vector<Sum> c(kM * kN);
  void* memory;
  require(hipMalloc(&memory, kSumBytes * c.size()));
  MatmulProblem p;
  p.dtype = kType, p.out_dtype = kType == DType::i8 ? DType::i32 : accumulator_of(kType);
  p.m = kM, p.n = kN, p.k = kK;
  p.a = upload<T>(kType, kM, kK, a_column_major);
  p.b = upload<T>(kType, kK, kN, b_column_major);
  p.c = {Address::flat(memory), p.out_dtype, kSumBytes * kN, kSumBytes};

  hip::Stream stream = {nullptr};
  hip::Vendor vendor(stream);
  const auto kernel =
      +[](hip::ProductOf<T, kShape> product) { hip::TiledMatmul<Unit, kShape>::run(product); };
  const auto launch = [&](const auto& product, int64_t blocks) {
    vendor.launch(kernel, blocks, simt::kThreads, product);
  };
  if constexpr (kType == DType::i8) {
    simt::launch_narrow_product(vendor, p, hip::kMatrixShapes[kShape].tile, {}, {}, launch);
  } else {
    simt::launch_product<T>(vendor, p, hip::kMatrixShapes[kShape].tile, {}, {}, launch);
  }
  require(stream.status);
  require(hipMemcpyAsync(c.data(), memory, kSumBytes * c.size(), hipMemcpyDefault, nullptr));
  require(hipFree(memory));
  require(hipDeviceSynchronize());

  for (int i = 0; i < kM * kN; ++i) {
    int expected = 0;
    for (int k = 0; k < kK; ++k) expected += value_at(i / kN, k) * value_at(k, i % kN);
    if (c[i] != Sum(expected)) return false;
  }
  return true;
}

// Prints the type's name, if the card has its instruction.
template <class T, DType kType>
void try_type() {
  using Unit = hip::Unit<hip::Native, T>;
  if constexpr (Unit::kDepth > 0) {
    bool right = multiplies<Unit, kType>(false, true);
    for (int order : {0, 2, 3})
      right &= sizeof(T) == 1 || multiplies<Unit, kType>(order / 2, order % 2);
    std::printf("%s ", right ? name_of(kType) : "wrong sums");
  }
}

}  // namespace

int main() {
  try_type<_Float16, DType::f16>();
#ifdef ALL_TYPES
  try_type<float, DType::f32>(), try_type<double, DType::f64>(), try_type<int8_t, DType::i8>();
#endif
}
