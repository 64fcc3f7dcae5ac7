find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The include path, warnings and sanitizers that every target shares.
add_library(gpukern_common INTERFACE)
target_include_directories(gpukern_common INTERFACE ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(gpukern_common INTERFACE Threads::Threads)

set(host_flags -Wall -Wextra)
if(GPUKERN_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(GPUKERN_SANITIZE)
  list(JOIN GPUKERN_SANITIZE "," sanitizers)
  list(APPEND host_flags -fsanitize=${sanitizers} -fno-sanitize-recover=all -O1 -g1)
  if(sanitizers STREQUAL "thread")  # Its few tests take less time than optimising for them would.
    list(APPEND host_flags -O0)
  endif()
  target_link_options(gpukern_common INTERFACE -fsanitize=${sanitizers})
endif()
target_compile_options(gpukern_common INTERFACE "$<$<COMPILE_LANGUAGE:CXX,OBJCXX>:${host_flags}>")

# Adds the extension module gpukern.<name>.
function(gpukern_add_module name)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_link_libraries(${name} PRIVATE gpukern_common)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${name} LIBRARY DESTINATION gpukern)
endfunction()

# Adds the module _<vendor> from sources that define gpukern::open_devices.
function(gpukern_add_vendor_module vendor)
  gpukern_add_module(_${vendor} ${PROJECT_SOURCE_DIR}/csrc/binding/vendor_module.cpp ${ARGN})
  target_compile_definitions(_${vendor} PRIVATE GPUKERN_MODULE=_${vendor})
endfunction()
