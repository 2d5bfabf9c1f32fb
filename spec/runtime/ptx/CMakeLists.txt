# Tests of runtime/ptx that need the toolkit: nvcc writes their input, and ptxas judges their output.

set(optimised -arch=sm_80 -lineinfo)
set(debug -arch=sm_80 -G)
set(sm_100 -arch=sm_100)
foreach(dialect optimised debug sm_100)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${dialect}.ptx)
  add_custom_command(OUTPUT ${output}
    COMMAND ${GH_NVCC} -ptx ${${dialect}} ${CMAKE_CURRENT_SOURCE_DIR}/usage.cu -o ${output}
    DEPENDS usage.cu VERBATIM)
  list(APPEND compiled ${output})
endforeach()
add_custom_target(ptx_dialects DEPENDS ${compiled})

foreach(name parser printer usage)
  add_executable(ptx_${name}_test ${name}_test.c)
  add_dependencies(ptx_${name}_test ptx_dialects)
  target_link_libraries(ptx_${name}_test PRIVATE gh_ptx ${GH_CMOCKA})
  target_compile_definitions(ptx_${name}_test PRIVATE
    COMPILED="${CMAKE_CURRENT_BINARY_DIR}/" PTXAS="${GH_CUDA_ROOT}/bin/ptxas")
  add_test(NAME ptx_${name}_test COMMAND ptx_${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
target_sources(ptx_printer_test PRIVATE print.c)
