// The kernels and variables of one image.
#include <glob.h>

#include "runtime/base/assert.h"
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"
#include "runtime/ptx/demangle.h"
#include "runtime/ptx/dwarf.h"

enum { TREE_BYTES_PER_PTX_BYTE = 6 };

// The place in the kernel's own body that comes first in its code.
static const ptx_location *first_location(const ptx_function *function) {
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_location *location = function->instructions[i].location;
        while (location && location->inlined_at) location = location->inlined_at;
        if (location && location->line && location->file->path) return location;
    }
    return NULL;
}

static gh_signature declared_signature(gh_program *program, const ptx_function *function, const char *name) {
    const ptx_location *location = program->kind == GH_CODE_CUDA ? first_location(function) : NULL;
    if (!location) return (gh_signature){0};
    const char *start = gh_unqualified_name(name);
    char *word = gh_copy_bytes(start, gh_word_length(start));
    gh_signature signature =
        gh_signature_in_source(gh_program_bare_source(program, location->file->path), word, location->line);
    free(word);
    return signature;
}

void gh_image_add_kernel(gh_program *program, gh_program_image *image, const char *symbol,
                         const ptx_function *function) {
    static const gh_declared_parameter no_parameters[1];
    char *name = gh_demangle_name(symbol);
    gh_signature signature =
        gh_signature_merge(gh_signature_of_symbol(symbol), declared_signature(program, function, name));
    if (function) gh_signature_check(&signature, function);
    GH_PUSH(&image->signatures, signature);
    GH_PUSH(&image->kernels,
            (gh_program_kernel){
                .image = image->index,
                .symbol = gh_copy_string(symbol),
                .name = name,
                .function = function,
                .parameters =
                    signature.is_known && !signature.parameters.count ? no_parameters : signature.parameters.items,
                .parameter_count = signature.parameters.count,
            });
}

bool gh_is_compilers_own(const char *symbol) {
    static const char *const prefixes[] = {"$", "__unnamed_", "__const_$", "_ZT", "_ZG", "_$_"};
    for (size_t i = 0; i < GH_COUNT(prefixes); i++) {
        if (gh_starts_with(symbol, prefixes[i])) return true;
    }
    return false;
}

static bool holds_code(const ptx_variable *variable) {
    for (size_t i = 0; i < variable->relocation_count; i++) {
        const ptx_relocation *relocation = &variable->relocations[i];
        if (relocation->function || gh_starts_with(relocation->variable->name, "_ZTV")) return true;
    }
    return false;
}

// A variable inside a function keeps the function's parameters, since another image may hold an overload. Two of one
// name in one function differ only in their symbols.
static char *variable_name(const char *symbol, const gh_map *taken) {
    char *name = gh_demangle(symbol);
    if (!gh_map_get(taken, name, strlen(name))) return name;
    free(name);
    return gh_copy_string(symbol);
}

static void list_variables(gh_program_image *image) {
    gh_map taken = {0};
    for (size_t i = 0; i < image->tree->variable_count; i++) {
        const ptx_variable *variable = image->tree->variables[i];
        bool is_memory = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
        if (!is_memory || variable->owner || variable->linkage == PTX_EXTERN || variable->type >= PTX_TEXREF) continue;
        if (gh_is_compilers_own(variable->name)) continue;
        char *name = variable_name(variable->name, &taken);
        gh_map_set(&taken, name, strlen(name), name);
        GH_PUSH(&image->variables, (gh_program_variable){image->index, variable->name, name, variable->size,
                                                         variable->space == PTX_CONST, holds_code(variable)});
    }
    gh_map_clear(&taken, NULL);
}

// nvcc writes `?` for each byte of a path that is not UTF-8, which makes the path a glob pattern for the real one.
static void restore_paths(ptx_module *tree) {
    for (size_t i = 0; i < tree->file_count; i++) {
        ptx_file *file = (ptx_file *)tree->files[i];
        glob_t found;
        if (!file->path || !strchr(file->path, '?') || glob(file->path, GLOB_NOESCAPE, NULL, &found) != 0) continue;
        if (found.gl_pathc == 1) file->path = gh_intern(found.gl_pathv[0]);
        globfree(&found);
    }
}

static gh_status parse(gh_program *program, gh_program_image *image, const char *name, const char *ptx, size_t size) {
    gh_status status = ptx_parse(name, ptx, size, &image->tree);
    if (status && gh_starts_with(status->message, name) && status->message[strlen(name)] == ':') {
        gh_add_sources_of_line(program, ptx, strtoul(status->message + strlen(name) + 1, NULL, 10), status);
    }
    if (status) return status;
    restore_paths(image->tree);
    image->tree->is_library = program->is_library;
    image->code.ptx = image->tree->text;
    image->code.tree = image->tree;
    for (size_t i = 0; i < image->tree->function_count; i++) {
        const ptx_function *function = image->tree->functions[i];
        if (function->is_kernel && function->is_defined) gh_image_add_kernel(program, image, function->name, function);
    }
    list_variables(image);
    return NULL;
}

gh_status gh_program_add_image(gh_program *program, const char *ptx, size_t size, gh_text *binary) {
    char *name = gh_format(program->kind == GH_CODE_CUDA ? "%s (as PTX)" : "%s", program->name);
    gh_status status = gh_program_add_named_image(program, name, ptx, size, binary);
    free(name);
    return status;
}

gh_status gh_program_add_named_image(gh_program *program, const char *name, const char *ptx, size_t size,
                                     gh_text *binary) {
    gh_program_image *image = GH_NEW(gh_program_image);
    image->index = program->images.count;
    image->binary = *binary;
    image->code =
        (gh_code){.name = program->name, .binary = binary->length ? binary->data : NULL, .binary_size = binary->length};
    *binary = (gh_text){0};
    gh_status status = ptx ? parse(program, image, name, ptx, size) : NULL;
    if (status) {
        gh_image_free(image);
        return status;
    }
    GH_ASSERT(image->index == program->images.count);
    GH_PUSH(&program->images, image);
    program->weight += size * TREE_BYTES_PER_PTX_BYTE + image->binary.length;
    return NULL;
}

const gh_program_kernel *gh_image_kernel(const gh_program_image *image, const char *symbol) {
    GH_EACH (kernel, &image->kernels) {
        if (strcmp(kernel->symbol, symbol) == 0) return kernel;
    }
    return NULL;
}

const gh_program_variable *gh_image_variable(const gh_program_image *image, const char *symbol) {
    GH_EACH (variable, &image->variables) {
        if (strcmp(variable->symbol, symbol) == 0) return variable;
    }
    return NULL;
}

static void free_verdict(void *verdict) {
    free(((gh_verdict *)verdict)->text);
    free(verdict);
}

void gh_image_free(gh_program_image *image) {
    gh_map_clear(&image->verdicts, free_verdict);
    gh_words_free(&image->assembler_flags);
    GH_EACH (kernel, &image->kernels) {
        free((char *)kernel->symbol);
        free((char *)kernel->name);
    }
    GH_EACH (signature, &image->signatures) gh_signature_free(signature);
    GH_EACH (variable, &image->variables) free((char *)variable->name);
    GH_VEC_FREE(&image->kernels);
    GH_VEC_FREE(&image->signatures);
    GH_VEC_FREE(&image->variables);
    if (image->tree) ptx_free(image->tree);
    gh_text_free(&image->binary);
    gh_words_free(&image->expressions);
    dwarf_free(image->debug_info);
    free(image);
}
