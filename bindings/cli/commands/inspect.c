#include "bindings/cli/commands/inspect.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/cli/common/state.h"
#include "runtime/base/paths.h"
#include "runtime/compile/form.h"
#include "runtime/triton/cache.h"

enum { JSON_VERSION = 1, DEFAULT_ARCH = 80 };

static const char usage[] =
    "Usage: gpuharness inspect [flags] FILE\n"
    "\n"
    "FILE is a Triton call, an HLO or StableHLO dump, a folder or .json of Triton's cache, a .cu or .ptx file, or\n"
    "a fatbin, object, archive, shared library or program that holds PTX.\n"
    "\n"
    "  --json           print the same for scripts\n"
    "  --ptx            print the code\n"
    "  --scenario       print a Lua scenario that replays the calls\n"
    "  --call N         take only call N of a dump, counting from 1\n"
    "  --config N       with --ptx, take only candidate N\n"
    "  --kernel NAME    instantiate a template of a .cu file\n"
    "  --arch sm_XY     compile, or choose PTX, for this architecture (sm_80)\n"
    "  -D MACRO         define a macro, as for nvcc\n"
    "  -I DIR           search a folder for headers\n";

// getopt_long returns each of these for its flag.
typedef enum output { AS_TEXT, AS_JSON, AS_PTX, AS_SCENARIO, AS_HELP } output;

typedef struct request {
    const char *path;
    output form;
    size_t call, config, arch;
    GH_VEC(const char *) defines, folders, kernels;
} request;

static gh_status read_number(const char *flag, const char *prefix, const char *text, size_t *out) {
    enum { MAX_DIGITS = 9 };
    const char *digits = gh_starts_with(text, prefix) ? text + strlen(prefix) : "";
    size_t length = strspn(digits, "0123456789");
    *out = length <= MAX_DIGITS && !digits[length] ? strtoul(digits, NULL, 10) : 0;
    return *out ? NULL
                : gh_fail(GH_INVALID_ARGUMENT, "%s takes %s, not \"%s\"", flag, *prefix ? "sm_XY" : "a number from 1",
                          text);
}

static gh_status apply_flag(request *asked, int flag, const char *word) {
    switch (flag) {
    case 'c': return read_number("--call", "", optarg, &asked->call);
    case 'n': return read_number("--config", "", optarg, &asked->config);
    case 'a': return read_number("--arch", "sm_", optarg, &asked->arch);
    case 'k': return GH_PUSH(&asked->kernels, optarg), NULL;
    case 'D': return GH_PUSH(&asked->defines, optarg), NULL;
    case 'I': return GH_PUSH(&asked->folders, optarg), NULL;
    case 'd': return NULL; // a wrapper may give --device to every command
    case 'h': return asked->form = AS_HELP, NULL;
    case ':': return gh_fail(GH_INVALID_ARGUMENT, "%s needs a value", word);
    case '?': return gh_fail(GH_INVALID_ARGUMENT, "unknown flag %s; inspect --help lists the flags", word);
    default:
        if (asked->form && asked->form != (output)flag)
            return gh_fail(GH_INVALID_ARGUMENT, "choose one of --json, --ptx and --scenario");
        asked->form = (output)flag;
        return NULL;
    }
}

static gh_status parse_flags(int argc, char **argv, request *out) {
    static const struct option flags[] = {
        {"json", no_argument, NULL, AS_JSON},         {"ptx", no_argument, NULL, AS_PTX},
        {"scenario", no_argument, NULL, AS_SCENARIO}, {"help", no_argument, NULL, 'h'},
        {"call", required_argument, NULL, 'c'},       {"config", required_argument, NULL, 'n'},
        {"kernel", required_argument, NULL, 'k'},     {"arch", required_argument, NULL, 'a'},
        {"device", required_argument, NULL, 'd'},     {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":hD:I:", flags, NULL)) != -1;) {
        GH_RETURN_IF_FAILED(apply_flag(out, flag, argv[optind - 1]));
        if (out->form == AS_HELP) return NULL;
    }
    if (optind != argc - 1) return gh_fail(GH_INVALID_ARGUMENT, "inspect takes one file; see inspect --help");
    if (out->config && out->form != AS_PTX) return gh_fail(GH_INVALID_ARGUMENT, "--config goes only with --ptx");
    out->path = argv[optind];
    return NULL;
}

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
                                  .arch = (int)asked->arch};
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

int gh_inspect_main(int argc, char **argv) {
    request asked = {.arch = DEFAULT_ARCH};
    gh_text out = {0};
    gh_status status = parse_flags(argc, argv, &asked);
    if (!status && asked.form == AS_HELP) gh_text_add(&out, usage);
    if (!status && asked.form != AS_HELP) status = inspect(&asked, &out);
    if (!status && (fwrite(out.data, 1, out.length, stdout) != out.length || fflush(stdout) != 0)) {
        status = gh_fail(GH_INVALID_ARGUMENT, "cannot write the output: %s", strerror(errno));
    }
    if (status && status->kind != GH_INVALID_ARGUMENT) gh_report_prefix(status, "%s: ", gh_kind_name(status->kind));
    if (status) complain(status->message);
    int exit_status = status ? GH_EXIT_CANNOT_RUN : GH_EXIT_PASSED;
    gh_report_free(status);
    gh_text_free(&out);
    GH_VEC_FREE(&asked.defines);
    GH_VEC_FREE(&asked.folders);
    GH_VEC_FREE(&asked.kernels);
    gh_program_forget_all();
    return exit_status;
}
