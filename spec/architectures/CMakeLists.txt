# The specs that need a newer GPU than the emulator's default. Each folder runs as that GPU.

foreach(pair hopper:sm_90a blackwell:sm_100a blackwell_rtx:sm_120a)
  string(REPLACE ":" ";" pair ${pair})
  list(GET pair 0 name)
  list(GET pair 1 arch)
  add_test(NAME ${name}_specs_checks_all
    COMMAND gpuharness test --arch ${arch} --checks all --no-skips spec/architectures/${name}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(NOT GPUHARNESS_SANITIZE)
    add_test(NAME ${name}_specs_checks_none
      COMMAND gpuharness test --arch ${arch} --checks none spec/architectures/${name}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name}_specs_checks_none PROPERTIES DEPENDS ${name}_specs_checks_all) # for a warm cache
  endif()
endforeach()

add_test(NAME standin_hopper_specs
  COMMAND gpuharness-standin test --device cuda spec/architectures/hopper WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(standin_hopper_specs PROPERTIES ENVIRONMENT STANDIN_ARCH=90
  FAIL_REGULAR_EXPRESSION "stand-in: broken contract")
