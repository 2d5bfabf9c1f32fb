gh_layer(gh_bindings gh_core gh_triton gh_lua)

foreach(chunk pattern findings program scopes expect sweep)
  gh_embed(gh_bindings gh_lua_${chunk} ${chunk}.lua)
endforeach()
