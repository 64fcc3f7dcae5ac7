# The matrix kernels are read for every card, since their builtins differ, and a short file is built.
list(TRANSFORM hip_archs PREPEND --offload-arch= OUTPUT_VARIABLE targets)
set(compile ${hip_clang} -x hip ${targets} -std=c++17 -I${CMAKE_CURRENT_LIST_DIR}/.. ${hip_flags})
gpukern_probe(${compile} -fsyntax-only ${CMAKE_CURRENT_LIST_DIR}/kernels/matrix.hip)
if(NOT refusal)
  gpukern_probe(${compile} -O1 -c ${CMAKE_CURRENT_LIST_DIR}/kernels/streaming.hip
    -o ${PROJECT_BINARY_DIR}/probe.o)
endif()
