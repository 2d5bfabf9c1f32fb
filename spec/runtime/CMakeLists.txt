# The C tests, in a folder for each layer. Every LAYER/NAME_test.c is a cmocka program of its own.
if(NOT GH_CMOCKA)
  message(STATUS "cmocka not found, so the C unit tests are left out: install libcmocka-dev, or run scripts/setup")
  return()
endif()

# These need the toolkit to build, and register their own tests.
add_subdirectory(data/minifloat)
add_subdirectory(emu/instructions)
add_subdirectory(ptx)

file(GLOB tests CONFIGURE_DEPENDS */*_test.c)
list(FILTER tests EXCLUDE REGEX "/ptx/[^/]*$")
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name MATCHES "^(emu_launch|core_threads)_test$") # so that the build for TSan needs no other layer
    target_link_libraries(${name} PRIVATE gh_core gh_emu ${GH_CMOCKA})
  else()
    target_link_libraries(${name} PRIVATE gh_layers ${GH_CMOCKA})
  endif()
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
