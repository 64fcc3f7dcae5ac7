# NVIDIA cards that exist only as their figures, for tests of the planner. They run nothing.
if(NOT TARGET gpukern_cuda_hopper)
  return()
endif()
gpukern_add_vendor_module(described cards.cpp)
target_link_libraries(_described PRIVATE gpukern_cuda_hopper gpukern_cuda_general gpukern_cuda_launch)
target_link_options(_described PRIVATE LINKER:--exclude-libs,ALL)
