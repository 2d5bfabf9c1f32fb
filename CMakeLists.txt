cmake_minimum_required(VERSION 3.22)
project(gpuharness VERSION 0.1.0 DESCRIPTION "A test harness for GPU code" LANGUAGES C)

option(GPUHARNESS_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(GPUHARNESS_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/Subproject.cmake)
elseif(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Notices.cmake)
include(cmake/Targets.cmake)
include(cmake/Embed.cmake)
include(cmake/Lua.cmake)
include(cmake/Toolkit.cmake)

foreach(folder runtime/base runtime/data runtime/ptx runtime/compile runtime/rewrite runtime/emu runtime/cuda kernels
               runtime/core runtime/triton bindings/cuda bindings/lua bindings/cli)
  add_subdirectory(${folder})
endforeach()
if(EXISTS ${PROJECT_SOURCE_DIR}/bindings/python/CMakeLists.txt)
  add_subdirectory(bindings/python)
endif()

add_executable(gpuharness::gpuharness ALIAS gpuharness)
include(cmake/ctest/DiscoverTests.cmake)

if(PROJECT_IS_TOP_LEVEL AND NOT GPUHARNESS_SANITIZE)
  include(cmake/Install.cmake)
endif()

if(GPUHARNESS_TESTS)
  enable_testing()
  add_subdirectory(spec)
endif()
