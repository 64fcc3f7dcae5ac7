#include "kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/contract/elementwise.h"
#include "core/contract/half.h"
#include "core/contract/matmul_cost.h"
#include "queue.h"

namespace gpukern::mock {
namespace {

struct TiledRates {
  int concurrent_tiles;     // that the device works on at once
  double operations_per_s;  // of the whole device, on full tiles
  double bytes_per_s;
  double launch_s;
};

// A partial tile costs as much as a full one, and a partial wave as much as a full wave.
inline double tiled_cost(const MatmulProblem& p, Tile tile, const TiledRates& rates) {
  const double tiles = double(ceil_div(p.m, tile.m)) * ceil_div(p.n, tile.n) * p.products();
  const double slots = std::ceil(tiles / rates.concurrent_tiles) * rates.concurrent_tiles;
  const double operations = slots * 2.0 * tile.m * tile.n * round_up(p.k, tile.k);
  return rates.launch_s +
         std::max(operations / rates.operations_per_s, bytes_moved(p) / rates.bytes_per_s);
}

constexpr int kSplits = 2;

MockQueue& mock_queue(Queue& queue) { return static_cast<MockQueue&>(queue); }

// A batch of matrices in the host's view.
struct Operand {
  Matrix layout;
  Pointer first;
  int64_t bytes;

  char* at(const MatmulProblem& p, int64_t product, int64_t row, int64_t col) const {
    return first.get() + product / p.inner * layout.outer_stride +
           product % p.inner * layout.inner_stride + row * layout.row_stride +
           col * layout.col_stride;
  }
  bool overlaps(const Operand& other) const {
    return first.get() < other.first.get() + other.bytes && other.first.get() < first.get() + bytes;
  }
};

Operand check_operand(Memory& memory, const MatmulProblem& p, const Matrix& x, int64_t rows,
                      int64_t cols, DType dtype, Layouts layouts, int alignment) {
  require(x.element == Element(dtype), "a matrix holds the problem's type");
  const int64_t size = size_of(dtype);
  const DenseMatrix dense = x.dense();
  require((dense.column_major ? x.row_stride : x.col_stride) == size, "a matrix is dense");
  require(layouts != (dense.column_major ? Layouts::row_major : Layouts::column_major),
          "a matrix has the layout that the kernel asks for");
  if (dtype == DType::i4) rows = ceil_div(rows, 2), alignment = 16;
  require(dense.leading >= (dense.column_major ? rows : cols), "a matrix's lines do not overlap");
  require(x.outer_stride >= 0 && x.inner_stride >= 0, "batch strides are not negative");
  const auto bits = static_cast<int64_t>(x.address.offset) | dense.leading * size | x.outer_stride |
                    x.inner_stride;
  require(bits % std::max<int64_t>(size, alignment) == 0, "a matrix is aligned as the kernel asks");
  const int64_t bytes = (p.outer - 1) * x.outer_stride + (p.inner - 1) * x.inner_stride +
                        (rows - 1) * x.row_stride + (cols - 1) * x.col_stride + size;
  return {x, memory.resolve(x.address, 0, bytes), bytes};
}

// Gives the residual.
Operand check_epilogue(Memory& memory, const Fusions& fuses, const MatmulProblem& p,
                       const Operand& c) {
  const Matrix& x = p.epilogue.residual;
  require(fuses.activations.contains(p.epilogue.activation) && (fuses.residual || !x.address),
          "a kernel gets only what it fuses");
  if (!x.address) return {};
  const int64_t strides = x.row_stride | x.inner_stride | x.outer_stride;
  require(x.element == p.c.element && x.col_stride == x.element.bytes && strides >= 0 &&
              (x.address.offset | uintptr_t(strides)) % fuses.residual_alignment == 0,
          "a residual is laid out as the kernel asks");
  const int64_t bytes = (p.outer - 1) * x.outer_stride + (p.inner - 1) * x.inner_stride +
                        (p.m - 1) * x.row_stride + p.n * x.col_stride;
  const Operand residual{x, memory.resolve(x.address, 0, bytes), bytes};
  require(!residual.overlaps(c) || (fuses.residual_in_place && x.address == p.c.address),
          "a residual is c only if the kernel allows it");
  return residual;
}

float to_tf32(float x) {
  return std::isfinite(x) ? bit_cast<float>(bit_cast<uint32_t>(x) & 0xffffe000) : x;
}

// An operand, as lines along k.
struct Factor {
  Operand values, scales;
  bool is_b;

