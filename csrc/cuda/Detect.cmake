# Looks for nvcc 12 or 13: CMake's own settings first, then the usual variables, PATH and places.
find_program(GPUKERN_NVCC nvcc
  HINTS ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH ${CUDAToolkit_ROOT}
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES bin)
if(CMAKE_CUDA_COMPILER)
  set(nvcc ${CMAKE_CUDA_COMPILER})
elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
  set(nvcc $ENV{CUDACXX})
else()
  set(nvcc ${GPUKERN_NVCC})
endif()

gpukern_vendor_flags(cuda_flags CUDA)
set(found OFF)
if(NOT nvcc)
  set(reason "nvcc was not found; install CUDA 12 or 13, and put nvcc on PATH or set CUDACXX")
  return()
endif()

execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)")
  set(reason "${nvcc} does not run; install CUDA 12 or 13, or set CUDACXX")
elseif(CMAKE_MATCH_1 VERSION_LESS 12 OR CMAKE_MATCH_1 VERSION_GREATER_EQUAL 14)
  set(reason "${nvcc} is CUDA ${CMAKE_MATCH_1}; install CUDA 12 or 13, or set CUDACXX")
else()
  set(found ON)
  set(reason "CUDA ${CMAKE_MATCH_1} at ${nvcc}")
  set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
endif()
