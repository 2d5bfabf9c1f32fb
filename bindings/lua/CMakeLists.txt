gh_layer(gh_bindings gh_core gh_triton gh_engine gh_ffi gh_lua)

foreach(chunk pattern findings program scopes expect sweep capture stop debugger)
  gh_embed(gh_bindings gh_lua_${chunk} ${chunk}.lua)
endforeach()