  double at(const MatmulProblem& p, int64_t product, int64_t line, int64_t k) const {
    const DType dtype = values.layout.element.dtype;
    const char* element = is_b ? values.at(p, product, dtype == DType::i4 ? k / 2 : k, line)
                               : values.at(p, product, line, k);
    const double x =
        dtype == DType::i4 ? int4_in_low_bits(*element >> k % 2 * 4) : load(element, dtype);
    const Scales& s = is_b ? p.b_scales : p.a_scales;
    return s.address ? x * load(scales.at(p, product, line / s.lines, k / s.depth), DType::f32) : x;
  }
};

Operand check_scales(Memory& memory, const MatmulProblem& p, const Scales& x, int64_t lines) {
  if (!x.address) return {};
  const int64_t shape[] = {p.outer, p.inner, ceil_div(lines, x.lines), ceil_div(p.k, x.depth)};
  const int64_t strides[] = {x.outer_stride / 4, x.inner_stride / 4, x.row_stride / 4,
                             x.col_stride / 4};
  return {x, resolve_strided(memory, x.address, DType::f32, shape, strides), 0};
}

template <class T>
void multiply(const MatmulProblem& p, const Factor& a, const Factor& b, const Operand& c,
              const Operand& residual, const char* bias, bool tf32) {
  const auto operand = [&](double x) { return tf32 ? T(to_tf32(float(x))) : T(x); };
  std::vector<T> b_values(p.k * p.n), sums(p.n);
  for (int64_t product = 0; product < p.products(); ++product) {
    for (int64_t i = 0; i < p.k * p.n; ++i)
      b_values[i] = operand(b.at(p, product, i % p.n, i / p.n));
    for (int64_t row = 0; row < p.m; ++row) {
      std::fill(sums.begin(), sums.end(), T{0});
      for (int64_t depth = 0; depth < p.k; ++depth) {
        const T x = operand(a.at(p, product, row, depth));
        for (int64_t col = 0; col < p.n; ++col) sums[col] += x * b_values[depth * p.n + col];
      }
      char* const out = c.at(p, product, row, 0);
      for (int64_t col = 0; col < p.n; ++col) {
        T y = sums[col] + static_cast<T>(bias ? load(bias + col * size_of(p.epilogue.bias_dtype),
                                                     p.epilogue.bias_dtype)
                                              : p.epilogue.bias_scalar);
        y = static_cast<T>(activate(p.epilogue.activation, y)) * static_cast<T>(p.epilogue.scale);
        if (residual.first)
          y += static_cast<T>(load(residual.at(p, product, row, col), p.out_dtype));
        store(out + col * c.layout.col_stride, p.out_dtype, p.upper_only && col < row ? NAN : y);
      }
    }
  }
}

void launch_matmul(const MatmulKernel& kernel, MockQueue& queue, const MatmulProblem& p,
                   Address workspace) {
  for (int64_t size : {p.m, p.n, p.k, p.outer, p.inner, p.products()}) {
    require(size >= 1 && size <= INT32_MAX, "sizes are from 1 to 2^31 - 1");
  }
  require(kernel.dtypes.contains(p.dtype), "a kernel gets only its own types");
  const DType a_dtype = is_narrow(p.dtype) ? p.a.element.dtype : p.dtype;
  require(a_dtype == p.dtype || kernel.a_dtypes.contains(a_dtype), "a holds one of its types");
  require(p.is_exact() ? a_dtype == DType::i8 && p.epilogue.is_identity() && !p.b_scales.address
                       : p.out_dtype == p.sum_type() || p.out_dtype == a_dtype ||
                             (is_narrow(a_dtype) && kHalfTypes.contains(p.out_dtype)),
          "out_dtype is legal");
  require(!p.reproducible || kernel.summation > 0, "a reproducible product gets such a kernel");
  require(!kernel.refusal || !kernel.refusal(p), "a kernel never gets what it refused");
  Memory& memory = queue.context.memory;
  const int alignment = kernel.operand_alignment;
  const Operand a = check_operand(memory, p, p.a, p.m, p.k, a_dtype, kernel.a_layouts, alignment);
  const Operand b = check_operand(memory, p, p.b, p.k, p.n, p.dtype, kernel.b_layouts, alignment);
  const Operand c = check_operand(memory, p, p.c, p.m, p.n, p.out_dtype, Layouts::row_major,
                                  kernel.out_alignment);
  require(!c.overlaps(a) && !c.overlaps(b), "c overlaps no input");

  const int bias_bytes = size_of(p.epilogue.bias_dtype);
  Operand bias{{}, nullptr, p.n * bias_bytes};
  if (p.epilogue.bias) {
    require(p.epilogue.bias_dtype == p.sum_type() ||
                (kernel.fuses.narrow_bias && kHalfTypes.contains(p.epilogue.bias_dtype)),
            "a bias is narrow only if the kernel allows it");
    bias.first = memory.resolve(p.epilogue.bias, 0, bias.bytes);
    require(p.epilogue.bias.offset % bias_bytes == 0 && !c.overlaps(bias),
            "bias is aligned and apart from c");
  }
  if (const size_t bytes = kernel.workspace ? kernel.workspace(p) : 0)
    queue.fill(workspace, 0x7f, bytes);

  const Operand residual = check_epilogue(memory, kernel.fuses, p, c);
  const auto run = p.dtype == DType::f64 || p.is_exact() ? multiply<double> : multiply<float>;
  const Factor left{a, check_scales(memory, p, p.a_scales, p.m), false};
  const Factor right{b, check_scales(memory, p, p.b_scales, p.n), true};
  queue.launch(
      kernel.name,
      [=, tf32 = kernel.tf32] { run(p, left, right, c, residual, bias.first.get(), tf32); },
      {c.first, c.at(p, p.products() - 1, p.m - 1, p.n - 1)}, p.out_dtype);
}

MatmulKernel matmul_kernel(std::string name, DTypeSet dtypes, Tile tile, double operations_per_s) {
  MatmulKernel kernel;
  kernel.name = std::move(name);
  kernel.dtypes = dtypes;
  kernel.tile = tile;
  kernel.cost = [=](const MatmulProblem& p) {
    return tiled_cost(p, tile, {1, operations_per_s, 1e11, 1e-6});
  };
  return kernel;
}

std::vector<MatmulKernel> matmul_kernels(DTypeSet dtypes) {
  MatmulKernel aligned = matmul_kernel("aligned", kHalfTypes, {16, 32, 8}, 4e10);
  aligned.a_layouts = Layouts::row_major;
  aligned.b_layouts = Layouts::column_major;
  aligned.operand_alignment = 16;
  aligned.out_alignment = 32;
  aligned.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/false, 16};
  aligned.fuses.narrow_bias = true;

