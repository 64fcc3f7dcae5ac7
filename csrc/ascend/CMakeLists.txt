# bisheng builds one library for each kind of core and one for both, as PTO's own examples do.
# Detect.cmake has set `cann`, `bisheng`, `bisheng_flags`, `ascend_flags` and `ascendcl`.
get_filename_component(cann_libraries ${ascendcl} DIRECTORY)
file(GLOB kernel_headers CONFIGURE_DEPENDS kernels/*.h ../core/contract/*.h)

function(gpukern_add_core_library name arch)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${name}.cpp)
  set(soname libgpukern_ascend_${name}.so)
  set(library ${CMAKE_CURRENT_BINARY_DIR}/${soname})
  add_custom_command(OUTPUT ${library}
    COMMAND ${bisheng} ${bisheng_flags} ${ascend_flags} --cce-aicore-arch=${arch} -c ${source} -o ${name}.o
    COMMAND ${bisheng} ${ascend_flags} --cce-fatobj-link -fPIC -shared -Wl,-soname,${soname} ${name}.o -o ${library}
      -L${cann_libraries} -Wl,-rpath,${cann_libraries} -lruntime -lascendcl -lstdc++
    DEPENDS ${source} ${kernel_headers}
    COMMENT "Building the Ascend ${name} kernels"
    VERBATIM)
  add_custom_target(gpukern_ascend_${name} DEPENDS ${library})
  add_dependencies(_ascend gpukern_ascend_${name})
  target_link_libraries(_ascend PRIVATE ${library})
  install(PROGRAMS ${library} DESTINATION gpukern)
endfunction()

gpukern_add_vendor_module(ascend acl.cpp device.cpp enqueue.cpp operations.cpp products.cpp queue.cpp
  table.cpp)
gpukern_add_core_library(cube dav-c220-cube)
gpukern_add_core_library(vector dav-c220-vec)
gpukern_add_core_library(operations dav-c220-vec)
gpukern_add_core_library(paired dav-c220)
target_include_directories(_ascend SYSTEM PRIVATE ${cann}/include)
target_link_libraries(_ascend PRIVATE ${ascendcl} -L${cann_libraries} runtime)
set_target_properties(_ascend PROPERTIES
  INSTALL_RPATH "$ORIGIN;${cann_libraries}" INSTALL_RPATH_USE_LINK_PATH OFF)
