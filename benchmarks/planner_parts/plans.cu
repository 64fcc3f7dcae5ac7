// Lists, estimates and times the Hopper kernel's plans, for library.py. Only timing needs a card.
#include <algorithm>
#include <string_view>

#include "cuda/hopper/cost_model.h"
#include "cuda/hopper/launch.h"
#include "cuda/hopper/rewritten.h"
#include "cuda/hopper/tiles.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace gpukern::cuda::hopper {

// These four are rows of NumPy arrays.
struct Card {
  double multiprocessors, shared_bytes_per_block, clock_hz, memory_bytes_per_s;
};
struct Shape {
  int64_t m, n, k, batch, a_column_major, b_column_major, family;
};
struct Trial {
  int32_t tile_m, tile_n, transposed, width, cluster_m, cluster_n, cluster_k, slices;
  int32_t blocks_per_multiprocessor, leaves_room;
};
struct Buffers {
  int64_t a, b, c, workspace;  // addresses
  int64_t set_bytes, sets;     // launches rotate over sets of a, b and c, this far apart
  int64_t launches;
};

namespace {

Gpu gpu_of(const Card& card) {
  Gpu gpu{};
  gpu.multiprocessors = int(card.multiprocessors);
  gpu.shared_bytes_per_block = int(card.shared_bytes_per_block);
  gpu.shared_bytes_per_multiprocessor = gpu.shared_bytes_per_block + 1024;
  gpu.clock_hz = card.clock_hz, gpu.memory_bytes_per_s = card.memory_bytes_per_s;
  gpu.capability = 90, gpu.largest_cluster = kMaxCluster, gpu.l2_bytes = 50 << 20;
  return completed(gpu, "H100");
}

const std::vector<GemmKernel>& kernels_of(const Shape& shape) {
  static const std::vector<Family> all = families();
  constexpr std::string_view kFitted[] = {"wgmma_", "wgmma_split_", "wgmma_tf32_",
                                          "wgmma_unaligned_"};
  const auto is_wanted = [&](const Family& x) { return x.prefix == kFitted[shape.family]; };
  return std::find_if(all.begin(), all.end(), is_wanted)->kernels;
}

MatmulProblem problem_of(const Shape& shape, const Buffers& buffers = {}, int64_t set = 0) {
  MatmulProblem p;
  p.dtype = p.out_dtype = kernels_of(shape)[0].math == Math::half ? DType::f16 : DType::f32;
  const auto matrix = [&](int64_t address, int64_t rows, int64_t columns, bool column_major) {
    const int64_t size = size_of(p.dtype);
    return Matrix{{nullptr, uintptr_t(address + set * buffers.set_bytes)},
                  p.dtype,
                  size * (column_major ? 1 : columns),
                  size * (column_major ? rows : 1),
                  0,
                  shape.batch > 1 ? size * rows * columns : 0};
  };
  p.m = shape.m, p.n = shape.n, p.k = shape.k, p.inner = shape.batch;
  p.a = matrix(buffers.a, p.m, p.k, shape.a_column_major);
  p.b = matrix(buffers.b, p.k, p.n, shape.b_column_major);
  p.c = matrix(buffers.c, p.m, p.n, false);
  return p;
}

MatmulProblem after_passes(const GemmKernel& kernel, const MatmulProblem& p) {
  return kernel.rewrites ? as_rewritten(kernel, p) : p;
}

bool takes(const GemmKernel& kernel, const Shape& shape) {
  const auto allow = [](Layouts layouts, bool column_major) {
    return layouts != (column_major ? Layouts::row_major : Layouts::column_major);
  };
  return allow(a_layouts_of(kernel), shape.a_column_major) &&
         allow(b_layouts_of(kernel), shape.b_column_major);
}

const GemmKernel& kernel_of(const Shape& shape, const Trial& x) {
  const std::vector<GemmKernel>& kernels = kernels_of(shape);
  return *std::find_if(kernels.begin(), kernels.end(), [&x](const GemmKernel& kernel) {
    return kernel.m == x.tile_m && kernel.n == x.tile_n && kernel.transposed == bool(x.transposed);
  });
}

Plan plan_of(const Trial& x) {
  return {x.width,
          x.cluster_m,
          x.cluster_n,
          x.cluster_k,
          x.slices,
          x.blocks_per_multiprocessor,
          bool(x.leaves_room)};
}

// Reading, unlike writing, leaves nothing in the cache to write back.
constexpr int kSweptQuads = (100 << 20) / sizeof(uint4);
__global__ void sweep_cache(uint4* zeros) {
  uint32_t bits = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kSweptQuads;
       i += gridDim.x * blockDim.x) {
    const uint4 quad = zeros[i];
    bits |= quad.x | quad.y | quad.z | quad.w;
  }
  if (bits) zeros->x = 0;
}

