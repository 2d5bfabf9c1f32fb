gh_system_library(gh_jansson ARCHIVE libjansson.a HEADER jansson.h PACKAGE libjansson-dev)
gh_system_library(gh_zlib ARCHIVE libz.a HEADER zlib.h PACKAGE zlib1g-dev)
gh_system_library(gh_protobuf ARCHIVE libprotobuf-c.a HEADER protobuf-c/protobuf-c.h PACKAGE libprotobuf-c-dev)

find_program(GH_PROTOC_C protoc-c)
if(NOT GH_PROTOC_C)
  message(FATAL_ERROR "protoc-c not found: install protobuf-c-compiler, or run scripts/setup")
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/triton.pb-c.c ${generated}/triton.pb-c.h
  COMMAND ${GH_PROTOC_C} --c_out=${generated} triton.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/triton.proto
  COMMENT "Generating the Triton call schema" VERBATIM)
add_library(gh_schema STATIC ${generated}/triton.pb-c.c)
target_include_directories(gh_schema SYSTEM PUBLIC ${generated})
target_link_libraries(gh_schema PUBLIC gh_protobuf)

gh_layer(gh_triton gh_core gh_data gh_compile gh_schema gh_zlib gh_jansson)
