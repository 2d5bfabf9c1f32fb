gh_system_library(gh_jansson ARCHIVE libjansson.a HEADER jansson.h PACKAGE libjansson-dev)

gh_layer(gh_core gh_base gh_data gh_ptx gh_compile gh_emu gh_cuda gh_kernels gh_jansson)
file(GLOB parts CONFIGURE_DEPENDS */*.c)
target_sources(gh_core PRIVATE ${parts})
