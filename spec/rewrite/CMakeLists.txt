add_executable(rewrite_ptx rewrite_ptx.c)
target_link_libraries(rewrite_ptx PRIVATE gh_layers)