struct Stopwatch {
  uint4* zeros;
  cudaEvent_t start, end;

  Stopwatch() {
    check(cudaMalloc(&zeros, kSweptQuads * sizeof(uint4)), "allocate");
    check(cudaMemset(zeros, 0, kSweptQuads * sizeof(uint4)), "fill");
    for (cudaEvent_t* event : {&start, &end}) check(cudaEventCreate(event), "create an event");
  }

  // The quicker of two cold replays.
  double seconds(cudaGraph_t graph, cudaStream_t stream) const {
    cudaGraphExec_t replay;
    check(cudaGraphInstantiate(&replay, graph, 0), "instantiate a graph");
    check(cudaGraphUpload(replay, stream), "upload a graph");
    float milliseconds[2];
    for (float& time : milliseconds) {
      sweep_cache<<<1024, 256, 0, stream>>>(zeros);
      check(cudaEventRecord(start, stream), "record an event");
      check(cudaGraphLaunch(replay, stream), "replay a graph");
      check(cudaEventRecord(end, stream), "record an event");
      check(cudaEventSynchronize(end), "finish a graph");
      check(cudaEventElapsedTime(&time, start, end), "read the clock");
    }
    check(cudaGraphExecDestroy(replay), "destroy a graph");
    return std::min(milliseconds[0], milliseconds[1]) * 1e-3;
  }
};

}  // namespace

// A CUDA error escapes these as an exception, which ends the process with its message.

EXPORT int count_costs() { return sizeof(Costs) / sizeof(float); }

EXPORT void describe_card(Card* card) {
  const Gpu gpu = describe(0);
  *card = {double(gpu.multiprocessors), double(gpu.shared_bytes_per_block), gpu.clock_hz,
           gpu.memory_bytes_per_s};
}

// Returns how many there are, which may be more than `room`.
EXPORT int list_trials(const Card* card, const Shape* shape, Trial* trials, int room) {
  int count = 0;
  for (const GemmKernel& kernel : kernels_of(*shape)) {
    if (!takes(kernel, *shape)) continue;
    const MatmulProblem p = after_passes(kernel, problem_of(*shape));
    for (const Plan& x : list_plans(gpu_of(*card), kernel, p)) {
      if (count++ >= room) continue;
      *trials++ = {kernel.m,     kernel.n,    kernel.transposed,
                   x.width,      x.cluster_m, x.cluster_n,
                   x.cluster_k,  x.slices,    x.blocks_per_multiprocessor,
                   x.leaves_room};
    }
  }
  return count;
}

EXPORT void estimate(const Card* card, const Costs* costs, const Shape* shapes, const Trial* trials,
                     int count, double* seconds) {
  const Gpu gpu = gpu_of(*card);
  for (int i = 0; i < count; ++i) {
    const GemmKernel kernel = kernel_of(shapes[i], trials[i]).at_width(trials[i].width);
    const MatmulProblem p = problem_of(shapes[i]);
    const CostModel model(gpu, kernel, as_seen_by(kernel, after_passes(kernel, p)), *costs);
    seconds[i] = model.seconds(plan_of(trials[i]));
    if (kernel.rewrites) seconds[i] += seconds_in_passes(gpu, kernel, p, *costs);
  }
}

// Of one product with its passes, in a graph of them back to back.
EXPORT double time_trial(const Card* card, const Shape* shape, const Trial* trial,
                         const Buffers* buffers, cudaStream_t stream) {
  static const Stopwatch stopwatch;
  const GemmKernel& kernel = kernel_of(*shape, *trial);
  const Address workspace{nullptr, uintptr_t(buffers->workspace)};
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "capture a graph");
  for (int64_t i = 0; i < buffers->launches; ++i) {
    const MatmulProblem p = problem_of(*shape, *buffers, i % buffers->sets);
    if (kernel.rewrites) {
      launch_part(gpu_of(*card), kernel, p, plan_of(*trial), workspace, stream);
    } else {
      launch_gemm(gpu_of(*card), kernel, p, plan_of(*trial), workspace, stream);
    }
  }
  cudaGraph_t graph;
  check(cudaStreamEndCapture(stream, &graph), "capture a graph");
  const double seconds = stopwatch.seconds(graph, stream);
  check(cudaGraphDestroy(graph), "destroy a graph");
  return seconds / double(buffers->launches);
}

}  // namespace gpukern::cuda::hopper
