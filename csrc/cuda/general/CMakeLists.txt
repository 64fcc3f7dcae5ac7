add_library(gpukern_cuda_general STATIC
  attention.cu fma.cu matrix_unit.cu mma_8bit.cu mma_bf16.cu mma_f16.cu mma_f32.cu mma_f64.cu mma_thin.cu
  mma_widening_bf16.cu mma_widening_f16.cu mma_widening_narrow.cu narrow.cu operations.cu
  streaming.cu matrix_unit_table.cpp table.cpp)
target_link_libraries(gpukern_cuda_general PRIVATE gpukern_cuda_common)
gpukern_require_full_speed(gpukern_cuda_general)
