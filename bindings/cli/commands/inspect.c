#include "bindings/cli/commands/inspect.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/cli/common/libraries.h"
#include "runtime/base/paths.h"
#include "runtime/compile/code_kind.h"
#include "runtime/triton/cache.h"

enum { JSON_VERSION = 1 };

typedef enum output { AS_TEXT, AS_JSON, AS_PTX, AS_SCENARIO } output;

typedef GH_VEC(const char *) string_list;

// Its strings are Lua's.
typedef struct request {
    const char *path;
    output form;
    size_t call, config, arch;
    char arch_suffix;
    string_list defines, folders, kernels;
} request;

// Takes `lists`, an object.
static void add_description(const request *asked, json_t *lists, gh_text *out) {
    json_t *description =
        json_pack("{siso}", "version", JSON_VERSION, "file", gh_inspect_string(asked->path, strlen(asked->path)));
    json_object_update(description, lists);
    char *json = asked->form == AS_JSON ? json_dumps(description, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    if (json)
        gh_text_printf(out, "%s\n", json);
    else
        gh_inspect_print(description, out);
    free(json);
    json_decref(description);
    json_decref(lists);
}

static void add_code(gh_text *out, const char *code, size_t size) {
    if (size) (isatty(STDOUT_FILENO) ? gh_text_add_printable : gh_text_add_bytes)(out, code, size);
}

static gh_status extract_ptx(const request *asked, const gh_triton_dump *dump, gh_text *out) {
    bool has_one_call = asked->call || dump->calls.count == 1;
    for (size_t i = 0; i < dump->calls.count; i++) {
        const gh_triton_call *call = &dump->calls.items[i];
        for (size_t j = 0; gh_inspect_selects(asked->call, i) && j < call->configs.count; j++) {
            if (!gh_inspect_selects(asked->config, j)) continue;
            if (!has_one_call || (!asked->config && call->configs.count > 1)) {
                gh_text_printf(out, "%s// --call %zu --config %zu\n", out->length ? "\n" : "", i + 1, j + 1);
            }
            add_code(out, call->configs.items[j].kernel.ptx.data, call->configs.items[j].kernel.ptx.length);
        }
    }
    return out->length
               ? NULL
               : gh_fail(GH_INVALID_ARGUMENT, "%s has no %s", asked->path, asked->config ? "such candidate" : "PTX");
}

static gh_status inspect_dump(const request *asked, const gh_triton_dump *dump, gh_text *out) {
    if (asked->call > dump->calls.count) {
        return gh_fail(GH_INVALID_ARGUMENT, "there is no call %zu: %s has %zu", asked->call, asked->path,
                       dump->calls.count);
    }
    if (asked->form == AS_PTX) return extract_ptx(asked, dump, out);
    if (asked->form == AS_SCENARIO)
        gh_inspect_write_scenario(asked->path, dump, asked->call, out);
    else
        add_description(asked, json_pack("{so}", "calls", gh_inspect_calls(dump, asked->call)), out);
    return NULL;
}

static gh_status refuse_flags_for_calls(const request *asked) {
    if (asked->form != AS_SCENARIO && !asked->call && !asked->config) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "--scenario, --call and --config need a Triton call or dump, and %s is neither",
                   asked->path);
}

static gh_status describe_program(const request *asked, const char *path, gh_program *program, gh_text *out) {
    size_t first, end;
    GH_RETURN_IF_FAILED(gh_program_read_all(program, &first, &end));
    if (!gh_program_code(program, first)->ptx) {
        return gh_fail(GH_UNSUPPORTED, "%s is machine code, whose kernels only a GPU's driver can list", path);
    }
    if (asked->form != AS_PTX) {
        json_t *kernels = json_array();
        for (size_t image = first; image < end; image++) gh_inspect_add_kernels(program, image, kernels);
        add_description(asked, json_pack("{soso}", "kernels", kernels, "templates", gh_inspect_templates(program)),
                        out);
        return NULL;
    }
    for (size_t image = first; image < end; image++) {
        const char *ptx = gh_program_code(program, image)->ptx;
        add_code(out, ptx, strlen(ptx));
    }
    return NULL;
}

static gh_status inspect_program(const request *asked, const char *path, gh_text *out) {
    GH_RETURN_IF_FAILED(refuse_flags_for_calls(asked));
    gh_compile_options options = {.defines = {asked->defines.items, asked->defines.count},
                                  .include = {asked->folders.items, asked->folders.count},
                                  .kernels = {asked->kernels.items, asked->kernels.count},
                                  .arch = (int)asked->arch,
                                  .arch_suffix = asked->arch_suffix};
    gh_program *program;
    GH_RETURN_IF_FAILED(gh_program_open(path, &options, &program));
    gh_status status = describe_program(asked, path, program, out);
    gh_program_release(program);
    return status;
}

