# The value instructions against the host's C++ and the toolkit's host functions, which go through nvcc.

foreach(part integer_forms float_forms)
  add_custom_command(OUTPUT ${part}.o
    COMMAND ${GH_NVCC} -c -std=c++17 -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}
            -Xcompiler=-fno-exceptions,-fPIC,-frounding-math,-fwrapv,-ffp-contract=off
            ${CMAKE_CURRENT_SOURCE_DIR}/${part}.cpp -o ${part}.o
    DEPENDS ${part}.cpp forms.h forms.hpp VERBATIM)
  list(APPEND forms ${CMAKE_CURRENT_BINARY_DIR}/${part}.o)
endforeach()

add_executable(instructions_test instructions_test.c inputs.c rig.c ${forms})
add_executable(definedness_test definedness_test.c rig.c)
foreach(name instructions_test definedness_test)
  target_link_libraries(${name} PRIVATE gh_emu ${GH_CMOCKA})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
