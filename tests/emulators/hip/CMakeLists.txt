# The HIP backend's unchanged sources, built by the host's compiler against the stand-ins here.
set(hip ${PROJECT_SOURCE_DIR}/csrc/hip)
include(${hip}/Sources.cmake)

add_library(hip_emulator INTERFACE)
target_include_directories(hip_emulator SYSTEM INTERFACE include)
target_include_directories(hip_emulator INTERFACE .)
target_link_libraries(hip_emulator INTERFACE gpukern_common)
target_compile_options(hip_emulator INTERFACE
  -fdata-sections -fno-strict-aliasing -Wno-unknown-pragmas -Wno-psabi)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(hip_emulator INTERFACE -mf16c)
endif()

gpukern_add_vendor_module(hip ${hip_host_sources} ../common/fibre.cpp
  cards.cpp fat_binary.cpp instructions.cpp memory.cpp streams.cpp waves.cpp)
target_link_libraries(_hip PRIVATE hip_emulator)
# The calls between these files must not reach a real runtime that the process has also loaded.
target_link_options(_hip PRIVATE LINKER:-Bsymbolic-functions
  LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/lds.ld)
set_source_files_properties(${hip}/device.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUKERN_HIP_EMULATED;GPUKERN_HIP_ARCHS=\"gfx906,gfx928,gfx950,gfx1100,gfx1201\"")

set_source_files_properties(${hip_kernel_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -O1)
set(matrix_source ${hip}/kernels/matrix.hip)
list(REMOVE_ITEM hip_kernel_sources ${matrix_source})
target_sources(_hip PRIVATE ${hip_kernel_sources})
foreach(arch gfx928 gfx950 gfx1100 gfx1201)
  add_library(hip_${arch} OBJECT ${matrix_source})
  target_compile_definitions(hip_${arch} PRIVATE __${arch}__ matrix_launchers=${arch}_launchers)
  target_link_libraries(hip_${arch} PRIVATE hip_emulator)
  target_link_libraries(_hip PRIVATE hip_${arch})
endforeach()
