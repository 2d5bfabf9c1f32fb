#include <dlfcn.h>
#include <nvrtc.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/compile/compilers.h"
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

static gh_status choose_target(const nvrtc_library *library, const gh_settings *settings, gh_target *out) {
    int count = 0;
    GH_RETURN_IF_FAILED(check(library, library->nvrtcGetNumSupportedArchs(&count)));
    int *known = gh_alloc((size_t)count, sizeof(int));
    gh_status status = check(library, library->nvrtcGetSupportedArchs(known));
    if (!status) status = gh_choose_target(settings, "NVRTC", known, (size_t)count, out);
    free(known);
    return status;
}

static void add_prefixed(gh_words *flags, const char *prefix, const gh_words *values) {
    GH_EACH (value, values) gh_words_take(flags, gh_format("%s%s", prefix, *value));
}

static gh_words flags_for(const nvrtc_library *library, const gh_unit *unit, const gh_headers *headers,
                          const gh_target *target) {
    gh_words flags = {0};
    gh_words_add(&flags, target->flag);
    gh_words_add(&flags, "--generate-line-info");
    gh_words_add(&flags, "--disable-warnings");
    gh_words_add(&flags, "--device-int128");
    // NVRTC's own cache would start the driver.
    if (library->major * 100 + library->minor >= 1209) gh_words_add(&flags, "--no-cache");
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
static int should_stop(void *stopped, void *reserved) {
    (void)reserved;
    return *(bool *)stopped |= gh_interrupted();
}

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

static gh_status run(const nvrtc_library *library, nvrtcProgram program, const gh_words *expressions,
                     const gh_words *flags) {
    bool stopped = false;
    nvrtcResult result = library->set_flow_callback ? library->set_flow_callback(program, should_stop, &stopped) : 0;
    GH_EACH (expression, expressions) {
        if (!result) result = library->nvrtcAddNameExpression(program, *expression);
    }
    if (!result) result = library->nvrtcCompileProgram(program, (int)flags->count, (const char *const *)flags->items);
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
    gh_target target = {0};
    nvrtcProgram program = NULL;
    GH_RETURN_IF_FAILED(open_library(unit->toolkit->nvrtc, &library));
    GH_RETURN_IF_FAILED(choose_target(&library, unit->settings, &target));
    GH_RETURN_IF_FAILED(create_program(&library, unit, headers, &program));
    gh_words flags = flags_for(&library, unit, headers, &target);
    gh_status status = run(&library, program, unit->expressions, &flags);
    if (!status) status = collect(&library, program, unit->expressions, target.has_binary, out);
    gh_words_free(&flags);
    return gh_first_failure(status, check(&library, library.nvrtcDestroyProgram(&program)));
}
