foreach(name cube vector operations)
  string(REGEX REPLACE "vector|operations" vec core ${name})
  gpukern_probe(${bisheng} ${bisheng_flags} ${ascend_flags} --cce-aicore-arch=dav-c220-${core}
    -c ${CMAKE_CURRENT_LIST_DIR}/kernels/${name}.cpp -o ${PROJECT_BINARY_DIR}/probe.o)
  if(refusal)
    break()
  endif()
endforeach()
