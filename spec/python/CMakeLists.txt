# The Python package and its pytest plugin, with real Triton and PyTorch. Python cannot load a sanitized library.
if(GPUHARNESS_SANITIZE)
  return()
endif()

add_test(NAME python_plugin COMMAND ${PROJECT_SOURCE_DIR}/scripts/python -m pytest
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set(environment GPUHARNESS=$<TARGET_FILE:gpuharness> GPUHARNESS_LIBRARY=$<TARGET_FILE:gh_python>
  PYTHONPATH=${PROJECT_SOURCE_DIR}/bindings/python PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode
  TRITON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/triton-cache)
set_tests_properties(python_plugin PROPERTIES ENVIRONMENT "${environment}" COST 100)
