# Looks for CANN, its compiler bisheng, and PTO headers that have what the kernels use.
gpukern_setting(GPUKERN_PTO_INCLUDE "" "A folder with pto/pto-inst.hpp, in place of CANN's own")
set(found OFF)

if(NOT "$ENV{ASCEND_HOME_PATH}" STREQUAL "")
  set(homes $ENV{ASCEND_HOME_PATH})
else()
  set(homes $ENV{ASCEND_TOOLKIT_HOME})
  foreach(prefix /usr/local/Ascend $ENV{HOME}/Ascend)
    list(APPEND homes ${prefix}/cann ${prefix}/ascend-toolkit/latest)
  endforeach()
endif()
find_path(cann include/acl/acl.h PATHS ${homes} NO_DEFAULT_PATH NO_CACHE)
if(NOT cann)
  set(reason "CANN was not found; install its toolkit (8.5 or later) and source its set_env.sh")
  return()
endif()
string(REGEX REPLACE "/+$" "" cann ${cann})
set(cann_machine ${cann}/${CMAKE_SYSTEM_PROCESSOR}-linux)

find_program(bisheng bisheng NO_CACHE HINTS ${cann}/bin ${cann}/compiler/ccec_compiler/bin
  ${cann}/tools/bisheng_compiler/bin ${cann_machine}/ccec_compiler/bin)
find_library(ascendcl ascendcl PATHS ${cann}/lib64 ${cann_machine}/lib64 NO_DEFAULT_PATH NO_CACHE)
if(GPUKERN_PTO_INCLUDE)
  set(pto_places ${GPUKERN_PTO_INCLUDE})
else()
  set(pto_places ${cann}/include ${cann_machine}/include)
endif()
find_path(pto pto/pto-inst.hpp PATHS ${pto_places} NO_DEFAULT_PATH NO_CACHE)

# Sets `result` to the names that none of the headers has. Releases move names between headers.
function(gpukern_missing_names result patterns)
  set(names ${ARGN})
  file(GLOB headers ${patterns})
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    foreach(name IN LISTS names)
      if(text MATCHES ${name})
        list(REMOVE_ITEM names ${name})
      endif()
    endforeach()
  endforeach()
  set(${result} ${names} PARENT_SCOPE)
endfunction()

gpukern_missing_names(missing_from_acl ${cann}/include/acl/*.h aclrtGetDeviceInfo aclrtGetLastError
  aclmdlRICaptureGetInfo)
gpukern_missing_names(missing "${pto}/pto/common/*.hpp;${pto}/pto/npu/a2a3/*.hpp"
  TileAccCompact TileLeftCompact SetKAligned AccPhase STPhase TMAXS_IMPL TMATMUL_BIAS_IMPL
  TROWEXPANDMUL_IMPL)

string(CONCAT get_pto "install CANN 9.0, or keep this CANN, run `git clone "
  "https://github.com/hw-native-sys/pto-isa` (commit 313817be or later) and set "
  "GPUKERN_PTO_INCLUDE to its include folder")
if(NOT bisheng)
  set(reason "CANN at ${cann} has no bisheng; install the toolkit, not only the runtime")
elseif(NOT ascendcl)
  set(reason "CANN at ${cann} has no lib64/libascendcl.so; install the toolkit again")
elseif(missing_from_acl)
  list(JOIN missing_from_acl ", " names)
  set(reason "CANN at ${cann} is too old (it lacks ${names}); install 8.5 or later")
elseif(NOT pto)
  list(GET pto_places 0 place)
  set(reason "${place} has no pto/pto-inst.hpp; ${get_pto}")
elseif(missing)
  list(JOIN missing ", " names)
  set(reason "the PTO headers in ${pto} are too old (they lack ${names}); ${get_pto}")
else()
  set(found ON)
  set(reason "CANN at ${cann}, with ${bisheng} and the PTO headers in ${pto}")
endif()
if(NOT found)
  return()
endif()

set(bisheng_flags -xcce -Xhost-start -Xhost-end -O2 -std=c++17 -fPIC -DMEMORY_BASE
  -Wno-macro-redefined -Wno-ignored-attributes
  -mllvm -cce-aicore-stack-size=0x8000
  -mllvm -cce-aicore-function-stack-size=0x8000
  -mllvm -cce-aicore-record-overflow=true
  -mllvm -cce-aicore-addr-transform
  -mllvm -cce-aicore-dcci-insert-for-scalar=false
  # PTO comes first, so that a newer copy hides CANN's.
  -I${pto} -I${CMAKE_CURRENT_LIST_DIR}/.. -I${cann}/include
  -I${cann}/pkg_inc -I${cann}/pkg_inc/profiling -I${cann}/pkg_inc/runtime
  -I${cann}/pkg_inc/runtime/runtime)

# bisheng can pick a GCC whose C++ headers are not installed.
gpukern_vendor_flags(ascend_flags ASCEND)
set(read_headers -xc++ -std=c++17 -fsyntax-only -include cstdint -include type_traits /dev/null)
gpukern_probe(${bisheng} ${ascend_flags} ${read_headers})
if(refusal)
  set(complaint "${refusal}")
  gpukern_gcc_folder(gcc)  # PREFIX/lib/gcc/MACHINE/VERSION
  cmake_path(SET prefix NORMALIZE "${gcc}/../../../..")
  cmake_path(GET gcc FILENAME version)
  cmake_path(GET gcc PARENT_PATH machine)
  cmake_path(GET machine FILENAME machine)
  # bisheng takes the newest GCC under a prefix, so this prefix holds only the one.
  set(toolchain ${CMAKE_BINARY_DIR}/gcc-for-bisheng)
  file(MAKE_DIRECTORY ${toolchain}/lib/gcc/${machine})
  file(CREATE_LINK ${gcc} ${toolchain}/lib/gcc/${machine}/${version} SYMBOLIC)
  file(CREATE_LINK ${prefix}include ${toolchain}/include SYMBOLIC)
  list(APPEND ascend_flags --gcc-toolchain=${toolchain})
  gpukern_probe(${bisheng} ${ascend_flags} ${read_headers})
endif()
if(refusal)
  set(found OFF)
  string(CONCAT reason "${bisheng} cannot read the C++ headers (${complaint}); install g++, or set "
    "GPUKERN_ASCEND_FLAGS=--gcc-toolchain=FOLDER")
endif()