  MatmulKernel split = matmul_kernel("split_k", dtypes, {8, 8, 64}, 2e10);
  split.a_layouts = Layouts::column_major;
  split.b_layouts = Layouts::row_major;
  split.refusal = [](const MatmulProblem& p) -> const char* {
    return p.products() > 1 ? "it takes no batches" : p.k < 64 ? "k is under 64" : nullptr;
  };
  split.workspace = [](const MatmulProblem& p) { return size_t(kSplits * p.m * p.n * 8); };

  MatmulKernel tf32 = matmul_kernel("tf32", {DType::f32}, {8, 8, 4}, 8e10);
  tf32.tf32 = true;

  // Like a kernel that copies an unaligned a by itself.
  MatmulKernel plain = matmul_kernel("plain", dtypes, {8, 8, 4}, 1e10);
  plain.summation = 1;
  plain.fuses = {{Activation::none, Activation::relu, Activation::gelu}, true, true};
  plain.workspace = [](const MatmulProblem& p) {
    const bool aligned = (p.a.address.offset | uintptr_t(p.a.pitch())) % 16 == 0;
    return aligned ? 0 : size_t(p.m * p.k * size_of(p.dtype));
  };

  MatmulKernel narrow = matmul_kernel("narrow", kNarrowTypes, {8, 8, 4}, 8e10);
  narrow.a_dtypes = kHalfTypes.with({DType::i8, DType::e4m3, DType::e5m2});
  narrow.a_layouts = Layouts::row_major, narrow.b_layouts = Layouts::column_major;
  narrow.operand_alignment = 16;
  narrow.fuses = aligned.fuses;
  narrow.summation = 2;

