// A program's insides. Functions here expect its lock to be held, or the program not to be shared yet.
#pragma once

#include <pthread.h>

#include "runtime/compile/assembler.h"
#include "runtime/compile/build.h"
#include "runtime/compile/code_kind.h"
#include "runtime/compile/fatbin.h"
#include "runtime/compile/signature.h"
#include "runtime/ptx/ptx.h"

typedef struct gh_program_image {
    size_t index;
    gh_code code;
    ptx_module *tree;
    gh_text binary;
    gh_words expressions;     // that it was compiled with
    struct dwarf *debug_info; // read when a parameter's layout is first asked for
    // These own their names, and do not grow once anything has been handed out.
    GH_VEC(gh_program_kernel) kernels;
    GH_VEC(gh_signature) signatures; // one for each kernel
    GH_VEC(gh_program_variable) variables;
    // For the assembler.
    bool is_within_limits; // once it is known, and then `digest` is set
    gh_digest digest;      // of the PTX
    gh_words assembler_flags;
    gh_map verdicts; // by a kernel's symbol, and the whole image's by ""
} gh_program_image;

// A kernel or a variable that a unit of a build defines.
typedef struct gh_listed {
    size_t unit;
    char *symbol, *name;
} gh_listed;

typedef GH_VEC(gh_listed) gh_listing;

struct gh_program {
    atomic_int references;
    atomic_size_t weight; // roughly the bytes that it holds
    pthread_mutex_t lock;
    char *name, *path; // for messages, and absolute
    bool has_file;
    gh_code_kind kind;
    char *text; // of CUDA C++
    gh_words templates;
    gh_settings settings;
    gh_toolkit toolkit;
    gh_inputs inputs;
    bool by_nvcc, has_symbols;
    bool is_registered; // by a running program, so nvcc has checked its instructions
    bool is_library;    // as in gh_registered_code
    GH_VEC(gh_program_image *) images;
    gh_map kernels, variables;    // answers to earlier lookups, by the name asked for; each owns its `name`
    gh_map sources, bare_sources; // the text of files, by their spelling in the PTX
    // Of a build.
    gh_device_code code;
    gh_program_image **unit_images; // NULL for a unit that has not been read
    size_t *unit_groups;            // for each unit, the first of those that share its image
    gh_listing listed_kernels, listed_variables;
};

// link_groups.c. Sets `unit_groups`, also after a failure.
GH_MUST_USE gh_status gh_units_group(gh_program *program);

// image.c. `binary` is taken, and may be empty.
GH_MUST_USE gh_status gh_program_add_image(gh_program *program, const char *ptx, size_t size, gh_text *binary);
// The same for PTX that messages call `name`.
GH_MUST_USE gh_status gh_program_add_named_image(gh_program *program, const char *name, const char *ptx, size_t size,
                                                 gh_text *binary);
void gh_image_add_kernel(gh_program *program, gh_program_image *image, const char *symbol,
                         const ptx_function *function);
// By symbol; NULL on a miss.
const gh_program_kernel *gh_image_kernel(const gh_program_image *image, const char *symbol);
const gh_program_variable *gh_image_variable(const gh_program_image *image, const char *symbol);
// Whether a variable is a string literal, a constant pool, a vtable, type information or a guard.
bool gh_is_compilers_own(const char *symbol);
void gh_image_free(gh_program_image *image);

// assembly.c. Adds to a failure's message the source lines that line `line` of `ptx` was compiled from.
void gh_add_sources_of_line(gh_program *program, const char *ptx, size_t line, gh_report *failure);

// sources.c
// gh_program_quote, for a caller that holds the lock.
char *gh_program_source_line(gh_program *program, const char *file, int line);
// The text of a file without its comments.
const char *gh_program_bare_source(gh_program *program, const char *file);
// Whether an identifier appears anywhere in the program's CUDA C++.
bool gh_program_mentions(const gh_program *program, const char *word);
void gh_program_list_templates(gh_program *program);

// lookup.c. Compiles image 0, with the instances that `names` asks for.
GH_MUST_USE gh_status gh_program_compile(gh_program *program, gh_strings names, gh_compile_hook hook);
void gh_program_forget_answers(gh_program *program);

// registered.c. Adds image 0.
GH_MUST_USE gh_status gh_program_add_registered(gh_program *program, const gh_registered_code *code);

// units.c, for a build. Listing adds image 0. A lookup that misses succeeds, with NULL.
GH_MUST_USE gh_status gh_units_list(gh_program *program, gh_bytes content);
GH_MUST_USE gh_status gh_units_find_kernel(gh_program *program, const char *name, const gh_program_kernel **out);
GH_MUST_USE gh_status gh_units_find_variable(gh_program *program, const char *name, const gh_program_variable **out);
void gh_units_free(gh_program *program);

// recent.c, which locks for itself. Finding gives a reference, to a program whose inputs have not changed.
gh_program *gh_recent_find(gh_digest key);
void gh_recent_add(gh_digest key, gh_program *program);
