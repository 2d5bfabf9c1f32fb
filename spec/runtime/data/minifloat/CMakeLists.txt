# The narrow floats against the toolkit's own host conversions, which are C++ and so go through nvcc.

add_custom_command(OUTPUT toolkit.o
  COMMAND ${GH_NVCC} -c -O1 -Wno-deprecated-gpu-targets -Xcompiler=-fno-exceptions,-fPIC -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/toolkit.cpp -o toolkit.o
  DEPENDS toolkit.cpp toolkit.h
  COMMENT "Compiling the toolkit's host conversions" VERBATIM)
add_executable(minifloat_test minifloat_test.c ${CMAKE_CURRENT_BINARY_DIR}/toolkit.o)
target_link_libraries(minifloat_test PRIVATE gh_data ${GH_CMOCKA})
add_test(NAME minifloat_test COMMAND minifloat_test)
