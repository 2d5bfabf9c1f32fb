# gh_fuzz(NAME SEED_GLOB...): the target NAME_fuzz, from NAME_fuzz.c, and a short seeded run of it as a test.
#
# It is a libFuzzer program in a build made for that, and otherwise gets the small driver in mutate.c:
#   CC=clang cmake -B build/fuzz -DGPUHARNESS_SANITIZE=fuzzer-no-link,address,undefined
#   cmake --build build/fuzz --target npy_fuzz
#   mkdir corpus && build/fuzz/spec/fuzz/npy_fuzz -max_total_time=600 -dict=spec/fuzz/npy.dict corpus spec/npy
function(gh_fuzz name)
  add_executable(${name}_fuzz ${name}_fuzz.c)
  target_link_libraries(${name}_fuzz PRIVATE gh_layers)
  if(GPUHARNESS_SANITIZE MATCHES fuzzer)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name}_fuzz PRIVATE mutate.c)
  endif()
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB seeds CONFIGURE_DEPENDS ${patterns})
  add_test(NAME ${name}_fuzz COMMAND ${name}_fuzz ${seeds})
endfunction()

gh_fuzz(dump spec/triton/*.hlo spec/triton/*.mlir)
gh_fuzz(dwarf spec/dwarf/*.ptx)
gh_fuzz(emu spec/lua/kernels/checks/*.ptx)
gh_fuzz(npy spec/npy/*.npy)
gh_fuzz(ptx spec/ptx/*.ptx)
target_sources(ptx_fuzz PRIVATE ../ptx/print.c)
gh_fuzz(triton spec/triton/*.bin spec/triton/*.pb)
