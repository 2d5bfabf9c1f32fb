# The Runtime API and cuBLAS for a user's program. The target `fronts` puts libcudart, libcublas and libcublasLt, each
# as .so.12 and .so.13, and the engine library that they share in GH_FRONTS_FOLDER.

set(GH_FRONTS_FOLDER ${PROJECT_BINARY_DIR}/lib/gpuharness CACHE INTERNAL "")

include(${PROJECT_SOURCE_DIR}/cmake/HostCalls.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS blas/*.c calls/*.c engine/*.c)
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

# gh_front(TARGET LIBRARY VERSION NAME...): libLIBRARY.so.VERSION, which exports those functions.
function(gh_front target library version)
  list(TRANSFORM ARGN REPLACE "^(.+)$" "EXPORT(\\1)\n" OUTPUT_VARIABLE names)
  list(JOIN names "" names)
  file(CONFIGURE OUTPUT ${target}.h CONTENT "${names}")
  # The soname is also the version of every symbol.
  file(CONFIGURE OUTPUT ${target}.map CONTENT "lib${library}.so.${version} { global: cu*; __cuda*; local: *; };\n")

  add_library(${target} SHARED front/front.c)
  target_link_libraries(${target} PRIVATE gh_settings gh_engine_shared)
  target_compile_definitions(${target} PRIVATE
    GH_FRONT_VERSION=${version} GH_FRONT_NAMES="${CMAKE_CURRENT_BINARY_DIR}/${target}.h")
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${library} SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(fronts ${target})
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS front/names.txt front/cublas.txt front/cublasLt.txt)
foreach(version 12 13)
  file(STRINGS front/names.txt names REGEX "^[A-Za-z0-9_]+( ${version})?$")
  list(TRANSFORM names REPLACE " .*" "")
  gh_front(gh_front${version} cudart ${version} ${names})
  foreach(library cublas cublasLt)
    file(STRINGS front/${library}.txt names REGEX "^cublas")
    string(REGEX REPLACE "([A-Za-z0-9_]+)\\+" "\\1 \\1_64" names "${names}")
    string(REPLACE " " ";" names "${names}")
    gh_front(gh_${library}${version} ${library} ${version} ${names})
  endforeach()
endforeach()

# The loader's module gives this to a program that links libcuda only for the calls of driver_names.h.
add_library(gh_driver_front SHARED front/front.c)
target_link_libraries(gh_driver_front PRIVATE gh_settings gh_engine_shared)
target_compile_definitions(gh_driver_front PRIVATE
  GH_FRONT_VERSION=13 GH_FRONT_NAMES="bindings/cuda/front/driver_names.h")
set_target_properties(gh_driver_front PROPERTIES
  OUTPUT_NAME gpuharness-driver LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_dependencies(fronts gh_driver_front)
