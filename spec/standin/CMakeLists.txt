# The stand-in for the CUDA Runtime, the test-only program that links it, and the tests that run on it.

# An object library, so that its symbols are there before the linker reaches the backend.
file(GLOB sources CONFIGURE_DEPENDS cudart/*.c)
add_library(gh_standin OBJECT ${sources})
target_link_libraries(gh_standin PUBLIC gh_cuda gh_emu gh_compile gh_cuda_headers)
target_compile_definitions(gh_standin PRIVATE PTXAS="${GH_CUDA_ROOT}/bin/ptxas")

function(gh_standin_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gh_standin ${ARGN})
  set_target_properties(${name} PROPERTIES GH_OWN_CUDART TRUE)
endfunction()

find_library(GH_CMOCKA cmocka)
if(GH_CMOCKA)
  file(GLOB tests CONFIGURE_DEPENDS *_test.c)
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    gh_standin_program(standin_${name} ${source} gh_kernels ${GH_CMOCKA})
    add_test(NAME standin_${name} COMMAND standin_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()
endif()

if(NOT TARGET gh_host)
  return()
endif()

gh_standin_program(gpuharness-standin ${PROJECT_SOURCE_DIR}/bindings/host/main.c gh_host)
set_target_properties(gpuharness-standin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
