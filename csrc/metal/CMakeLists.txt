include(Sources.cmake)

# Clang takes .mm files for Objective-C++, so they get the same flags and C++ library as the rest.
set_source_files_properties(${metal_objcxx_sources} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-xobjective-c++;-fobjc-arc")
gpukern_add_vendor_module(metal ${metal_objcxx_sources} ${metal_cxx_sources})
target_compile_options(_metal PRIVATE ${metal_flags})
target_include_directories(_metal PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Without CoreGraphics, a command line program has no default device.
target_link_libraries(_metal PRIVATE
  "-framework Metal" "-framework Foundation" "-framework CoreGraphics" objc)
