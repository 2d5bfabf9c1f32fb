add_executable(rewrite_ptx rewrite_ptx.c)
target_link_libraries(rewrite_ptx PRIVATE gh_layers)

if(GH_PYTHON)
  add_test(NAME rewrite_test COMMAND ${GH_PYTHON} -B -m unittest rewrite_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment GPUHARNESS=$<TARGET_FILE:gpuharness-standin> REWRITE_PTX=$<TARGET_FILE:rewrite_ptx>
    NVCC=${GH_NVCC} PYTHONPATH=${PROJECT_SOURCE_DIR}/spec/cli)
  set_tests_properties(rewrite_test PROPERTIES COST 30 ENVIRONMENT "${environment}")
endif()