  std::vector<MatmulKernel> kernels = {plain, aligned, split, tf32, narrow};
  for (MatmulKernel& kernel : kernels) {
    kernel.launch = [kernel](Queue& queue, const MatmulProblem& p, Address workspace) {
      launch_matmul(kernel, mock_queue(queue), p, workspace);
    };
  }
  return kernels;
}

template <class T>
void add_relu_mul(const AddReluMulProblem& p, const char* x, char* y) {
  for (int64_t at = 0; at < p.count * size_of(p.dtype); at += size_of(p.dtype)) {
    const T sum = static_cast<T>(load(x + at, p.dtype)) + static_cast<T>(p.bias);
    store(y + at, p.dtype, (sum < 0 ? 0 : sum) * static_cast<T>(p.scale));
  }
}

Kernel<AddReluMulProblem> add_relu_mul_kernel(const std::string& name, DTypeSet dtypes,
                                              int tile_bytes, double bytes_per_s) {
  const auto cost = [=](const AddReluMulProblem& p) {
    return double(round_up(p.count * size_of(p.dtype), tile_bytes)) / bytes_per_s;
  };
  const auto launch = [=](Queue& base, const AddReluMulProblem& p, Address) {
    MockQueue& queue = mock_queue(base);
    const int64_t size = size_of(p.dtype), bytes = p.count * size;
    require(p.count >= 1 && dtypes.contains(p.dtype), "a kernel gets elements of its own types");
    require((p.x.offset | p.y.offset) % size == 0, "x and y are aligned");
    const Pointer x = queue.context.memory.resolve(p.x, 0, bytes);
    const Pointer y = queue.context.memory.resolve(p.y, 0, bytes);
    require(x == y || x.get() + bytes <= y.get() || y.get() + bytes <= x.get(),
            "y is x or does not overlap it");
    const auto kernel = p.dtype == DType::f64 ? add_relu_mul<double> : add_relu_mul<float>;
    queue.launch(name, [=] { kernel(p, x.get(), y.get()); }, {y, y.get() + bytes - size}, p.dtype);
  };
  return {{name, dtypes, {1, tile_bytes / 4}}, nullptr, cost, nullptr, launch};
}

MatrixProbe probe() {
  constexpr int m = 8, n = 4, k = 16;
  const auto launch = [](Queue& base, Address a_address, Address b_address, Address d_address) {
    MockQueue& queue = mock_queue(base);
    const Pointer a = queue.context.memory.resolve(a_address, 0, 2 * m * k);
    const Pointer b = queue.context.memory.resolve(b_address, 0, 2 * k * n);
    const Pointer d = queue.context.memory.resolve(d_address, 0, 4 * m * n);
    const auto kernel = [=] {
      for (int i = 0; i < m * n; ++i) {
        double sum = load(d.get() + 4 * i, DType::f32);
        for (int depth = 0; depth < k; ++depth) {
          sum += load(a.get() + 2 * (i / n * k + depth), DType::f16) *
                 load(b.get() + 2 * (depth * n + i % n), DType::f16);
        }
        store(d.get() + 4 * i, DType::f32, sum);
      }
    };
    queue.launch("probe", kernel, {d, d.get() + 4 * (m * n - 1)}, DType::f32);
  };
  return {"mock.m8n4k16", DType::f16, {m, n, k}, launch};
}

PeakKernel peak(const std::string& name, DType dtype, bool matrix_unit) {
  constexpr int64_t kOutputs = 16;
  const auto expected = [](int64_t iterations) { return double(iterations); };
  const auto launch = [=](Queue& base, int64_t iterations, Address address) {
    MockQueue& queue = mock_queue(base);
    const Pointer outputs = queue.context.memory.resolve(address, 0, 4 * kOutputs);
    const auto kernel = [=] {
      float sums[kOutputs] = {};
      for (int64_t i = 0; i < iterations; ++i) {
        for (float& sum : sums) sum += 1;
      }
      std::memcpy(outputs.get(), sums, sizeof sums);
    };
    queue.launch(name, kernel, {outputs, outputs.get() + 4 * (kOutputs - 1)}, DType::f32);
  };
  return {name, dtype, matrix_unit, kOutputs, 0, 1 << 24, kOutputs, expected, launch};
}

}  // namespace

KernelTable make_kernels(bool has_float64) {
  const DTypeSet dtypes = has_float64 ? kFloatTypes : DTypeSet{DType::f16, DType::bf16, DType::f32};
  KernelTable table;
  table.matmul = matmul_kernels(dtypes);
  table.add_relu_mul = {add_relu_mul_kernel("basic", dtypes, 256, 1e10),
                        add_relu_mul_kernel("double_buffer", dtypes, 256, 2e10),
                        add_relu_mul_kernel("large_tile", dtypes, 4096, 3e10)};
  add_operations(table, dtypes);
  table.probes = {probe()};
  table.peaks = {peak("fma", DType::f32, false), peak("mock.m8n4k16", DType::f16, true)};
  return table;
}

}  // namespace gpukern::mock
