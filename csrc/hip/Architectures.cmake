# Sets `hip_archs` from GPUKERN_HIP_ARCHS, or leaves it empty and says why in `reason`.
gpukern_setting(GPUKERN_HIP_ARCHS auto "auto, all, or a list such as gfx928,gfx936")

# For a machine with no card. Those that the compiler is too old for are left out.
set(usual_archs gfx90a gfx942 gfx950 gfx1100 gfx1201)
if(EXISTS ${hip_root}/env.sh OR EXISTS ${hip_root}/.hyhal)
  # DTK's compiler may also accept AMD's targets, for which its runtime is no use.
  set(usual_archs gfx906 gfx926 gfx928 gfx92a gfx936 gfx938 gfx946)
endif()

# Sets `cards` to the installed architectures, by the first tool that finds any.
function(gpukern_find_hip_cards)
  cmake_path(GET hip_clang PARENT_PATH llvm_tools)
  foreach(tool ${hip_root}/bin/rocminfo ${llvm_tools}/amdgpu-arch)
    execute_process(COMMAND ${tool} OUTPUT_VARIABLE listing ERROR_QUIET TIMEOUT 30)
    # rocminfo also lists families, such as gfx11-generic, which this must not match.
    string(REGEX MATCHALL "gfx[0-9][0-9][0-9a-f]+" cards "${listing}")
    if(cards)
      break()
    endif()
  endforeach()
  set(cards "${cards}" PARENT_SCOPE)
endfunction()

# Sets `refusal` to the compiler's complaint about `arch` and any further flags, or to nothing.
function(gpukern_ask_hip_compiler arch)
  gpukern_probe(${hip_clang} -x hip --offload-arch=${arch} ${hip_flags} ${ARGN} /dev/null)
  set(refusal "${refusal}" PARENT_SCOPE)
endfunction()

set(wanted ${GPUKERN_HIP_ARCHS})
set(named OFF)
if(wanted STREQUAL "auto")
  gpukern_find_hip_cards()
  set(wanted "${cards}")
elseif(NOT wanted STREQUAL "all")
  set(named ON)
endif()
if(NOT wanted OR wanted STREQUAL "all")
  set(wanted ${usual_archs})
endif()
list(TRANSFORM wanted REPLACE ":.*" "")  # Code built for no mode, such as xnack, runs in each.
list(REMOVE_DUPLICATES wanted)

set(hip_archs "")
foreach(arch IN LISTS wanted)
  if(NOT arch MATCHES "^gfx[0-9a-f]+$")
    message(FATAL_ERROR "gpukern: GPUKERN_HIP_ARCHS has '${arch}'; use auto, all, or the names "
      "that rocminfo gives, such as gfx928,gfx936")
  endif()
  gpukern_ask_hip_compiler(${arch} "-###" -c)
  if(NOT refusal)
    list(APPEND hip_archs ${arch})
    continue()
  endif()
  string(CONCAT reason "${hip_clang} cannot compile for ${arch} (${refusal}); "
    "set ROCM_PATH to the card's own toolkit")
  if(named)
    message(FATAL_ERROR "gpukern: ${reason}")
  endif()
endforeach()
