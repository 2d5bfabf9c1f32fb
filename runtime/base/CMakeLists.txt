find_path(GH_UTHASH uthash.h)
if(NOT GH_UTHASH)
  message(FATAL_ERROR "uthash.h not found: install uthash-dev, or run scripts/setup")
endif()
gh_notice(uthash-dev)

gh_layer(gh_base)
target_include_directories(gh_base SYSTEM PUBLIC ${GH_UTHASH})
