gh_layer(gh_ptx gh_base)
