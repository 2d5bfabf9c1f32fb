# Inside another project, gpuharness is a tool that the tests run, and is built with flags of its own. The parent's
# could break the build (-Werror), slow the emulator (a debug build) or change its answers (-ffast-math).
# Nothing here reaches beyond this project's folders.

set(GPUHARNESS_C_FLAGS "-O3 -DNDEBUG" CACHE STRING "The C flags that gpuharness is built with")
set(CMAKE_C_FLAGS ${GPUHARNESS_C_FLAGS})
set(CMAKE_EXE_LINKER_FLAGS "")
foreach(configuration ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  string(TOUPPER ${configuration} configuration)
  set(CMAKE_C_FLAGS_${configuration} "")
  set(CMAKE_EXE_LINKER_FLAGS_${configuration} "")
endforeach()

foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_DIRECTORIES LINK_LIBRARIES LINK_OPTIONS)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()
foreach(setting COMPILE_WARNING_AS_ERROR UNITY_BUILD C_CLANG_TIDY C_CPPCHECK C_INCLUDE_WHAT_YOU_USE)
  set(CMAKE_${setting} "")
endforeach()
