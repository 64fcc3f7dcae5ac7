include(Architectures.cmake)
message(STATUS "gpukern: CUDA machine code for '${cuda_sass}', and PTX for '${cuda_ptx}'")

list(TRANSFORM cuda_sass APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
if(cuda_ptx)
  list(APPEND CMAKE_CUDA_ARCHITECTURES ${cuda_ptx}-virtual)
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# As plain flags, so that CMake's own test of the compiler has them too.
if(cuda_flags)
  set(CMAKE_CUDA_FLAGS "$ENV{CUDAFLAGS} $CACHE{GPUKERN_CUDA_FLAGS}" CACHE STRING "" FORCE)
endif()
enable_language(CUDA)

# The runtime is linked statically and finds the driver by itself, so a wheel needs only the driver.
find_library(GPUKERN_CUDART cudart_static REQUIRED
  HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib)

add_library(gpukern_cuda_common INTERFACE)
target_include_directories(gpukern_cuda_common SYSTEM INTERFACE
  ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpukern_cuda_common INTERFACE
  gpukern_common ${GPUKERN_CUDART} ${CMAKE_DL_LIBS} rt)
set(nvcc_flags --expt-relaxed-constexpr -Xcompiler=-Wall)
if(GPUKERN_WERROR)
  list(APPEND nvcc_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(gpukern_cuda_common INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

# With warnings as errors, fails the build if the compiler had to slow one of a library's kernels.
function(gpukern_require_full_speed target)
  if(GPUKERN_WERROR)
    set_target_properties(${target} PROPERTIES CUDA_COMPILER_LAUNCHER
      "${PROJECT_SOURCE_DIR}/cmake/require-full-speed;${CMAKE_CUDA_COMPILER_LAUNCHER}")
  endif()
endfunction()

# What kernels need of the runtime, which the planner's sweep in benchmarks/ links too.
add_library(gpukern_cuda_launch OBJECT driver.cpp gpu.cpp launch.cpp)
target_link_libraries(gpukern_cuda_launch PUBLIC gpukern_cuda_common)

gpukern_add_vendor_module(cuda device.cpp queue.cpp workspaces.cpp)
string(REPLACE "a" "" sass_numbers "${cuda_sass}")
list(JOIN sass_numbers "," sass_numbers)
if(NOT cuda_ptx)
  set(cuda_ptx 0)
endif()
set_source_files_properties(gpu.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUKERN_CUDA_SASS=${sass_numbers};GPUKERN_CUDA_PTX=${cuda_ptx}")
# Our copy of the runtime must not meet PyTorch's or CuPy's.
target_link_options(_cuda PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)

add_subdirectory(general)
target_link_libraries(_cuda PRIVATE gpukern_cuda_general gpukern_cuda_launch)
if("90a" IN_LIST cuda_sass)
  add_subdirectory(hopper)
  target_link_libraries(_cuda PRIVATE gpukern_cuda_hopper)
endif()
