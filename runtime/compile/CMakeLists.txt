gh_system_library(gh_xxhash ARCHIVE libxxhash.a HEADER xxhash.h PACKAGE libxxhash-dev)

# Only the demangler is taken from libsupc++, whose runtime exception lets a program of any licence link it.
gh_layer(gh_compile gh_base gh_ptx gh_xxhash -l:libsupc++.a ${CMAKE_DL_LIBS})
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a OUTPUT_VARIABLE archive)
string(REGEX MATCH "/([0-9]+)/libsupc" archive "${archive}")
gh_notice(libstdc++ /usr/share/doc/libstdc++-${CMAKE_MATCH_1}-dev/copyright)
target_link_libraries(gh_compile PRIVATE gh_cuda_headers)
set_source_files_properties(toolkit.c PROPERTIES COMPILE_DEFINITIONS "GH_CUDA_ROOT=\"${GH_CUDA_ROOT}\"")

foreach(name prelude stdint float)
  gh_embed(gh_compile gh_stand_in_${name} stand_ins/${name}.cuh)
endforeach()
