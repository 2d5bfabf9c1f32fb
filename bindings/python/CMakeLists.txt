# The library that the Python package loads with ctypes. It uses nothing of Python's, so one build serves every version.

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
add_library(gh_python SHARED native/client.c native/jansson_stdin.c native/launch.c native/news.c)
target_link_libraries(gh_python PRIVATE gh_triton gh_emu gh_jansson)
target_link_options(gh_python PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs LINKER:--wrap=stdin)
set_target_properties(gh_python PROPERTIES
  OUTPUT_NAME gpuharness-python LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER} LINK_DEPENDS ${exports})
