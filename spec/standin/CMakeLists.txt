# The stand-in for the CUDA Runtime, the test-only program that links it, and the tests that run on it.

# An object library, so that its symbols are there before the linker reaches the backend.
file(GLOB sources CONFIGURE_DEPENDS cudart/*.c)
add_library(gh_standin OBJECT ${sources})
target_link_libraries(gh_standin PUBLIC gh_cuda gh_emu gh_compile gh_cuda_headers)
target_compile_definitions(gh_standin PRIVATE PTXAS="${GH_CUDA_ROOT}/bin/ptxas")

# The programs below get a copy of runtime/cuda that counts its lines, so scripts/coverage needs no build of its own.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT GPUHARNESS_SANITIZE)
  get_target_property(backend gh_cuda SOURCES)
  add_library(gh_counted OBJECT ${backend})
  target_link_libraries(gh_counted PRIVATE gh_cuda gh_cuda_headers)
  target_compile_options(gh_counted PRIVATE --coverage -O0)
  target_link_options(gh_counted INTERFACE --coverage)
endif()

add_custom_target(standin)

function(gh_standin_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gh_standin ${ARGN})
  set_target_properties(${name} PROPERTIES GH_OWN_CUDART TRUE)
  add_dependencies(standin ${name})
  if(TARGET gh_counted)
    target_link_libraries(${name} PRIVATE gh_counted)
    # A program complains on its standard error of counts that are from an older build.
    add_custom_command(TARGET ${name} PRE_LINK
      COMMAND find ${CMAKE_CURRENT_BINARY_DIR} -ignore_readdir_race -name *.gcda -delete VERBATIM)
  endif()
endfunction()

if(GH_CMOCKA)
  file(GLOB tests CONFIGURE_DEPENDS *_test.c)
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    gh_standin_program(standin_${name} ${source} gh_kernels ${GH_CMOCKA})
    add_test(NAME standin_${name} COMMAND standin_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()
endif()

gh_standin_program(gpuharness-standin ${PROJECT_SOURCE_DIR}/bindings/cli/main.c gh_cli)
set_target_properties(gpuharness-standin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# What it gives a user's program: an engine on the stand-in, which the fronts find beside themselves.
set(folder ${PROJECT_BINARY_DIR}/lib/gpuharness-standin)
gh_engine_library(gh_engine_standin ${folder})
target_sources(gh_engine_standin PRIVATE in_a_program.c)
target_link_libraries(gh_engine_standin PRIVATE gh_standin)
set_target_properties(gh_engine_standin PROPERTIES GH_OWN_CUDART TRUE)
add_custom_target(standin_fronts
  COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:gh_front12> $<TARGET_FILE:gh_front13>
    $<TARGET_FILE:gh_cublas12> $<TARGET_FILE:gh_cublas13> $<TARGET_FILE:gh_cublasLt12> $<TARGET_FILE:gh_cublasLt13>
    $<TARGET_FILE:gh_loader> $<TARGET_FILE:gh_driver_front> ${folder} VERBATIM)
add_dependencies(standin_fronts gh_engine_standin fronts)
add_dependencies(gpuharness-standin standin_fronts)

# Both builds load cubins, as for an H100. The plain one has two devices and late work, the sanitized one the opposite.
# COST starts the longest tests first.
set(settings STANDIN_ARCH=90)
if(GPUHARNESS_SANITIZE)
  list(APPEND settings STANDIN_SEED=1 STANDIN_MACHINE=one_device)
endif()
add_test(NAME standin_lua_specs
  COMMAND gpuharness-standin test --device cuda spec/lua WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(standin_lua_specs PROPERTIES ENVIRONMENT "${settings}" COST 100
  FAIL_REGULAR_EXPRESSION "stand-in: broken contract")

if(GH_PYTHON)
  add_test(NAME standin_program_test
    COMMAND ${GH_PYTHON} -B -m unittest program_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(standin_program_test PROPERTIES COST 50 ENVIRONMENT
    "GPUHARNESS=$<TARGET_FILE:gpuharness-standin>;NVCC=${GH_NVCC};PYTHONPATH=${PROJECT_SOURCE_DIR}/spec/cli")
endif()
