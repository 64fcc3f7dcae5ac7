# NVIDIA cards that exist only as their figures, for tests of the planner. They run nothing.
if(NOT TARGET gpukern_cuda_hopper)
  return()
endif()
set(cuda ${PROJECT_SOURCE_DIR}/csrc/cuda)
gpukern_add_vendor_module(described cards.cpp ${cuda}/driver.cpp ${cuda}/gpu.cpp ${cuda}/launch.cpp)
# They plan as with a release's code, whichever cards this build is for.
target_compile_definitions(_described PRIVATE GPUKERN_CUDA_SASS=75,80,90 GPUKERN_CUDA_PTX=80)
target_link_libraries(_described PRIVATE gpukern_cuda_hopper gpukern_cuda_general gpukern_cuda_common)
target_link_options(_described PRIVATE LINKER:--exclude-libs,ALL)
