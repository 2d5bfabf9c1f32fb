# find_package(gpuharness) gives the program as gpuharness::gpuharness, and gpuharness_discover_tests().

if(CMAKE_VERSION VERSION_LESS 3.22)
  set(gpuharness_FOUND FALSE)
  set(gpuharness_NOT_FOUND_MESSAGE "gpuharness needs CMake 3.22 or later")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/gpuharnessTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/DiscoverTests.cmake")
