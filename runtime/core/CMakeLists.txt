gh_layer(gh_core gh_base gh_data gh_ptx gh_compile gh_rewrite gh_kernels)
