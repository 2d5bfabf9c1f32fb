// Modules for the tests, from files and from fragments of text.
#pragma once

#include "runtime/base/files.h"
#include "runtime/ptx/ptx.h"
#include "spec/support/unit.h"

#define HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

static inline ptx_module *parse_text(const char *text) {
    ptx_module *module = NULL;
    assert_ok(ptx_parse("test.ptx", text, strlen(text), &module));
    return module;
}

static inline ptx_module *parse_file(const char *path) {
    gh_text text = {0};
    assert_ok(gh_file_read(path, PTX_MAX_TEXT_BYTES, &text));
    ptx_module *module = parse_text(text.data);
    gh_text_free(&text);
    return module;
}
