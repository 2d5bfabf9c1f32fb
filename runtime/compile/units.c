// The translation units of a build.
//
// Opening a build unpacks each unit once, only to list what it defines. A unit is parsed when a lookup leads to it.
// Each is an image with variables of its own, unless -rdc ties several into a group, which is linked (link_groups.c).
// Where several define one name, it takes `@` and a unit's label to say which is meant.
#include "runtime/base/interrupt.h"
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/linker.h"
#include "runtime/compile/names.h"
#include "runtime/compile/outline.h"
#include "runtime/compile/resources.h"
#include "runtime/ptx/demangle.h"

enum { MAX_CHOICES = 20 };

typedef GH_VEC(const gh_listed *) match_list;

static const char *label_of(const gh_program *program, size_t unit) { return program->code.units.items[unit].label; }

static bool are_linked(const gh_program *program, size_t a, size_t b) {
    return program->unit_groups[a] == program->unit_groups[b];
}

static gh_status unpack_unit(const gh_program *program, size_t unit, gh_text *out) {
    if (gh_interrupted()) return gh_fail(GH_INTERRUPTED, "interrupted while reading %s", program->name);
    return gh_unpack_ptx(program->name, &program->code.units.items[unit], out);
}

// With -rdc a static variable is `__nv_static_N_`, then N characters that name the file, `_` and its plain symbol.
static const char *plain_symbol(const char *symbol) {
    static const char prefix[] = "__nv_static_";
    if (!gh_starts_with(symbol, prefix)) return symbol;
    char *rest;
    size_t length = strtoul(symbol + strlen(prefix), &rest, 10), left = strlen(rest);
    return left > 2 && length < left - 2 ? rest + length + 2 : symbol;
}

static gh_status list_unit(gh_program *program, size_t unit, gh_map *symbols) {
    gh_text ptx = {0};
    GH_RETURN_IF_FAILED(unpack_unit(program, unit, &ptx));
    gh_definition found;
    for (const char *cursor = ptx.data; gh_next_definition(&cursor, &found);) {
        char *symbol = gh_copy_bytes(found.name, found.name_length);
        if (found.is_kernel) {
            GH_PUSH(&program->listed_kernels, (gh_listed){unit, symbol, gh_demangle_name(symbol)});
            if (!gh_map_get(symbols, symbol, found.name_length))
                gh_image_add_kernel(program, program->images.items[0], symbol, NULL);
            gh_map_set(symbols, symbol, found.name_length, symbol);
        } else if (gh_is_compilers_own(symbol)) {
            free(symbol);
        } else {
            GH_PUSH(&program->listed_variables, (gh_listed){unit, symbol, gh_demangle(plain_symbol(symbol))});
        }
    }
    program->weight += program->code.units.items[unit].packed.length;
    gh_text_free(&ptx);
    return NULL;
}

gh_status gh_units_list(gh_program *program, gh_bytes content) {
    GH_RETURN_IF_FAILED(gh_device_code_read(program->name, content, program->settings.device_arch, &program->code));
    program->unit_images = gh_alloc(program->code.units.count, sizeof(gh_program_image *));
    gh_status status = gh_program_add_image(program, NULL, 0, &(gh_text){0});
    gh_map symbols = {0};
    for (size_t i = 0; !status && i < program->code.units.count; i++) status = list_unit(program, i, &symbols);
    gh_map_clear(&symbols, NULL);
    return status ? status : gh_units_group(program);
}

// The core treats variables of one name in two images as one variable. Those of two units are distinct, so rename them.
static void tell_variables_apart(const gh_program *program, size_t unit, gh_program_image *image) {
    gh_map elsewhere = {0};
    GH_EACH (listed, &program->listed_variables) {
        if (!are_linked(program, listed->unit, unit))
            gh_map_set(&elsewhere, listed->name, strlen(listed->name), listed);
    }
    GH_EACH (variable, &image->variables) {
        char *plain = gh_demangle(variable->symbol), *name = (char *)variable->name;
        if (gh_map_get(&elsewhere, plain, strlen(plain)) || strstr(variable->symbol, GH_UNIT_SUFFIX)) {
            variable->name = gh_format("%s@%s", name, label_of(program, unit));
            free(name);
        }
        free(plain);
    }
    gh_map_clear(&elsewhere, NULL);
}

