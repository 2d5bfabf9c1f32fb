gh_layer(gh_rewrite gh_base gh_ptx gh_compile)
foreach(name bounds rows)
  gh_embed(gh_rewrite gh_rewrite_${name}_ptx ${name}.ptx)
endforeach()

# Cached code is keyed by the sources that made it.
file(GLOB sources CONFIGURE_DEPENDS *.c *.h *.ptx ../ptx/*.c ../ptx/*.h)
set(sums ${CMAKE_CURRENT_BINARY_DIR}/sources.md5)
list(TRANSFORM sources REPLACE "^${CMAKE_CURRENT_SOURCE_DIR}/" "" OUTPUT_VARIABLE names)
add_custom_command(OUTPUT ${sums} COMMAND ${CMAKE_COMMAND} -E md5sum ${names} > ${sums}
  DEPENDS ${sources} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMENT "Summing the rewriter's sources")
gh_embed(gh_rewrite gh_rewrite_sources ${sums})