static gh_status extract_cached_ptx(const request *asked, const gh_words *entries, gh_text *out) {
    if (entries->count > 1)
        return gh_fail(GH_INVALID_ARGUMENT, "%s holds %zu kernels; name one", asked->path, entries->count);
    gh_triton_cached cached;
    gh_status status = gh_triton_read_cached(entries->items[0], &cached);
    if (!status) status = inspect_program(asked, cached.code_path, out);
    gh_triton_cached_free(&cached);
    return status;
}

// Among many, a bad entry is listed with its problem; alone, it is a failure.
static gh_status check_if_alone(const gh_words *entries) {
    if (entries->count > 1) return NULL;
    gh_triton_cached cached;
    gh_status status = gh_triton_read_cached(entries->items[0], &cached);
    gh_triton_cached_free(&cached);
    return status;
}

static gh_status inspect_cache(const request *asked, gh_text *out) {
    GH_RETURN_IF_FAILED(refuse_flags_for_calls(asked));
    gh_words entries = {0};
    gh_status status = gh_triton_list_cache(asked->path, &entries);
    if (!status) status = asked->form == AS_PTX ? extract_cached_ptx(asked, &entries, out) : check_if_alone(&entries);
    if (!status && asked->form != AS_PTX)
        add_description(asked, json_pack("{so}", "kernels", gh_inspect_cached_kernels(&entries)), out);
    gh_words_free(&entries);
    return status;
}

static bool is_code(const char *path) {
    static const char *const extensions[] = {"cu", "cuh", "h", "hpp", "cc", "cpp", "ptx", "cubin", "fatbin"};
    for (size_t i = 0; i < GH_COUNT(extensions); i++) {
        if (gh_has_extension(path, extensions[i])) return true;
    }
    return gh_is_binary_file(path);
}

static void complain(const char *message) {
    gh_text text = {0};
    gh_text_add_printable(&text, message, strlen(message));
    fprintf(stderr, "gpuharness: %s\n", text.data);
    gh_text_free(&text);
}

static gh_status inspect(const request *asked, gh_text *out) {
    struct stat info;
    bool is_folder = stat(asked->path, &info) == 0 && S_ISDIR(info.st_mode);
    if (is_folder || gh_has_extension(asked->path, "json")) return inspect_cache(asked, out);
    if (is_code(asked->path)) return inspect_program(asked, asked->path, out);
    gh_triton_dump dump;
    GH_RETURN_IF_FAILED(gh_triton_read_dump(asked->path, &dump));
    if (dump.passed_over) complain(dump.passed_over);
    gh_status status = inspect_dump(asked, &dump, out);
    gh_triton_dump_free(&dump);
    return status;
}

enum { PATH = 1, OUTPUT, OPTIONS };

// 0 if it was not given.
static size_t number_option(lua_State *L, const char *key) {
    lua_getfield(L, OPTIONS, key);
    size_t number = (size_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return number;
}

static string_list list_option(lua_State *L, const char *key) {
    string_list list = {0};
    lua_getfield(L, OPTIONS, key);
    for (size_t i = 1; i <= lua_rawlen(L, -1); i++) {
        lua_rawgeti(L, -1, (lua_Integer)i);
        GH_PUSH(&list, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return list;
}

static int inspector_inspect(lua_State *L) {
    static const char *const outputs[] = {"text", "json", "ptx", "scenario", NULL};
    request asked = {.path = luaL_checkstring(L, PATH), .form = (output)luaL_checkoption(L, OUTPUT, NULL, outputs)};
    asked.call = number_option(L, "call");
    asked.config = number_option(L, "config");
    asked.arch = number_option(L, "arch");
    lua_getfield(L, OPTIONS, "arch_suffix");
    asked.arch_suffix = *luaL_optstring(L, -1, "");
    lua_pop(L, 1);
    asked.defines = list_option(L, "defines");
    asked.folders = list_option(L, "folders");
    asked.kernels = list_option(L, "kernel");

    gh_text out = {0};
    gh_status status = inspect(&asked, &out);
    gh_program_forget_all();
    if (status && status->kind != GH_INVALID_ARGUMENT) gh_report_prefix(status, "%s: ", gh_kind_name(status->kind));
    if (status) {
        lua_pushnil(L);
    } else {
        lua_pushlstring(L, out.data, out.length);
    }
    lua_pushstring(L, status ? status->message : NULL);
    gh_report_free(status);
    gh_text_free(&out);
    GH_VEC_FREE(&asked.defines);
    GH_VEC_FREE(&asked.folders);
    GH_VEC_FREE(&asked.kernels);
    return 2;
}

int gh_open_inspector(lua_State *L) {
    static const luaL_Reg functions[] = {{"inspect", inspector_inspect}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
