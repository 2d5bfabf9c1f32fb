# The Runtime API for a user's program. The target `fronts` puts libcudart.so.12, libcudart.so.13 and the engine library
# that they share in GH_FRONTS_FOLDER.

set(GH_FRONTS_FOLDER ${PROJECT_BINARY_DIR}/lib/gpuharness CACHE INTERNAL "")

include(${PROJECT_SOURCE_DIR}/cmake/HostCalls.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS calls/*.c engine/*.c)
add_library(gh_engine STATIC ${sources})
target_link_libraries(gh_engine PUBLIC gh_core gh_emu gh_cuda gh_cuda_headers gh_backtrace ${CMAKE_DL_LIBS})

# Nothing refers to a call by name, so whatever serves a front takes the whole archive, and exports the seam.
add_library(gh_whole_engine INTERFACE)
target_link_libraries(gh_whole_engine INTERFACE gh_engine)
target_link_options(gh_whole_engine INTERFACE
  LINKER:--whole-archive,$<TARGET_FILE:gh_engine>,--no-whole-archive LINKER:--export-dynamic-symbol=gh_cudart_*)

# gh_engine_library(NAME FOLDER): the engine as a shared library. It hides NVIDIA's runtime, which has a front's names.
function(gh_engine_library name folder)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/engine/exports.map)
  add_library(${name} SHARED ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/engine/seam.h)
  target_link_libraries(${name} PRIVATE gh_whole_engine)
  # It has threads and exit handlers, so it stays when a program unloads the library that brought it.
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs LINKER:-z,nodelete
    LINKER:--wrap=dlopen)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME gpuharness-engine LIBRARY_OUTPUT_DIRECTORY ${folder} LINKER_LANGUAGE C LINK_DEPENDS ${exports})
endfunction()

gh_engine_library(gh_engine_shared ${GH_FRONTS_FOLDER})
add_custom_target(fronts ALL)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS front/names.txt)
foreach(version 12 13)
  file(STRINGS front/names.txt names REGEX "^[A-Za-z0-9_]+( ${version})?$")
  list(TRANSFORM names REPLACE "^([A-Za-z0-9_]+).*$" "EXPORT(\\1)\n")
  list(JOIN names "" names)
  file(CONFIGURE OUTPUT names${version}.h CONTENT "${names}")
  # The soname is also the version of every symbol.
  set(soname libcudart.so.${version})
  file(CONFIGURE OUTPUT front${version}.map CONTENT "${soname} { global: cuda*; __cuda*; local: *; };\n")

  add_library(gh_front${version} SHARED front/front.c)
  target_link_libraries(gh_front${version} PRIVATE gh_settings gh_engine_shared)
  target_compile_definitions(gh_front${version} PRIVATE
    GH_FRONT_VERSION=${version} GH_FRONT_NAMES="${CMAKE_CURRENT_BINARY_DIR}/names${version}.h")
  target_link_options(gh_front${version} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/front${version}.map LINKER:-z,nodelete)
  set_target_properties(gh_front${version} PROPERTIES
    OUTPUT_NAME cudart SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(fronts gh_front${version})
endforeach()

# The loader's module gives this to a program that links libcuda only to make tensor maps.
add_library(gh_driver_front SHARED front/front.c)
target_link_libraries(gh_driver_front PRIVATE gh_settings gh_engine_shared)
target_compile_definitions(gh_driver_front PRIVATE
  GH_FRONT_VERSION=13 GH_FRONT_NAMES="bindings/cuda/front/driver_names.h")
set_target_properties(gh_driver_front PROPERTIES
  OUTPUT_NAME gpuharness-driver LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_dependencies(fronts gh_driver_front)
