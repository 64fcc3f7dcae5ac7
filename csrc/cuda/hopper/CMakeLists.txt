add_library(gpukern_cuda_hopper STATIC
  instances_byte.cu instances_float32.cu instances_int8.cu instances_large.cu instances_small.cu
  instances_transposed.cu instances_weight.cu
  largest_cluster.cu repair.cu rewrite.cu sum_slices.cu
  cost_model.cpp launch.cpp plan.cpp rewritten.cpp table.cpp tensor_maps.cpp)
target_link_libraries(gpukern_cuda_hopper PRIVATE gpukern_cuda_common)
target_compile_definitions(gpukern_cuda_hopper INTERFACE GPUKERN_CUDA_HOPPER)
gpukern_require_full_speed(gpukern_cuda_hopper)
# wgmma exists on sm_90a alone, and its PTX is of no use to later cards.
set_target_properties(gpukern_cuda_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)

# The library behind benchmarks/planner.py.
add_library(gpukern_plans MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/benchmarks/planner_parts/plans.cu)
target_link_libraries(gpukern_plans PRIVATE gpukern_cuda_hopper gpukern_cuda_launch)
target_link_options(gpukern_plans PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(gpukern_plans PROPERTIES CUDA_ARCHITECTURES 90-real
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
