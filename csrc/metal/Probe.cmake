if(CMAKE_OSX_SYSROOT)
  set(sdk -isysroot ${CMAKE_OSX_SYSROOT})
endif()
gpukern_probe(${CMAKE_CXX_COMPILER} ${sdk} ${metal_flags} -std=c++17 -xobjective-c++ -fobjc-arc
  -I${CMAKE_CURRENT_LIST_DIR}/.. -fsyntax-only ${CMAKE_CURRENT_LIST_DIR}/device.mm)
