// For tests of the compile layer: a working folder and a kernel cache of their own, and a count of the compiles.
#pragma once

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/compile/program.h"
#include "runtime/ptx/ptx.h"
#include "spec/support/unit.h"

#define STRINGS(...) ((gh_strings){(const char *[]){__VA_ARGS__}, GH_COUNT(((const char *[]){__VA_ARGS__}))})
#define OPTIONS(...) (&(gh_compile_options){.hook = counting, __VA_ARGS__})
#define PLAIN OPTIONS(.arch = 80)
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

static int compiles;
static char folder[PATH_MAX];
static GH_VEC(gh_program *) opened;

static inline void count_compile(GH_UNUSED void *context, bool active) { compiles += active; }

static const gh_compile_hook counting = {count_compile, NULL};

static inline int enter_folder(GH_UNUSED void **state) {
    compiles = 0;
    strcpy(folder, "/tmp/gpuharness-test-XXXXXX");
    unsetenv("GPUHARNESS_COMPILER");
    unsetenv("GPUHARNESS_CUDA");
    return !mkdtemp(folder) || chdir(folder) || setenv("GPUHARNESS_CACHE", "cache", 1);
}

static inline int remove_entry(const char *path, GH_UNUSED const struct stat *info, GH_UNUSED int type,
                               GH_UNUSED struct FTW *walk) {
    return remove(path);
}

static inline int leave_folder(GH_UNUSED void **state) {
    GH_EACH (program, &opened) gh_program_release(*program);
    GH_VEC_FREE(&opened);
    gh_program_forget_all();
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void write_file(const char *path, const char *text) {
    assert_ok(gh_file_write(path, &(gh_bytes){text, strlen(text)}, 1));
}

// The program is released when the test ends.
static inline gh_program *open_file(const char *path, const gh_compile_options *options) {
    gh_program *program = NULL;
    assert_ok(gh_program_open(path, options, &program));
    GH_PUSH(&opened, program);
    return program;
}

static inline gh_program *open_source(const char *text) {
    write_file("k.cu", text);
    return open_file("k.cu", PLAIN);
}

static inline const gh_program_kernel *kernel_of(gh_program *program, const char *name) {
    const gh_program_kernel *kernel = NULL;
    assert_ok(gh_program_find_kernel(program, name, counting, &kernel));
    return kernel;
}

static inline bool ptx_has(gh_program *program, const char *text) {
    return strstr(gh_program_code(program, 0)->ptx, text);
}
