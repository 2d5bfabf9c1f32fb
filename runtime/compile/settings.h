// Compile options, sorted by what they mean to each of the two compilers.
#pragma once

#include "runtime/base/words.h"
#include "runtime/compile/program.h"

typedef struct gh_settings {
    // Most macros are directives that follow the compiler's implicit headers, which a `T` or an `N` would break. Those
    // that are meant for such headers are flags: "-DNAME=value" and "-UNAME".
    gh_text directives;
    gh_words macros;
    gh_words folders;      // absolute
    gh_words preincludes;  // as they were given
    gh_words common_flags; // those that both compilers take
    gh_words nvcc_flags;
    gh_words assembler_flags; // what nvcc would pass on to ptxas
    gh_words option_files;
    char *needs_nvcc; // the first flag that NVRTC can neither take nor go without, or NULL
    int device_arch;
    int asked_arch;       // by -arch or -gencode; 0 for none
    char asked_suffix[2]; // the "a" of sm_90a
    bool wants_binary;
} gh_settings;

// `out` needs freeing after a failure too.
GH_MUST_USE gh_status gh_settings_parse(const gh_compile_options *options, gh_settings *out);
// Adds everything that can affect a result to a cache key.
void gh_settings_save(const gh_settings *settings, gh_text *record);
void gh_settings_free(gh_settings *settings);

typedef struct gh_arch_flag {
    char flag[48]; // "--gpu-architecture=sm_80"
    bool has_binary;
} gh_arch_flag;

// What to compile for, given the architectures that `compiler` knows.
GH_MUST_USE gh_status gh_choose_arch_flag(const gh_settings *settings, const char *compiler, const int *known,
                                          size_t count, gh_arch_flag *out);
