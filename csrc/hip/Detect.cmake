# Looks for Hygon's DTK or AMD's ROCm, which are laid out alike: CMake's own settings first, then the
# usual variables, PATH and places. Sets the hip_ variables that CMakeLists.txt uses.
set(found OFF)

find_program(hipcc hipcc NO_CACHE)
set(beside_hipcc "")
if(hipcc)
  cmake_path(GET hipcc PARENT_PATH beside_hipcc)
  cmake_path(GET beside_hipcc PARENT_PATH beside_hipcc)
endif()
find_path(hip_root include/hip/hip_runtime.h NO_CACHE NO_DEFAULT_PATH
  PATHS ${CMAKE_HIP_COMPILER_ROCM_ROOT} $ENV{ROCM_PATH} $ENV{DTKROOT} $ENV{HIP_PATH}
    ${beside_hipcc} /opt/dtk /opt/rocm)
if(NOT hip_root)
  set(reason "neither DTK nor ROCm was found; source DTK's env.sh, or set ROCM_PATH")
  return()
endif()

string(REGEX REPLACE "/$" "" hip_root "${hip_root}")
# DTK and ROCm 5 point HIP_PATH at a folder inside the toolkit, which has no compiler.
if(hip_root MATCHES "^(.+)/hip$")
  if(EXISTS ${CMAKE_MATCH_1}/include/hip/hip_runtime.h)
    set(hip_root ${CMAKE_MATCH_1})
  endif()
endif()

find_library(hip_runtime amdhip64 NO_CACHE HINTS ${hip_root} ${hip_root}/hip PATH_SUFFIXES lib lib64)
if(NOT hip_runtime)
  set(reason "${hip_root} has no libamdhip64; install its HIP runtime")
  return()
endif()

if(CMAKE_HIP_COMPILER)
  set(hip_clang ${CMAKE_HIP_COMPILER})
elseif(NOT "$ENV{HIPCXX}" STREQUAL "")
  set(hip_clang $ENV{HIPCXX})
else()
  execute_process(COMMAND ${hip_root}/bin/hipconfig --hipclangpath
    OUTPUT_VARIABLE configured OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  # dcc is DTK's own compiler. Some releases have another clang in lib/llvm, which lacks MMAC.
  find_program(hip_clang clang++ NO_CACHE NO_DEFAULT_PATH
    PATHS ${hip_root}/dcc/bin ${hip_root}/llvm/bin ${hip_root}/lib/llvm/bin ${configured})
endif()
if(NOT hip_clang)
  set(reason "${hip_root} has no llvm/bin/clang++; install its compiler, or set HIPCXX")
  return()
endif()

separate_arguments(hip_flags UNIX_COMMAND "${CMAKE_HIP_FLAGS} $ENV{HIPFLAGS}")
gpukern_vendor_flags(more_flags HIP)
list(APPEND hip_flags ${more_flags})
if(NOT hip_root STREQUAL "/usr")  # A distribution's compiler knows its own layout.
  list(PREPEND hip_flags --rocm-path=${hip_root} -isystem ${hip_root}/include)
endif()

# Some releases of DTK keep the device libraries only where clang does not look.
if(NOT hip_flags MATCHES "device-lib-path" AND "$ENV{HIP_DEVICE_LIB_PATH}" STREQUAL "")
  find_path(hip_bitcode ockl.bc NO_CACHE NO_DEFAULT_PATH
    PATHS ${hip_root}/amdgcn/bitcode ${hip_root}/dcc/dccgcn/bitcode $ENV{DEVICE_LIB_PATH})
  if(hip_bitcode)
    list(APPEND hip_flags --rocm-device-lib-path=${hip_bitcode})
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/Architectures.cmake)
if(NOT hip_archs)
  return()
endif()

list(GET hip_archs 0 arch)
set(read_headers -std=c++17 --cuda-host-only -fsyntax-only -include optional
  -include hip/hip_runtime.h)
gpukern_ask_hip_compiler(${arch} ${read_headers})
if(refusal)
  string(CONCAT reason "${hip_clang} cannot read the HIP and C++17 headers (${refusal}); "
    "install the newest libstdc++'s headers, or set GPUKERN_HIP_FLAGS")
  gpukern_gcc_folder(gcc_folder)
  list(APPEND hip_flags --gcc-install-dir=${gcc_folder})
  gpukern_ask_hip_compiler(${arch} ${read_headers})
endif()

if(NOT refusal)
  set(found ON)
  list(JOIN hip_archs ", " reason)
  set(reason "${hip_root}, for ${reason}")
endif()
