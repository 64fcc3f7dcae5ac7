// Sends problems through the backend's launchers in cost-model mode, for
// tests/ascend/test_cost_model.py. Each function returns JSON: a list of blocks, or the text of the
// assertion that failed.
#include "trace.h"

#include <cstring>
#include <pto/costmodel/trace.hpp>
#include <sstream>
#include <utility>

#include "ascend/products.h"

namespace ascend_emulator {
namespace {

using namespace gpukern;
using namespace gpukern::ascend;

const Address kSomewhere{nullptr, uintptr_t{1} << 40};  // Nothing is read or written.

std::ostringstream json;

template <class Items, class Write>
void write_list(const Items& items, Write write) {
  const char* separator = "";
  json << '[';
  for (const auto& item : items) {
    json << std::exchange(separator, ",");
    write(item);
  }
  json << ']';
}

const char* traced(const std::function<void()>& launches) {
  static std::string result;
  json.str("");
  try {
    launches();
    json << ']';
    result = json.str();
    result.front() = '[';  // in place of the first block's comma
  } catch (const std::runtime_error& failure) {
    result.assign(1, '"').append(failure.what(), std::strcspn(failure.what(), "\n\"")) += '"';
  }
  return result.c_str();
}

Matrix matrix(DType dtype, int64_t leading, bool column_major) {
  const int64_t size = size_of(dtype), pitch = leading * size;
  return {kSomewhere, dtype, column_major ? size : pitch, column_major ? pitch : size};
}

}  // namespace

void trace_launch(const char* kernel, uint32_t blocks, uint32_t cores,
                  const std::function<void()>& run) {
  traced_blocks = blocks;
  for (uint32_t index = 0; index < blocks * cores; ++index) {
    traced_block = index / cores, traced_core = index % cores;
    pto::mocker::ResetTrace();
    run();
    json << ",[\"" << kernel << "\",";
    write_list(pto::mocker::GetTrace().executed_pto, [](const auto& instruction) {
      json << "[\"" << instruction.name << "\"," << instruction.total_cycles << ',';
      write_list(instruction.cce_calls, [](const auto& call) {
        json << "[\"" << call.name << "\",";
        write_list(call.args, [](uint64_t argument) { json << argument; });
        json << ']';
      });
      json << ']';
    });
    json << ']';
  }
}

#pragma GCC visibility push(default)
extern "C" {

// Every parameter is an int64_t, which keeps the Python side short.
const char* trace_matmul(int64_t cores, int64_t dtype, int64_t out_dtype, int64_t m, int64_t n,
                         int64_t k, int64_t block_rows, int64_t block_cols, int64_t a_column_major,
                         int64_t b_column_major, int64_t padding, int64_t epilogue) {
  MatmulProblem p;
  p.dtype = static_cast<DType>(dtype);
  p.out_dtype = static_cast<DType>(out_dtype);
  p.m = m;
  p.n = n;
  p.k = k;
  p.a = matrix(p.dtype, (a_column_major ? m : k) + padding, a_column_major);
  p.b = matrix(p.dtype, (b_column_major ? k : n) + padding, b_column_major);
  p.c = matrix(p.out_dtype, n + padding, false);
  p.epilogue.bias = epilogue ? kSomewhere : Address{};
  p.epilogue.activation = epilogue ? Activation::relu : Activation::none;
  p.epilogue.scale = epilogue == 1 ? 2 : 1;  // With 2, the cube can finish the sums itself.
  const Tile block{static_cast<int>(block_rows), static_cast<int>(block_cols)};
  return traced(
      [&] { enqueue_matmul({{static_cast<int>(cores), 1}, {}}, p, {block}, kSomewhere); });
}

// b has a scale for each column and `group` of k. So has a narrow a, for each row. If a is int8, so
// is b, and neither is widened.
const char* trace_paired(int64_t a_dtype, int64_t b_dtype, int64_t out_dtype, int64_t m, int64_t n,
                         int64_t k, int64_t group) {
  MatmulProblem p;
  p.dtype = static_cast<DType>(b_dtype);
  p.out_dtype = static_cast<DType>(out_dtype);
  p.m = m, p.n = n, p.k = k;
  p.a = matrix(static_cast<DType>(a_dtype), k, false);
  p.b = matrix(p.dtype, k, true);
  p.c = matrix(p.out_dtype, n, false);
  const int32_t depth = group < k ? static_cast<int32_t>(group) : Scales::kWhole;
  p.b_scales = {matrix(DType::f32, n, true), 1, depth};
  if (is_narrow(p.a.element.dtype)) {
    p.a_scales = {matrix(DType::f32, ceil_div(k, group), false), 1, depth};
  }
  const DType cube_type = p.a.element == DType::i8 ? DType::i8 : widened_type_of(p);
  return traced([&] {
    enqueue_paired_matmul({{1, 2}, {}}, p, cube_type, {kBlockRows, kBlockCols}, kSomewhere, 1);
  });
}

const char* trace_add_relu_mul(int64_t dtype, int64_t count, int64_t variant) {
  const AddReluMulProblem p{static_cast<DType>(dtype), count, kSomewhere, kSomewhere};
  return traced([&] { enqueue_add_relu_mul({{1, 1}, {}}, p, static_cast<Streaming>(variant)); });
}

const char* trace_copy(int64_t from, int64_t to, int64_t rows, int64_t cols, int64_t row_stride,
                       int64_t col_stride) {
  const CopyProblem p{
      static_cast<DType>(from), static_cast<DType>(to),         kSomewhere,     kSomewhere,
      {1, 1, rows, cols},       {0, 0, row_stride, col_stride}, {0, 0, cols, 1}};
  return traced([&] { enqueue_copy({{1, 1}, {}}, p); });
}

const char* trace_diagnostics(int64_t dtype) {
  return traced([&] {
    uint8_t* const bytes = bytes_at(kSomewhere);
    launch_probe({1, {}}, bytes, bytes, bytes, bytes, static_cast<DType>(dtype));
    enqueue_cube_peak({{1, 1}, {}}, static_cast<DType>(dtype), 3, kSomewhere);
    launch_vector_peak({1, {}}, bytes, 3, 0, 1);
    enqueue_count_mismatches({{1, 1}, {}}, kSomewhere, kSomewhere, kMismatchTile + 1, kSomewhere);
    launch_empty({1, {}});
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ascend_emulator
