#include <dlfcn.h>
#include <nvrtc.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/compile/compilers.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/stand_ins.h"

#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) \
    X(nvrtcGetErrorString) \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetSupportedArchs) \
    X(nvrtcCreateProgram) \
    X(nvrtcDestroyProgram) \
    X(nvrtcAddNameExpression) \
    X(nvrtcCompileProgram) \
    X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) \
    X(nvrtcGetLoweredName) \
    X(nvrtcGetPTXSize) \
    X(nvrtcGetPTX) \
    X(nvrtcGetCUBINSize) \
    X(nvrtcGetCUBIN)

#define MACROS_HEADER "gpuharness-macros"

typedef struct nvrtc_library {
#define DECLARE(name) __typeof__(&name) name;
    NVRTC_FUNCTIONS(DECLARE)
#undef DECLARE
    nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void *, void *), void *); // NULL in older releases
    int major, minor;
} nvrtc_library;

// ISO C has no cast from dlsym's result to a function pointer.
static bool resolve(void *handle, const char *name, void *out_function) {
    void *address = dlsym(handle, name);
    memcpy(out_function, &address, sizeof address);
    return address;
}

// NVRTC asks the loader for this by its bare name, which fails outside the loader's path unless it is loaded already.
static void load_builtins(const char *path, const nvrtc_library *library) {
    char *folder = gh_folder_of(path);
    char *builtins = gh_format("%s/libnvrtc-builtins.so.%d.%d", folder, library->major, library->minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
    free(builtins);
    free(folder);
}

// The library stays loaded, so opening it again is cheap.
static gh_status open_library(const char *path, nvrtc_library *out) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return gh_fail(GH_UNSUPPORTED, "cannot load NVRTC: %s", dlerror());
#define RESOLVE(name) \
    if (!resolve(handle, #name, &out->name)) return gh_fail(GH_UNSUPPORTED, "%s lacks %s", path, #name);
    NVRTC_FUNCTIONS(RESOLVE)
#undef RESOLVE
    resolve(handle, "nvrtcSetFlowCallback", &out->set_flow_callback);
    if (out->nvrtcVersion(&out->major, &out->minor)) return gh_fail(GH_UNSUPPORTED, "%s has no version", path);
    load_builtins(path, out);
    return NULL;
}

static gh_status check(const nvrtc_library *library, nvrtcResult result) {
    return result ? gh_fail(GH_UNSUPPORTED, "NVRTC failed with %s", library->nvrtcGetErrorString(result)) : NULL;
}

static gh_status choose_target(const nvrtc_library *library, const gh_settings *settings, gh_arch_flag *out) {
    int count = 0;
    GH_RETURN_IF_FAILED(check(library, library->nvrtcGetNumSupportedArchs(&count)));
    int *known = gh_alloc((size_t)count, sizeof(int));
    gh_status status = check(library, library->nvrtcGetSupportedArchs(known));
    if (!status) status = gh_choose_arch_flag(settings, "NVRTC", known, (size_t)count, out);
    free(known);
    return status;
}

static void add_prefixed(gh_words *flags, const char *prefix, const gh_words *values) {
    GH_EACH (value, values) gh_words_take(flags, gh_format("%s%s", prefix, *value));
}

// NVRTC's own cache would start the driver.
static void turn_cache_off(const nvrtc_library *library, gh_words *flags) {
    if (library->major * 100 + library->minor >= 1209) gh_words_add(flags, "--no-cache");
}

static gh_words flags_for(const nvrtc_library *library, const gh_unit *unit, const gh_headers *headers,
                          const gh_arch_flag *target) {
    gh_words flags = {0};
    gh_words_add(&flags, target->flag);
    gh_words_add(&flags, "--generate-line-info");
    gh_words_add(&flags, "--disable-warnings");
    gh_words_add(&flags, "--device-int128");
    turn_cache_off(library, &flags);
    gh_words_add(&flags, "--pre-include=" GH_PRELUDE);
    gh_words_add(&flags, "--pre-include=" MACROS_HEADER);
    add_prefixed(&flags, "--pre-include=", &headers->preincludes);
    add_prefixed(&flags, "--include-path=", &unit->settings->folders);
    add_prefixed(&flags, "--include-path=", &unit->toolkit->nvrtc_headers);
    gh_words_add_all(&flags, &unit->settings->macros);
    gh_words_add_all(&flags, &unit->settings->common_flags);
    return flags;
}

static gh_status create_program(const nvrtc_library *library, const gh_unit *unit, const gh_headers *headers,
                                nvrtcProgram *out) {
    GH_VEC(const char *) names = {0}, texts = {0};
    GH_PUSH(&names, MACROS_HEADER);
    GH_PUSH(&texts, unit->settings->directives.data);
    for (size_t i = 0; i < headers->names.count; i++) {
        GH_PUSH(&names, headers->names.items[i]);
        GH_PUSH(&texts, headers->texts.items[i]);
    }
    for (const gh_stand_in *header = gh_stand_ins; header->name; header++) {
        GH_PUSH(&names, header->name);
        GH_PUSH(&texts, header->text);
    }
    nvrtcResult result = library->nvrtcCreateProgram(out, headers->texts.items[0], unit->path, (int)names.count,
                                                     texts.items, names.items);
    GH_VEC_FREE(&names);
    GH_VEC_FREE(&texts);
    return check(library, result);
}

// Once it has said stop it must go on saying so, whatever happens to the flag.
static int should_stop(void *stopped, GH_UNUSED void *reserved) { return *(bool *)stopped |= gh_interrupted(); }

typedef nvrtcResult size_getter(nvrtcProgram, size_t *);
typedef nvrtcResult bytes_getter(nvrtcProgram, char *);

static nvrtcResult fetch(nvrtcProgram program, size_getter *get_size, bytes_getter *get_bytes, gh_text *out) {
    nvrtcResult result = get_size(program, &out->length);
    out->capacity = out->length + 1;
    out->data = gh_alloc(out->capacity, 1);
    return result ? result : get_bytes(program, out->data);
}

static gh_status refusal(const nvrtc_library *library, nvrtcProgram program, nvrtcResult result) {
    gh_text log = {0};
    bool explained = !fetch(program, library->nvrtcGetProgramLogSize, library->nvrtcGetProgramLog, &log) && *log.data;
    bool blames_input = result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION;
    gh_status failure = explained && blames_input ? gh_diagnose(log.data) : check(library, result);
    if (explained && !blames_input) gh_report_append(failure, ": %s", log.data);
    gh_text_free(&log);
    return failure;
}

// NVRTC runs in this process, whose locale a script may have set.
static nvrtcResult compile_in_c_locale(const nvrtc_library *library, nvrtcProgram program, const gh_words *flags) {
    locale_t previous = uselocale(gh_c_locale());
    nvrtcResult result = library->nvrtcCompileProgram(program, (int)flags->count, (const char *const *)flags->items);
    uselocale(previous);
    return result;
}

static gh_status compile(const nvrtc_library *library, nvrtcProgram program, const gh_words *expressions,
                         const gh_words *flags) {
    bool stopped = false;
    nvrtcResult result = library->set_flow_callback ? library->set_flow_callback(program, should_stop, &stopped) : 0;
    GH_EACH (expression, expressions) {
        if (!result) result = library->nvrtcAddNameExpression(program, *expression);
    }
    if (!result) result = compile_in_c_locale(library, program, flags);
    if (result && stopped) return gh_fail(GH_INTERRUPTED, "interrupted while compiling");
    return result ? refusal(library, program, result) : NULL;
}

static gh_status collect(const nvrtc_library *library, nvrtcProgram program, const gh_words *expressions,
                         bool has_binary, gh_build *out) {
    GH_EACH (expression, expressions) {
        const char *symbol = NULL;
        GH_RETURN_IF_FAILED(check(library, library->nvrtcGetLoweredName(program, *expression, &symbol)));
        gh_words_add(&out->symbols, symbol);
    }
    nvrtcResult result = fetch(program, library->nvrtcGetPTXSize, library->nvrtcGetPTX, &out->ptx);
    out->ptx.length = strlen(out->ptx.data);
    if (!result && has_binary)
        result = fetch(program, library->nvrtcGetCUBINSize, library->nvrtcGetCUBIN, &out->binary);
    return check(library, result);
}

gh_status gh_nvrtc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out) {
    nvrtc_library library = {0};
    gh_arch_flag target = {0};
    nvrtcProgram program = NULL;
    GH_RETURN_IF_FAILED(open_library(unit->toolkit->nvrtc, &library));
    GH_RETURN_IF_FAILED(choose_target(&library, unit->settings, &target));
    GH_RETURN_IF_FAILED(create_program(&library, unit, headers, &program));
    gh_words flags = flags_for(&library, unit, headers, &target);
    gh_status status = compile(&library, program, unit->expressions, &flags);
    if (!status) status = collect(&library, program, unit->expressions, target.has_binary, out);
    gh_words_free(&flags);
    return gh_first_failure(status, check(&library, library.nvrtcDestroyProgram(&program)));
}

#define OPENING_KERNEL "gpuharness_opening"
#define FIRST_LINE "// gpuharness: line 0"

// The length of the directive at `at`, if it is one that NVRTC writes for itself; else 0.
static size_t heading_length(const char *at) {
    if (!gh_is_word(at, ".version") && !gh_is_word(at, ".target") && !gh_is_word(at, ".address_size")) return 0;
    const char *end = at + 1 + gh_word_length(at + 1);
    do {
        end += strspn(end, " \t,");
        while (*end == '.' || gh_is_word_character(*end)) end++;
    } while (end[strspn(end, " \t")] == ',');
    return (size_t)(end - at);
}

// NVRTC takes only C++. So the PTX goes in as inline assembly that closes one kernel and opens another.
static char *as_inline_assembly(const char *ptx) {
    gh_text text = {0};
    gh_text_add(&text, "extern \"C\" __global__ void " OPENING_KERNEL "() { asm volatile(\"} " FIRST_LINE "\\n");
    for (const char *at = ptx; *at; at++) {
        while (*at == '.' && heading_length(at)) at += heading_length(at);
        if (!*at) break;
        if (*at < ' ' || strchr("\"\\?", *at))
            gh_text_printf(&text, "\\%03o", (unsigned char)*at);
        else
            gh_text_add_bytes(&text, at, 1);
    }
    gh_text_add(&text, "\\n.entry gpuharness_closing() {\"); }\n");
    return gh_text_take(&text);
}

// `out_ptx` may be NULL.
static gh_status run_source(const nvrtc_library *library, const char *source, const gh_words *flags, gh_text *out_log,
                            gh_text *out_ptx, bool *out_accepted) {
    nvrtcProgram program = NULL;
    GH_RETURN_IF_FAILED(check(library, library->nvrtcCreateProgram(&program, source, "unit", 0, NULL, NULL)));
    gh_status status = compile(library, program, &(gh_words){0}, flags);
    *out_accepted = !status;
    if (status && status->kind == GH_COMPILE_ERROR) {
        gh_report_free(status);
        status = NULL;
    }
    if (!status)
        status = check(library, fetch(program, library->nvrtcGetProgramLogSize, library->nvrtcGetProgramLog, out_log));
    if (!status && out_ptx)
        status = check(library, fetch(program, library->nvrtcGetPTXSize, library->nvrtcGetPTX, out_ptx));
    return gh_first_failure(status, check(library, library->nvrtcDestroyProgram(&program)));
}

// What NVRTC puts before the PTX that it is given.
typedef struct heading {
    long lines;
    unsigned long version_major, version_minor;
} heading;

static gh_status read_heading(const nvrtc_library *library, heading *out) {
    gh_words flags = {0};
    turn_cache_off(library, &flags);
    char *source = as_inline_assembly("");
    gh_text log = {0}, ptx = {0};
    bool accepted;
    gh_status status = run_source(library, source, &flags, &log, &ptx, &accepted);
    char *marker = status ? NULL : strstr(ptx.data, FIRST_LINE),
         *version = marker ? strstr(ptx.data, ".version") : NULL;
    if (version) {
        *out = (heading){.lines = 1, .version_major = strtoul(version + strlen(".version"), &version, 10)};
        out->version_minor = strtoul(version + 1, NULL, 10);
        for (const char *at = ptx.data; at < marker; at++) out->lines += *at == '\n';
    } else if (!status) {
        status = gh_fail(GH_UNSUPPORTED, "this NVRTC cannot be given PTX");
    }
    gh_text_free(&ptx);
    gh_text_free(&log);
    gh_words_free(&flags);
    free(source);
    return status;
}

static void add_renumbered(gh_text *out, const char *log, long added_lines) {
    static const char lead[] = ", line ";
    for (char *place; (place = strstr(log, lead)); log = place) {
        gh_text_add_bytes(out, log, (size_t)(place - log));
        gh_text_printf(out, "%s%ld", lead, strtol(place + strlen(lead), &place, 10) - added_lines);
    }
    gh_text_add(out, log);
}

gh_status gh_nvrtc_assemble(const char *path, const gh_assembler_run *run, gh_text *out_log, bool *out_accepted) {
    nvrtc_library library = {0};
    GH_RETURN_IF_FAILED(open_library(path, &library));
    heading own = {0};
    GH_RETURN_IF_FAILED(read_heading(&library, &own));
    if (run->version_major != own.version_major ? run->version_major > own.version_major
                                                : run->version_minor > own.version_minor) {
        // As ptxas would have said.
        gh_text_printf(out_log, "Unsupported .version; current version is '%lu.%lu'", own.version_major,
                       own.version_minor);
        *out_accepted = false;
        return NULL;
    }
    gh_words flags = {0};
    gh_words_take(&flags, gh_format("--gpu-architecture=sm_%s", run->arch));
    turn_cache_off(&library, &flags);
    if (!run->makes_code) gh_words_add(&flags, "--ptxas-options=--entry=" OPENING_KERNEL);
    add_prefixed(&flags, "--ptxas-options=", run->flags);
    char *source = as_inline_assembly(run->ptx);
    gh_text log = {0};
    gh_words_add(&flags, "--ptxas-options=--verbose");
    gh_status status = run_source(&library, source, &flags, &log, NULL, out_accepted);
    if (!status && !*out_accepted) { // a verbose log takes the place of the errors
        free(flags.items[--flags.count]);
        gh_text_free(&log);
        status = run_source(&library, source, &flags, &log, NULL, out_accepted);
    }
    if (!status) add_renumbered(out_log, log.data, own.lines);
    gh_text_free(&log);
    gh_words_free(&flags);
    free(source);
    return status;
}
