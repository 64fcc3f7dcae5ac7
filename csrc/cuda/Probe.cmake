# A file that has the C++ library, CUDA's headers and our own in it, through the host's compiler too.
if(CMAKE_CUDA_HOST_COMPILER)
  set(host -ccbin ${CMAKE_CUDA_HOST_COMPILER})
elseif(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
  set(host -ccbin $ENV{CUDAHOSTCXX})
endif()
separate_arguments(usual_flags UNIX_COMMAND "${CMAKE_CUDA_FLAGS} $ENV{CUDAFLAGS}")
gpukern_probe(${nvcc} ${host} ${usual_flags} ${cuda_flags} -std=c++17 --expt-relaxed-constexpr -arch=sm_80
  -I${CMAKE_CURRENT_LIST_DIR}/.. -c ${CMAKE_CURRENT_LIST_DIR}/general/matrix_unit.cu -o ${PROJECT_BINARY_DIR}/probe.o)
