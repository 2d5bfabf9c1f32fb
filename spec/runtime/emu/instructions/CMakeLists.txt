# The value instructions against the host's C++ and the toolkit's host functions, which go through nvcc.

foreach(part integer_forms float_forms)
  add_custom_command(OUTPUT ${part}.o
    COMMAND ${GH_NVCC} -c -std=c++17 -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}
            -Xcompiler=-fno-exceptions,-fPIC,-frounding-math,-fwrapv,-ffp-contract=off
            ${CMAKE_CURRENT_SOURCE_DIR}/${part}.cpp -o ${part}.o
    DEPENDS ${part}.cpp forms.h forms.hpp VERBATIM)
  list(APPEND forms ${CMAKE_CURRENT_BINARY_DIR}/${part}.o)
endforeach()

# One target owns the objects, so that two do not run nvcc on them at once.
add_library(instruction_forms STATIC inputs.c rig.c ${forms})
target_link_libraries(instruction_forms PUBLIC gh_emu ${GH_CMOCKA})
foreach(name instructions_test fast_test definedness_test)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE instruction_forms)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
