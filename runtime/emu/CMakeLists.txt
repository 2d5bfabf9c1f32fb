gh_layer(gh_emu gh_base gh_data gh_ptx gh_compile)
# Registers are untyped bytes, which handlers read as integers or as floats.
target_compile_options(gh_emu PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math)
# Its products are exact, so fusing them changes no result.
set_source_files_properties(isa/values/factor.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
# Its series are only estimates, or are known to round alike either way.
set_source_files_properties(isa/values/approximate.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