static gh_status unpack_group(const gh_program *program, size_t first, gh_words *out) {
    for (size_t unit = first; unit < program->code.units.count; unit++) {
        if (!are_linked(program, unit, first)) continue;
        gh_text ptx = {0};
        GH_RETURN_IF_FAILED(unpack_unit(program, unit, &ptx));
        gh_words_take(out, gh_text_take(&ptx));
    }
    return NULL;
}

static gh_status add_group_image(gh_program *program, size_t first, const gh_words *texts) {
    char *linked = texts->count > 1 ? gh_link_ptx(texts) : NULL;
    const char *ptx = linked ? linked : texts->items[0];
    char *name =
        program->code.units.count > texts->count
            ? gh_format("%s (PTX of unit %s%s)", program->name, label_of(program, first), linked ? ", linked" : "")
            : gh_format("%s (as PTX)", program->name);
    gh_status status = gh_program_add_named_image(program, name, ptx, strlen(ptx), &(gh_text){0});
    free(name);
    free(linked);
    return status;
}

static gh_status read_unit(gh_program *program, size_t unit) {
    if (program->unit_images[unit]) return NULL;
    size_t first = program->unit_groups[unit];
    gh_words texts = {0};
    gh_status status = unpack_group(program, first, &texts);
    if (!status) status = add_group_image(program, first, &texts);
    gh_words_free(&texts);
    if (status) return status;
    gh_program_image *image = program->images.items[program->images.count - 1];
    for (size_t i = first; i < program->code.units.count; i++) {
        if (are_linked(program, i, first)) program->unit_images[i] = image;
    }
    uint32_t max_registers = program->code.units.items[first].max_registers;
    if (max_registers) gh_words_take(&image->assembler_flags, gh_format("--maxrregcount=%u", max_registers));
    tell_variables_apart(program, first, image);
    return NULL;
}

// A new string: what the linker calls the symbol, if it had to rename it.
static char *renamed(const gh_program *program, const gh_listed *listed) {
    size_t position = 0;
    for (size_t i = 0; i < listed->unit; i++) position += are_linked(program, i, listed->unit);
    return gh_format("%s" GH_UNIT_SUFFIX "%zu", listed->symbol, position);
}

static const gh_program_kernel *kernel_of(const gh_program *program, const gh_listed *listed) {
    char *symbol = renamed(program, listed);
    const gh_program_kernel *found = gh_image_kernel(program->unit_images[listed->unit], symbol);
    free(symbol);
    return found ? found : gh_image_kernel(program->unit_images[listed->unit], listed->symbol);
}

static const gh_program_variable *variable_of(const gh_program *program, const gh_listed *listed) {
    char *symbol = renamed(program, listed);
    const gh_program_variable *found = gh_image_variable(program->unit_images[listed->unit], symbol);
    free(symbol);
    return found ? found : gh_image_variable(program->unit_images[listed->unit], listed->symbol);
}

gh_status gh_program_read_all(gh_program *program, size_t *out_first, size_t *out_end) {
    pthread_mutex_lock(&program->lock);
    gh_status status = NULL;
    for (size_t i = 0; !status && i < program->code.units.count; i++) status = read_unit(program, i);
    *out_first = program->kind == GH_CODE_BUILD;
    *out_end = *out_first ? program->images.count : 1;
    pthread_mutex_unlock(&program->lock);
    return status;
}

