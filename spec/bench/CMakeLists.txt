# Every NAME_bench.c is a program of its own, which scripts/bench runs.
file(GLOB benchmarks CONFIGURE_DEPENDS *_bench.c)
foreach(source ${benchmarks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE gh_layers)
endforeach()

target_sources(emulator_bench PRIVATE emulator/native.c)
set_source_files_properties(emulator/native.c PROPERTIES COMPILE_OPTIONS -O2)
