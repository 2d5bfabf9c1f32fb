// Finding kernels and variables by name. What the symbols of image 0 cannot settle is put to the compiler.
#include "runtime/base/paths.h"
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/names.h"
#include "runtime/compile/nearest.h"
#include "runtime/ptx/demangle.h"

// What to ask a compiler for the address of; NULL for a name that would not stay on one line of C++.
static char *expression_for(const char *name) {
    name = gh_skip_blanks(name);
    if (!*name || strpbrk(name, ";#\\\"\r\n") || strstr(name, "//") || strstr(name, "/*")) return NULL;
    if (*name == '&' || *name == '(' || gh_is_word(name, "static_cast")) return gh_copy_string(name);
    const char *list = gh_find_outside_brackets(name, "(");
    if (!*list) return gh_format("&%s", name);
    return gh_format("static_cast<void (*)%s>(&%.*s)", list, (int)(list - name), name);
}

// A misspelt name should not cost a compile.
static bool is_worth_asking(const gh_program *program, const char *name) {
    if (program->kind != GH_CODE_CUDA) return false;
    if (strpbrk(name, "<(")) return true;
    const char *start = gh_unqualified_name(name);
    char *word = gh_copy_bytes(start, gh_word_length(start));
    bool mentioned = gh_program_mentions(program, word);
    free(word);
    return mentioned;
}

static gh_status build(gh_program *program, const gh_words *expressions, gh_compile_hook hook, gh_build *out) {
    gh_unit unit = {program->path,     program->has_file, program->text,   &program->settings,
                    &program->toolkit, expressions,       program->by_nvcc};
    GH_RETURN_IF_FAILED(gh_build_unit(&unit, hook, out));
    gh_inputs_add_all(&program->inputs, &out->inputs);
    return NULL;
}

// A further image must come from the same source as the first.
static gh_status require_unchanged(gh_program *program, const char *name) {
    const char *changed = gh_inputs_find_change(&program->inputs);
    if (!changed) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "cannot compile \"%s\": %s has changed since it was loaded; load it again",
                   name, gh_path_for_display(changed));
}

// Finds the symbol that a name stands for, and an image that has it. A miss is GH_NOT_FOUND, with the reason or none.
static gh_status ask_compiler(gh_program *program, const char *name, gh_compile_hook hook, char **out_symbol,
                              const gh_program_image **out_image) {
    if (!is_worth_asking(program, name)) return gh_fail(GH_NOT_FOUND, "%s", "");
    GH_RETURN_IF_FAILED(require_unchanged(program, name));
    char *expression = expression_for(name);
    if (!expression) return gh_fail(GH_NOT_FOUND, "%s", "");
    gh_build result;
    gh_status status = build(program, &(gh_words){&expression, 1, 1}, hook, &result);
    if (status) {
        free(expression);
        return status;
    }
    *out_symbol = gh_copy_string(result.symbols.items[0]);
    *out_image = program->images.items[0];
    if (!gh_image_kernel(*out_image, *out_symbol) && !gh_image_variable(*out_image, *out_symbol)) {
        status = gh_program_add_image(program, result.ptx.data, result.ptx.length, &result.binary);
        gh_program_image *latest = program->images.items[program->images.count - 1];
        if (!status) gh_words_add(&latest->expressions, expression);
        *out_image = latest;
    }
    free(expression);
    gh_build_free(&result);
    return status;
}

// A program registers only symbols that it has, so one that the PTX lacks is in a linked unit without any.
static gh_status only_machine_code(const gh_program *program, const char *what, const char *symbol) {
    char *name = gh_demangle(symbol);
    gh_status failure =
        gh_fail(GH_UNSUPPORTED, "%s has only machine code for the %s %s: its unit was ", program->name, what, name);
    free(name);
    return gh_explain_lack_of_ptx(&program->code, failure);
}

// Takes `reason` and `names`.
static gh_status miss(const gh_program *program, const char *what, const char *name, gh_status reason,
                      gh_words *names) {
    gh_text text = {0};
    gh_text_printf(&text, "%s has no %s \"%s\"", program->name, what, name);
    if (reason && *reason->message) gh_text_printf(&text, " (%s)", reason->message);
    gh_text_add(&text, names->count ? "; nearest: " : ", nor any other");
    gh_add_nearest_names(&text, name, names);
    gh_status failure = gh_fail(GH_INVALID_ARGUMENT, "%s", text.data);
    gh_text_free(&text);
    gh_words_free(names);
    gh_report_free(reason);
    return failure;
}