static match_list matches_of(const gh_program *program, const gh_listing *listing, const char *asked) {
    const char *at_sign = strchrnul(asked, '@');
    char *symbol = gh_copy_bytes(asked, (size_t)(at_sign - asked)), *wanted = gh_comparable_name(symbol);
    match_list matches = {0};
    GH_EACH (listed, listing) {
        if (*at_sign && strcmp(at_sign + 1, label_of(program, listed->unit)) != 0) continue;
        if (strcmp(listed->symbol, symbol) == 0 || gh_answers_to(listed->symbol, listed->name, wanted))
            GH_PUSH(&matches, listed);
    }
    free(wanted);
    free(symbol);
    return matches;
}

// Leaves out the numbers of labels, of the compiler's variables and of source files, which differ between units.
static gh_digest digest_of_kernel(const gh_definition *kernel) {
    gh_text text = {0};
    for (const char *at = kernel->begin; at < kernel->end;) {
        if (gh_is_word(at, ".loc")) at += strcspn(at, "\n");
        size_t length = GH_MAX(gh_word_length(at), 1);
        bool is_numbered =
            gh_starts_with(at, "$L__BB") || gh_starts_with(at, "$L__tmp") || gh_starts_with(at, "__local_depot");
        size_t kept = is_numbered ? GH_MIN(length, strcspn(at, "0123456789")) : length;
        size_t dropped = is_numbered ? strspn(at + kept, "0123456789") : 0;
        if (*at && !gh_is_blank(*at)) gh_text_add_bytes(&text, at, kept);
        at += kept + dropped;
    }
    gh_digest digest = gh_digest_of(text.data, text.length);
    gh_text_free(&text);
    return digest;
}

static gh_status digest_of_listed(const gh_program *program, const gh_listed *listed, gh_digest *out) {
    gh_text ptx = {0};
    GH_RETURN_IF_FAILED(unpack_unit(program, listed->unit, &ptx));
    gh_definition found;
    for (const char *cursor = ptx.data; gh_next_definition(&cursor, &found);) {
        if (found.is_kernel && gh_is_word(found.name, listed->symbol)) *out = digest_of_kernel(&found);
    }
    gh_text_free(&ptx);
    return NULL;
}

// Each unit that uses a template has its own copy of the instance. Static kernels may share only their symbol.
static gh_status are_copies(const gh_program *program, const match_list *matches, bool *out) {
    *out = true;
    GH_EACH (match, matches) *out &= strcmp((*match)->symbol, matches->items[0]->symbol) == 0;
    gh_digest first = {0}, other = {0};
    for (size_t i = 0; *out && matches->count > 1 && i < matches->count; i++) {
        GH_RETURN_IF_FAILED(digest_of_listed(program, matches->items[i], i ? &other : &first));
        *out = !i || gh_same_digest(first, other);
    }
    return NULL;
}

// The linker makes one of the weak variables that several units define.
static gh_status are_one_variable(gh_program *program, const match_list *matches, bool *out) {
    const gh_listed *first = matches->items[0];
    *out = true;
    GH_EACH (match, matches) *out &= are_linked(program, (*match)->unit, first->unit);
    if (!*out) return NULL;
    GH_RETURN_IF_FAILED(read_unit(program, first->unit));
    GH_EACH (match, matches) *out &= variable_of(program, *match) == variable_of(program, first);
    return NULL;
}

static gh_status ambiguous(const gh_program *program, const char *name, const match_list *matches) {
    gh_status failure =
        gh_fail(GH_INVALID_ARGUMENT, "%s has more than one \"%s\"; ask for one of:", program->name, name);
    for (size_t i = 0; i < GH_MIN(matches->count, (size_t)MAX_CHOICES); i++) {
        char *signature = gh_demangle_tagged(matches->items[i]->symbol);
        gh_report_append(failure, "\n  %s@%s", signature, label_of(program, matches->items[i]->unit));
        free(signature);
    }
    return matches->count > MAX_CHOICES
               ? gh_report_append(failure, "\n  ... and %zu more", matches->count - MAX_CHOICES)
               : failure;
}

