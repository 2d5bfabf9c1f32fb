# All of the core goes into a shared library, with no backend. That link fails for code that is not position-independent,
# and the link of a program against it fails for any symbol that the core needs from elsewhere.
if(NOT GH_CMOCKA)
  return()
endif()

file(CONFIGURE OUTPUT empty.c CONTENT "typedef int a_library_needs_a_source_file;\n")
add_library(gh_core_shared SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(gh_core_shared PRIVATE -Wl,--whole-archive $<TARGET_FILE:gh_core> -Wl,--no-whole-archive gh_core)

add_executable(shared_core_test ../runtime/core/zone_pattern_test.c)
target_include_directories(shared_core_test SYSTEM PRIVATE ${GH_UTHASH})
target_link_libraries(shared_core_test PRIVATE gh_settings gh_core_shared ${GH_CMOCKA})
add_test(NAME shared_core_test COMMAND shared_core_test)