static gh_status no_such_kernel(const gh_program *program, const char *name, gh_status reason) {
    gh_words names = {0};
    GH_EACH (kernel, &program->images.items[0]->kernels) gh_words_add(&names, kernel->name);
    gh_words_add_all(&names, &program->templates);
    gh_status failure = miss(program, "kernel", name, reason, &names);
    return program->code.bare_arch
               ? gh_explain_lack_of_ptx(&program->code,
                                        gh_report_append(failure, "\nSome of its kernels cannot be read. They are "))
               : failure;
}

static const gh_program_kernel *remember_kernel(gh_program *program, const char *asked, const gh_program_kernel *kernel,
                                                const char *shown) {
    gh_program_kernel *answer = gh_map_get(&program->kernels, asked, strlen(asked));
    if (answer) return answer;
    answer = gh_copy_bytes(kernel, sizeof *kernel);
    answer->name = gh_copy_trimmed(shown, shown + strlen(shown));
    gh_map_set(&program->kernels, asked, strlen(asked), answer);
    return answer;
}

// An instance keeps the user's spelling, which has `TYPE_Q4` where the symbol has `(Type)1`.
static const char *shown_name(const char *asked, const gh_program_kernel *kernel) {
    asked = gh_skip_blanks(asked);
    bool is_plain = gh_is_word_character(*asked) && !*gh_find_outside_brackets(asked, "(@");
    return is_plain && strchr(asked, '<') ? asked : kernel->name;
}

// `out` is NULL if nothing matches.
static gh_status match_kernel(const gh_program *program, const char *name, const gh_program_kernel **out) {
    *out = gh_image_kernel(program->images.items[0], name);
    if (*out) return NULL;
    char *wanted = gh_comparable_name(name);
    gh_text overloads = {0};
    size_t count = 0;
    GH_EACH (kernel, &program->images.items[0]->kernels) {
        if (!gh_answers_to(kernel->symbol, kernel->name, wanted)) continue;
        char *signature = gh_demangle_tagged(kernel->symbol);
        gh_text_printf(&overloads, "\n  %s", signature);
        free(signature);
        *out = kernel;
        count++;
    }
    gh_status status = count > 1 ? gh_fail(GH_INVALID_ARGUMENT, "\"%s\" is overloaded in %s; ask for one of:%s", name,
                                           program->name, overloads.data)
                                 : NULL;
    gh_text_free(&overloads);
    free(wanted);
    return status;
}

static gh_status find_kernel(gh_program *program, const char *name, gh_compile_hook hook,
                             const gh_program_kernel **out) {
    *out = gh_map_get(&program->kernels, name, strlen(name));
    if (*out) return NULL;
    const gh_program_kernel *kernel;
    GH_RETURN_IF_FAILED(program->kind == GH_CODE_BUILD ? gh_units_find_kernel(program, name, &kernel)
                                                       : match_kernel(program, name, &kernel));
    if (!kernel && program->is_registered && program->code.bare_arch) return only_machine_code(program, "kernel", name);
    char *symbol = NULL;
    const gh_program_image *image = NULL;
    gh_status status = kernel ? NULL : ask_compiler(program, name, hook, &symbol, &image);
    if (!status && image) kernel = gh_image_kernel(image, symbol);
    free(symbol);
    if (status && status->kind != GH_NOT_FOUND) return status;
    if (!kernel) return no_such_kernel(program, name, status);
    *out = remember_kernel(program, name, kernel, shown_name(name, kernel));
    return NULL;
}

gh_status gh_program_find_kernel(gh_program *program, const char *name, gh_compile_hook hook,
                                 const gh_program_kernel **out) {
    pthread_mutex_lock(&program->lock);
    gh_status status = find_kernel(program, name, hook, out);
    pthread_mutex_unlock(&program->lock);
    return status;
}

// Only a template's instances need asking for; `out_names` gets the name behind each expression.
static void list_instances(gh_strings names, gh_words *out_names, gh_words *out_expressions) {
    for (size_t i = 0; i < names.count; i++) {
        char *expression = strchr(names.items[i], '<') ? expression_for(names.items[i]) : NULL;
        if (!expression) continue;
        gh_words_add(out_names, names.items[i]);
        gh_words_take(out_expressions, expression);
    }
}

static gh_status compile_first_image(gh_program *program, const gh_words *names, const gh_words *expressions,
                                     gh_compile_hook hook) {
    gh_build result;
    GH_RETURN_IF_FAILED(build(program, expressions, hook, &result));
    program->by_nvcc = result.by_nvcc;
    gh_status status = gh_program_add_image(program, result.ptx.data, result.ptx.length, &result.binary);
    if (!status) gh_words_add_all(&program->images.items[0]->expressions, expressions);
    for (size_t i = 0; !status && i < names->count; i++) {
        const gh_program_kernel *kernel = gh_image_kernel(program->images.items[0], result.symbols.items[i]);
        if (kernel) remember_kernel(program, names->items[i], kernel, shown_name(names->items[i], kernel));
    }
    gh_build_free(&result);
    return status;
}

