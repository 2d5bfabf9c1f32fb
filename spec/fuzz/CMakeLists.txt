# gh_fuzz(NAME SEED_GLOB... [MADE SEED...]): the target NAME_fuzz, from NAME_fuzz.c, and a short seeded run of it as a
# test. The seeds after MADE are outputs of the build.
#
# It is a libFuzzer program in a build made for that, and otherwise gets the small driver in mutate.c:
#   CC=clang cmake -B build/fuzz -DGPUHARNESS_SANITIZE=fuzzer-no-link,address,undefined
#   cmake --build build/fuzz --target npy_fuzz
#   mkdir corpus && build/fuzz/spec/fuzz/npy_fuzz -max_total_time=600 -dict=spec/fuzz/npy.dict corpus spec/data/npy
function(gh_fuzz name)
  cmake_parse_arguments(ARG "" "" MADE ${ARGN})
  add_executable(${name}_fuzz ${name}_fuzz.c ${ARG_MADE})
  target_link_libraries(${name}_fuzz PRIVATE gh_layers)
  if(GPUHARNESS_SANITIZE MATCHES fuzzer)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name}_fuzz PRIVATE mutate.c)
  endif()
  set(seeds ${ARG_MADE})
  foreach(pattern ${ARG_UNPARSED_ARGUMENTS})
    file(GLOB matches CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern})
    list(APPEND seeds ${matches})
  endforeach()
  add_test(NAME ${name}_fuzz COMMAND ${name}_fuzz ${seeds})
endfunction()

set(seed ${CMAKE_CURRENT_SOURCE_DIR}/build_seed.cu)
set(nvcc ${GH_NVCC} -lineinfo ${seed})
add_custom_command(OUTPUT seed-none.fatbin seed-speed.fatbin seed.a
  COMMAND ${nvcc} -fatbin -arch=compute_80 -compress-mode=none -o seed-none.fatbin
  COMMAND ${nvcc} -fatbin -arch=compute_80 -compress-mode=speed -o seed-speed.fatbin
  COMMAND ${nvcc} -c -arch=sm_80 -o seed-with-a-long-name.o
  COMMAND ${CMAKE_AR} rcs seed.a seed-with-a-long-name.o
  DEPENDS ${seed} VERBATIM)
set(seed ${CMAKE_CURRENT_SOURCE_DIR}/debug_seed.cu)
add_custom_command(OUTPUT seed-debug.ptx seed-lines.ptx
  COMMAND ${GH_NVCC} -ptx -arch=sm_80 -G ${seed} -o seed-debug.ptx
  COMMAND ${GH_NVCC} -ptx -arch=sm_80 -lineinfo ${seed} -o seed-lines.ptx
  DEPENDS ${seed} VERBATIM)

gh_fuzz(build MADE seed-none.fatbin seed-speed.fatbin seed.a)
gh_fuzz(debug MADE seed-debug.ptx seed-lines.ptx)
target_sources(debug_fuzz PRIVATE kernels.c)
gh_fuzz(dump spec/data/triton/*.hlo spec/data/triton/*.mlir)
gh_fuzz(dwarf spec/data/dwarf/*.ptx)
gh_fuzz(emu spec/lua/kernels/checks/*.ptx spec/fuzz/*.ptx)
target_sources(emu_fuzz PRIVATE kernels.c)
gh_fuzz(npy spec/data/npy/*.npy)
gh_fuzz(prototype spec/data/prototypes/*.txt)
gh_fuzz(ptx spec/runtime/ptx/*.ptx)
target_sources(ptx_fuzz PRIVATE ../runtime/ptx/print.c)
gh_fuzz(triton spec/data/triton/*.bin spec/data/triton/*.pb)

add_executable(message_seed message_seed.c)
target_link_libraries(message_seed PRIVATE gh_layers)
add_custom_command(OUTPUT messages.bin COMMAND message_seed > messages.bin DEPENDS message_seed)
gh_fuzz(message MADE messages.bin)
