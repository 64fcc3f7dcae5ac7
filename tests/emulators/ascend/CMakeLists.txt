# The unchanged backend, with its kernels on Huawei's CPU simulator and its glue on a stand-in ACL.
gpukern_setting(GPUKERN_TOOLCHAINS ${PROJECT_SOURCE_DIR}/.toolchains "Where prepare scripts unpack")
gpukern_setting(GPUKERN_PTO_INCLUDE "" "A folder with pto/pto-inst.hpp, in place of CANN's own")
set(acl ${GPUKERN_TOOLCHAINS}/ascend/acl)
set(pto ${GPUKERN_TOOLCHAINS}/ascend/pto)
if(GPUKERN_PTO_INCLUDE)
  set(pto ${GPUKERN_PTO_INCLUDE})
endif()
if(NOT EXISTS ${acl}/acl/acl.h OR NOT EXISTS ${pto}/pto/pto-inst.hpp)
  message(FATAL_ERROR "gpukern: Huawei's headers are missing; run tests/emulators/ascend/prepare")
endif()
set(backend ${PROJECT_SOURCE_DIR}/csrc/ascend)

# The kernels, with a header ahead of them that chooses one of PTO's host modes. Those modes need
# C++20, check with assertions, and keep tiles of any type in buffers of bytes.
function(gpukern_add_ascend_kernels target header)
  add_library(${target} OBJECT ${backend}/kernels/cube.cpp ${backend}/kernels/operations.cpp
    ${backend}/kernels/paired.cpp ${backend}/kernels/vector.cpp)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20)
  target_include_directories(${target} SYSTEM PUBLIC ${pto})
  target_link_libraries(${target} PUBLIC gpukern_common)
  target_compile_options(${target} PRIVATE ${ARGN} -UNDEBUG -fno-strict-aliasing -ffp-contract=off
    -include ${CMAKE_CURRENT_SOURCE_DIR}/${header})
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(${target} PRIVATE -mf16c)
  endif()
endfunction()

gpukern_add_ascend_kernels(gpukern_ascend_simulated simulator.h -O1)
gpukern_add_vendor_module(ascend
  ${backend}/acl.cpp ${backend}/device.cpp ${backend}/enqueue.cpp ${backend}/queue.cpp
  ${backend}/operations.cpp ${backend}/products.cpp ${backend}/table.cpp
  acl_devices.cpp acl_memory.cpp acl_streams.cpp checker.cpp pairing.cpp)
target_include_directories(_ascend SYSTEM PRIVATE ${acl})
# FUNC_VISIBILITY exports the stand-in, for tests that play another library in the process.
target_compile_definitions(_ascend PRIVATE GPUKERN_ASCEND_EMULATED FUNC_VISIBILITY)
target_link_libraries(_ascend PRIVATE gpukern_ascend_simulated ${CMAKE_DL_LIBS})
target_link_options(_ascend PRIVATE LINKER:-Bsymbolic-functions)

gpukern_add_ascend_kernels(gpukern_ascend_modelled cost_model.h -O0)
add_library(ascend_cost_model MODULE trace.cpp ${backend}/enqueue.cpp ${backend}/products.cpp)
set_target_properties(ascend_cost_model PROPERTIES CXX_STANDARD 20)
target_link_libraries(ascend_cost_model PRIVATE gpukern_ascend_modelled)
target_link_options(ascend_cost_model PRIVATE LINKER:-Bsymbolic-functions)
install(TARGETS ascend_cost_model LIBRARY DESTINATION gpukern)
