// The Hopper instructions that CUDA C++ has no words for. Shared memory goes by 32-bit address.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "cuda/hopper/arguments.h"

namespace gpukern::cuda::hopper {

// Puts a branch's code before the other's. A lone launch finds about the first 64 KiB of a kernel
// in the cache, and waits for memory to bring the rest.
__device__ __forceinline__ bool comes_first(bool taken) { return __builtin_expect(taken, true); }

__device__ inline int lane_id() { return threadIdx.x % 32; }

// The shuffle tells the compiler that the value is uniform, as wgmma and TMA operands must be.
__device__ inline int warp_id() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// True in one lane of a converged warp, and always in the same one.
__device__ inline bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

template <class Value>
__device__ Value load_shared(uint32_t address) {
  return *static_cast<const Value*>(__cvta_shared_to_generic(address));
}

template <int kRegisters>
__device__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Unlike __syncthreads, warps may come to it in different branches.
__device__ inline void sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }

__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

// Programmatic dependent launch. A grid may start while the one before it still runs, and must not
// read or write global memory until it has waited.

__device__ inline void let_next_grid_start() { asm volatile("griddepcontrol.launch_dependents;"); }

__device__ inline void wait_for_previous_grid() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

// L2 is coherent, so this is allowed before the wait.
__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Clusters.

__device__ inline int cluster_index() {
  int index;
  asm("mov.u32 %0, %%clusterid.x;" : "=r"(index));
  return index;
}

// A cluster spans the whole grid along y and z.
__device__ inline int3 place_in_cluster() {
  int x;
  asm("mov.u32 %0, %%cluster_ctaid.x;" : "=r"(x));
  return make_int3(x, blockIdx.y, blockIdx.z);
}

// Does not wait for this thread's earlier stores.
__device__ inline void sync_cluster_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

__device__ inline uint32_t address_in_block(uint32_t address, int rank) {
  uint32_t mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

// An mbarrier. A phase ends once its arrivals, and the bytes that they announced, are all in.
struct Barrier {
  uint32_t address;

  __device__ void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }
  __device__ static void publish_inits() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __device__ void arrive_in_block(int rank) const {
    asm volatile(
        "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(address, rank))
        : "memory");
  }
  __device__ void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  __device__ void wait(int parity) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
  // For the first phase, and for what the threads of other blocks stored before it ended.
  __device__ void wait_for_cluster() const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], 0;\n"
        "@!done bra again; }" ::"r"(address)
        : "memory");
  }
};

// Both addresses come from `address_in_block`. The 16 bytes count towards the barrier's phase.
__device__ inline void send_four(uint32_t target, const float* x, Barrier done) {
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0  // which lacks st.async
  asm volatile(
      "st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4}; fence.acq_rel.cluster;\n"
      "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%5], 16;" ::"r"(target),
      "f"(x[0]), "f"(x[1]), "f"(x[2]), "f"(x[3]), "r"(done.address)
      : "memory");
#else
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(target),
      "f"(x[0]), "f"(x[1]), "f"(x[2]), "f"(x[3]), "r"(done.address)
      : "memory");
#endif
}

// The tensor memory accelerator (TMA). `at` is a box's corner: column, row, inner and outer
// product. Outside the matrix, loads give zeros and stores do nothing.

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ inline void tma_prefetch(const CUtensorMap& map, int4 at) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
               "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w)
               : "memory");
}

__device__ inline void tma_load(uint32_t target, const CUtensorMap& map, int4 at, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(target),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(done.address)
      : "memory");
}

// Fills the same place, and signals the same barrier, in each block whose rank's bit is set.
__device__ inline void tma_multicast(uint32_t target, const CUtensorMap& map, int4 at, Barrier done,
                                     uint16_t blocks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(target),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(done.address), "h"(blocks)
      : "memory");
}

// Makes this thread's writes to shared memory visible to TMA.
__device__ inline void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void tma_store(const CUtensorMap& map, int4 at, uint32_t source, Eviction order) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group.L2::cache_hint"
      " [%0, {%1, %2, %3, %4}], [%5], %6;\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(source), "l"(static_cast<uint64_t>(order))
      : "memory");
}

// Until all but the last `kPending` of this thread's stores have read their source.
template <int kPending>
__device__ void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

// Four 8 x 8 matrices of 16-bit values. Lane i gives the address of row i % 8 of matrix i / 8.
__device__ inline void store_matrices(uint32_t row, uint32_t x0, uint32_t x1, uint32_t x2,
                                      uint32_t x3) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(x0), "r"(x1), "r"(x2), "r"(x3)
               : "memory");
}

// The same, with each matrix transposed on the way.
__device__ inline void store_transposed_matrices(uint32_t row, uint32_t x0, uint32_t x1,
                                                 uint32_t x2, uint32_t x3) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(x0), "r"(x1), "r"(x2), "r"(x3)
               : "memory");
}

}  // namespace gpukern::cuda::hopper
