# The Lua specs, run by the program, and the tests of the program itself.

# Without checks every zone is 1 MiB, which is slow under a sanitizer. The stand-in's run of the specs covers that there.
if(NOT GPUHARNESS_SANITIZE)
  add_test(NAME lua_specs_checks_none
    COMMAND gpuharness test --checks none spec/lua WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # Side by side, both would compile the same kernels. This way it finds them in the cache.
  set_tests_properties(lua_specs_checks_none PROPERTIES DEPENDS lua_specs_checks_all)
endif()
# A check that had stopped working would otherwise only turn its specs into skips.
add_test(NAME lua_specs_checks_all
  COMMAND gpuharness test --checks all --no-skips spec/lua WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(lua_specs_checks_all PROPERTIES COST 100)

if(NOT GH_PYTHON)
  message(STATUS "python3 not found, so the command-line tests are left out: install it, or run scripts/setup")
  return()
endif()

file(GLOB tests CONFIGURE_DEPENDS *_test.py)
set(environment GPUHARNESS=$<TARGET_FILE:gpuharness> CUDA_HOME_OF_BUILD=${GH_CUDA_ROOT})
if(GPUHARNESS_SANITIZE)
  # A sanitizer has an allocator of its own and needs terabytes of addresses, and such a build is never installed.
  list(FILTER tests EXCLUDE REGEX "/(starvation|limits|package|wheel|release|ctest)_test.py$")
else()
  add_library(starve MODULE starve.c)
  target_link_libraries(starve PRIVATE gh_settings)
endif()
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME cli_${name} COMMAND ${GH_PYTHON} -B -m unittest ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
if(NOT GPUHARNESS_SANITIZE)
  # The longest start first, so that none is left to run alone.
  set_tests_properties(cli_package_test cli_release_test cli_wheel_test PROPERTIES COST 50)
endif()