// Reads the unit that has the one match. `out` is NULL if there is none.
static gh_status find_listed(gh_program *program, const gh_listing *listing, const char *name, const gh_listed **out) {
    match_list matches = matches_of(program, listing, name);
    *out = matches.count ? matches.items[0] : NULL;
    bool is_clear = matches.count <= 1;
    gh_status status = is_clear                              ? NULL
                       : listing == &program->listed_kernels ? are_copies(program, &matches, &is_clear)
                                                             : are_one_variable(program, &matches, &is_clear);
    if (!status && !is_clear) status = ambiguous(program, name, &matches);
    GH_VEC_FREE(&matches);
    return status || !*out ? status : read_unit(program, (*out)->unit);
}

// A weak variable that a unit outside the group has too.
static bool is_split(const gh_program *program, size_t unit, const ptx_variable *variable) {
    if (!program->code.units.items[unit].is_relocatable ||
        (variable->linkage != PTX_WEAK && variable->linkage != PTX_COMMON))
        return false;
    GH_EACH (listed, &program->listed_variables) {
        if (!are_linked(program, listed->unit, unit) && variable->space == PTX_GLOBAL &&
            strcmp(listed->symbol, variable->name) == 0)
            return true;
    }
    return false;
}

// The driver supplies a few functions, whose names are not mangled.
static bool is_drivers(const char *symbol) {
    static const char *const names[] = {"vprintf", "malloc", "free"};
    for (size_t i = 0; i < GH_COUNT(names); i++) {
        if (strcmp(symbol, names[i]) == 0) return true;
    }
    return gh_starts_with(symbol, "__");
}

static gh_status require_self_contained(const gh_program *program, size_t unit, const gh_program_kernel *kernel) {
    gh_needs needs = gh_needs_of(program->unit_images[unit]->tree, kernel->function);
    const char *missing = NULL;
    GH_EACH (function, &needs.functions) {
        if (!(*function)->is_defined && !is_drivers((*function)->name)) missing = (*function)->name;
    }
    GH_EACH (each, &needs.variables) {
        const ptx_variable *variable = *each;
        if ((variable->linkage == PTX_EXTERN && variable->space != PTX_SHARED) || is_split(program, unit, variable))
            missing = variable->name;
    }
    gh_needs_free(&needs);
    if (!missing) return NULL;
    char *name = gh_demangle(missing);
    gh_status failure =
        gh_fail(GH_UNSUPPORTED,
                "kernel %s of %s uses %s from another translation unit, which is not there, or defines a symbol "
                "a second time. Load an archive, library or program with each unit (-rdc) once",
                kernel->name, program->name, name);
    free(name);
    return failure;
}

gh_status gh_units_find_kernel(gh_program *program, const char *name, const gh_program_kernel **out) {
    *out = NULL;
    const gh_listed *listed;
    GH_RETURN_IF_FAILED(find_listed(program, &program->listed_kernels, name, &listed));
    if (listed) *out = kernel_of(program, listed);
    return *out ? require_self_contained(program, listed->unit, *out) : NULL;
}

gh_status gh_units_find_variable(gh_program *program, const char *name, const gh_program_variable **out) {
    const gh_listed *listed;
    GH_RETURN_IF_FAILED(find_listed(program, &program->listed_variables, name, &listed));
    *out = listed ? variable_of(program, listed) : NULL;
    return NULL;
}

static void free_listing(gh_listing *listing) {
    GH_EACH (listed, listing) {
        free(listed->symbol);
        free(listed->name);
    }
    GH_VEC_FREE(listing);
}

void gh_units_free(gh_program *program) {
    free_listing(&program->listed_kernels);
    free_listing(&program->listed_variables);
    free(program->unit_images);
    free(program->unit_groups);
    gh_device_code_free(&program->code);
}
