gh_system_library(gh_xxhash ARCHIVE libxxhash.a HEADER xxhash.h PACKAGE libxxhash-dev)
gh_system_library(gh_zstd ARCHIVE libzstd.a HEADER zstd.h PACKAGE libzstd-dev)
gh_system_library(gh_lz4 ARCHIVE liblz4.a HEADER lz4.h PACKAGE liblz4-dev)

gh_layer(gh_compile gh_base gh_ptx gh_xxhash gh_zstd gh_lz4 ${CMAKE_DL_LIBS})
target_link_libraries(gh_compile PRIVATE gh_cuda_headers)
set_source_files_properties(toolkit.c PROPERTIES COMPILE_DEFINITIONS "GH_CUDA_ROOT=\"${GH_CUDA_ROOT}\"")

foreach(name prelude stdint float)
  gh_embed(gh_compile gh_stand_in_${name} stand_ins/${name}.cuh)
endforeach()
