# Declares a setting that may come from the environment or from -D. The environment wins, so that
# it also works on a build folder that was configured before.
function(gpukern_setting name default help)
  if(NOT "$ENV{${name}}" STREQUAL "")
    set(${name} "$ENV{${name}}" CACHE STRING "${help}" FORCE)
  else()
    set(${name} "${default}" CACHE STRING "${help}")
  endif()
  string(REGEX REPLACE "[, ]+" ";" items "${${name}}")
  set(${name} "${items}" PARENT_SCOPE)
endfunction()

gpukern_setting(GPUKERN_BACKENDS auto "auto, or the backends that must be built")
gpukern_setting(GPUKERN_EMULATE "" "Backends to build against the stand-ins in tests/emulators")
gpukern_setting(GPUKERN_SANITIZE "" "Sanitizers, such as address,undefined or thread")
gpukern_setting(GPUKERN_WERROR OFF "Treat compiler warnings as errors")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Also keeps pybind11 from adding link-time optimisation, which breaks mixed-compiler modules.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

# Sets `result` to the words of GPUKERN_<vendor>_FLAGS, which may hold commas.
function(gpukern_vendor_flags result vendor)
  gpukern_setting(GPUKERN_${vendor}_FLAGS "" "More flags for this vendor's compiler")
  separate_arguments(flags UNIX_COMMAND "$CACHE{GPUKERN_${vendor}_FLAGS}")
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# Runs a compiler, and sets `refusal` to its first complaint, or to nothing.
function(gpukern_probe)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  set(refusal "")
  if(failed)
    string(REGEX MATCH "[^\n /]*:? ?(fatal |fatal +:|error:|error )[^\n]*" refusal "${output}")
    string(REPLACE ";" "," refusal "${refusal}")
    string(STRIP "${refusal}" refusal)
    if(NOT refusal)
      set(refusal "it does not run")
    endif()
  endif()
  set(refusal "${refusal}" PARENT_SCOPE)
endfunction()

# Sets `result` to the folder of the GCC that builds the rest. A vendor's clang takes the C++ library
# of the system's newest, which may have no headers installed or be too old for C++17.
function(gpukern_gcc_folder result)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name
    OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  cmake_path(GET libgcc PARENT_PATH folder)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()
