// `gpuharness inspect`. A file is first described as JSON, from which the text for people is made.
#pragma once

#include <jansson.h>

#include "runtime/base/words.h"
#include "runtime/compile/program.h"
#include "runtime/triton/dump.h"

// A choice counts from 1, and 0 takes all.
static inline bool gh_inspect_selects(size_t chosen, size_t index) { return !chosen || chosen == index + 1; }

// inspect_json.c. Each returns a new list.
json_t *gh_inspect_calls(const gh_triton_dump *dump, size_t chosen);
json_t *gh_inspect_cached_kernels(const gh_words *json_paths);
void gh_inspect_add_kernels(gh_program *program, size_t image, json_t *kernels);
json_t *gh_inspect_templates(const gh_program *program);
// Bytes that are not UTF-8 become \xNN.
json_t *gh_inspect_string(const char *bytes, size_t size);

// inspect_text.c
void gh_inspect_print(const json_t *description, gh_text *out);

// inspect_scenario.c
void gh_inspect_write_scenario(const char *path, const gh_triton_dump *dump, size_t chosen, gh_text *out);
