# Chooses the backends to build. A vendor is a folder of csrc/ with a Detect.cmake, which sets
# `found` and a `reason` that says where its toolkit is or what to install, and a Probe.cmake, which
# sets `refusal` if the toolkit cannot build our kernels. An emulated backend is built by
# tests/emulators/<vendor>/CMakeLists.txt in place of the vendor's own.

# One line for each vendor, which Python shows when a backend is missing.
set(gpukern_findings ${PROJECT_BINARY_DIR}/_build.txt)
file(WRITE ${gpukern_findings} "")
install(FILES ${gpukern_findings} DESTINATION gpukern)

function(gpukern_add_backend vendor)
  if(vendor IN_LIST GPUKERN_EMULATE)
    return()
  endif()
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../csrc/${vendor})
  set(found OFF)
  set(level STATUS)
  if(GPUKERN_BACKENDS STREQUAL "auto" OR vendor IN_LIST GPUKERN_BACKENDS)
    include(${folder}/Detect.cmake)
  else()
    list(JOIN GPUKERN_BACKENDS "," named)
    set(reason "GPUKERN_BACKENDS was ${named}; add ${vendor} to it")
  endif()
  # A backend that was named is to fail, and shows more that way.
  if(found AND GPUKERN_BACKENDS STREQUAL "auto")
    include(${folder}/Probe.cmake)
    if(refusal)
      string(TOUPPER ${vendor} upper)
      string(CONCAT reason "the toolkit (${reason}) cannot build the kernels (${refusal}); set "
        "GPUKERN_BACKENDS=${vendor} to see all that it says, and GPUKERN_${upper}_FLAGS to give it flags")
      set(found OFF)
      set(level WARNING)
    endif()
  endif()
  file(APPEND ${gpukern_findings} "${vendor}: ${reason}\n")
  if(found)
    message(STATUS "gpukern: building ${vendor}: ${reason}")
    add_subdirectory(csrc/${vendor})
  elseif(vendor IN_LIST GPUKERN_BACKENDS)
    message(FATAL_ERROR "gpukern: GPUKERN_BACKENDS asks for ${vendor}, but ${reason}")
  else()
    message(${level} "gpukern: skipping ${vendor}: ${reason}")
  endif()
endfunction()

function(gpukern_add_backends)
  file(GLOB vendors RELATIVE ${PROJECT_SOURCE_DIR}/csrc ${PROJECT_SOURCE_DIR}/csrc/*/Detect.cmake)
  list(TRANSFORM vendors REPLACE "/Detect.cmake$" "")

  foreach(name IN LISTS GPUKERN_BACKENDS)
    if(NOT name IN_LIST vendors AND NOT name STREQUAL "cpu" AND NOT GPUKERN_BACKENDS STREQUAL "auto")
      list(JOIN vendors ", " known)
      message(FATAL_ERROR "gpukern: GPUKERN_BACKENDS has '${name}'; use auto, or any of cpu, ${known}")
    endif()
  endforeach()

  message(STATUS "gpukern: building cpu: it needs only the C++ compiler")
  foreach(vendor IN LISTS vendors)
    gpukern_add_backend(${vendor})
  endforeach()

  foreach(vendor IN LISTS GPUKERN_EMULATE)
    if(NOT EXISTS ${PROJECT_SOURCE_DIR}/tests/emulators/${vendor}/CMakeLists.txt)
      message(FATAL_ERROR "gpukern: GPUKERN_EMULATE has '${vendor}', which tests/emulators lacks")
    endif()
    message(STATUS "gpukern: emulating ${vendor}: this build is for tests only")
    add_subdirectory(tests/emulators/${vendor})
  endforeach()
endfunction()
