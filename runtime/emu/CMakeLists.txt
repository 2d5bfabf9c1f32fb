gh_layer(gh_emu gh_base gh_data gh_ptx)
# Registers are untyped bytes, which handlers read as integers or as floats.
target_compile_options(gh_emu PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math)
