# For the real build and the emulated one.
set(hip_host_sources architecture.cpp device.cpp queue.cpp status.cpp table.cpp)
set(hip_kernel_sources fma.hip matrix.hip narrow.hip operations.hip streaming.hip)
list(TRANSFORM hip_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM hip_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/kernels/)
