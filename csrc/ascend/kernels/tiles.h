// What both kinds of core share: tiles at fixed addresses, and views of global memory.
#pragma once

#include <type_traits>

#include "ascend/kernels/entry.h"

namespace gpukern::ascend {

using namespace pto;

// The standard library's functions, and core's, are for the host only.
PTO_INTERNAL int64_t divide_up(int64_t x, int64_t y) { return (x + y - 1) / y; }
PTO_INTERNAL int at_most(int limit, int64_t x) { return x < limit ? static_cast<int>(x) : limit; }

PTO_INTERNAL int64_t offset_of(const Strides& strides, int64_t product, int64_t inner) {
  return product / inner * strides.outer + product % inner * strides.inner;
}

template <class T>
constexpr int kPanelDepth = kPanelDepthBytes / sizeof(T);

// From a pointer or an address.
template <class T, class Bytes>
PTO_INTERNAL __gm__ T* as(Bytes bytes) {
  return reinterpret_cast<__gm__ T*>(bytes);
}

// A tile at a byte address of its buffer, of which `rows` x `cols` are in use.
template <class Storage>
PTO_INTERNAL Storage place(uint32_t address, int rows, int cols) {
  Storage tile(rows, cols);
  TASSIGN(tile, address);
  return tile;
}

using MatrixShape = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;

template <class T, bool kColumnMajor = false>
struct Global {
  using Steps = pto::Stride<1, 1, 1, kColumnMajor ? 1 : DYNAMIC, kColumnMajor ? DYNAMIC : 1>;
  using Tensor = GlobalTensor<T, MatrixShape, Steps, kColumnMajor ? Layout::DN : Layout::ND>;

  PTO_INTERNAL static Tensor matrix(__gm__ T* data, int rows, int cols, int64_t leading) {
    return Tensor(data, MatrixShape(rows, cols), Steps(leading));
  }
};

}  // namespace gpukern::ascend