gh_status gh_program_compile(gh_program *program, gh_strings names, gh_compile_hook hook) {
    gh_words instances = {0}, expressions = {0};
    list_instances(names, &instances, &expressions);
    gh_status status = compile_first_image(program, &instances, &expressions, hook);
    if (status && status->kind == GH_NOT_FOUND) { // one of them is wrong, and the lookups below will say which
        gh_report_free(status);
        status = compile_first_image(program, &(gh_words){0}, &(gh_words){0}, hook);
    }
    const gh_program_kernel *kernel;
    for (size_t i = 0; !status && i < names.count; i++) status = find_kernel(program, names.items[i], hook, &kernel);
    gh_words_free(&instances);
    gh_words_free(&expressions);
    return status;
}

static const gh_program_variable *match_variable(const gh_program_image *image, const char *name) {
    const gh_program_variable *found = gh_image_variable(image, name);
    char *wanted = gh_comparable_name(name);
    GH_EACH (variable, &image->variables) {
        if (!found && gh_same_name(wanted, variable->name)) found = variable;
    }
    free(wanted);
    return found;
}

static gh_status no_such_variable(const gh_program *program, const char *name, gh_status reason) {
    gh_words names = {0};
    GH_EACH (variable, &program->images.items[0]->variables) gh_words_add(&names, variable->name);
    GH_EACH (listed, &program->listed_variables) gh_words_add(&names, listed->name);
    return miss(program, "__device__ or __constant__ variable", name, reason, &names);
}

// `a::b` is _ZN1a1bE, and any other name is its own symbol.
static char *guess_symbol(const char *name) {
    if (!strstr(name, "::")) return gh_copy_string(name);
    gh_text symbol = {0};
    gh_text_add(&symbol, "_ZN");
    for (const char *at = name; *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        gh_text_printf(&symbol, "%zu%.*s", strcspn(at, ":"), (int)strcspn(at, ":"), at);
    }
    gh_text_add(&symbol, "E");
    return gh_text_take(&symbol);
}

// Takes `symbol`.
static const gh_program_variable *remember_variable(gh_program *program, const char *asked,
                                                    gh_program_variable variable, char *symbol) {
    variable.symbol = symbol;
    variable.name = gh_copy_string(variable.name);
    gh_program_variable *answer = gh_copy_bytes(&variable, sizeof variable);
    gh_map_set(&program->variables, asked, strlen(asked), answer);
    return answer;
}

static gh_status find_variable(gh_program *program, const char *name, gh_compile_hook hook,
                               const gh_program_variable **out) {
    *out = gh_map_get(&program->variables, name, strlen(name));
    if (!*out) *out = match_variable(program->images.items[0], name);
    if (!*out && program->kind == GH_CODE_BINARY) {
        *out = remember_variable(program, name, (gh_program_variable){.name = name}, guess_symbol(name));
    }
    if (!*out && program->kind == GH_CODE_BUILD) GH_RETURN_IF_FAILED(gh_units_find_variable(program, name, out));
    if (*out) return NULL;
    if (program->is_registered && program->code.bare_arch) return only_machine_code(program, "variable", name);
    char *symbol = NULL;
    const gh_program_image *image = NULL;
    gh_status status = ask_compiler(program, name, hook, &symbol, &image);
    const gh_program_variable *variable = status ? NULL : gh_image_variable(image, symbol);
    if (variable) *out = remember_variable(program, name, *variable, gh_copy_string(symbol));
    free(symbol);
    if (status && status->kind != GH_NOT_FOUND) return status;
    return variable ? NULL : no_such_variable(program, name, status);
}

gh_status gh_program_find_variable(gh_program *program, const char *name, gh_compile_hook hook,
                                   const gh_program_variable **out) {
    pthread_mutex_lock(&program->lock);
    gh_status status = find_variable(program, name, hook, out);
    pthread_mutex_unlock(&program->lock);
    return status;
}

static void free_kernel_answer(void *value) {
    free((char *)((gh_program_kernel *)value)->name);
    free(value);
}

static void free_variable_answer(void *value) {
    gh_program_variable *variable = value;
    free((char *)variable->symbol);
    free((char *)variable->name);
    free(variable);
}

void gh_program_forget_answers(gh_program *program) {
    gh_map_clear(&program->kernels, free_kernel_answer);
    gh_map_clear(&program->variables, free_variable_answer);
}
