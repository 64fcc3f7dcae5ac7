add_library(gpukern_cpu STATIC
  backend.cpp
  copy.cpp
  elementwise.cpp
  host.cpp
  instruction_set.cpp
  reduce.cpp
  streaming.cpp
  table.cpp
  top_k.cpp
  matmul/dots.cpp
  matmul/factor.cpp
  matmul/groups.cpp
  matmul/layouts.cpp
  matmul/matmul.cpp
  matmul/plan.cpp
  matmul/scratch.cpp
  matmul/stacks.cpp
  matmul/tiles.cpp
  queue.cpp
  # Each of these is empty on other architectures, and sets its own target: see simd/target.h.
  simd/amx.cpp
  simd/avx2.cpp
  simd/avx512.cpp
  simd/avx512_vnni.cpp
  simd/avx_vnni.cpp
  simd/neon.cpp
  simd/neon_dot.cpp
  simd/portable.cpp
)
target_link_libraries(gpukern_cpu PUBLIC gpukern_core)
# A multiply and an add are fused only where the source says so.
target_compile_options(gpukern_cpu PRIVATE -ffp-contract=off)
