gh_layer(gh_data gh_base)
# Without this, no loop that compares floats is vectorised.
target_compile_options(gh_data PRIVATE -fno-trapping-math)
