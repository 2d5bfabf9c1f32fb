// ptxas judges if it can, and else the assembler inside NVRTC. Whatever keeps an assembler from judging (a newer
// .version, a target that it does not know, a full disk) must never look like a fault in the PTX.
#include "runtime/compile/assembler.h"

#include <stdio.h>

#include "runtime/compile/cache.h"
#include "runtime/compile/compilers.h"
#include "runtime/compile/outline.h"

enum { OLDEST_ARCH_OF_CUDA_13 = 75, OLDEST_VERSION_FOR_NVRTC = 7 };

#define UNKNOWN_TARGET "the assembler does not know its target"

typedef gh_status assembler(const char *path, const gh_assembler_run *run, gh_text *out_log, bool *out_accepted);

// What to assemble, and with which program.
typedef struct attempt {
    const gh_assembly_request *request;
    assembler *assemble;
    const char *path;
    char arch[16];
} attempt;

static void set_verdict(gh_verdict *verdict, gh_outcome outcome, char *text) {
    free(verdict->text);
    verdict->outcome = outcome;
    verdict->text = text;
}

// The assembler's own version, if that of the PTX is newer; else NULL. It also refuses old ones that never existed.
static char *outgrown_version(const ptx_module *tree, const char *log) {
    static const char lead[] = "current version is '";
    const char *known = strstr(log, lead);
    if (!known) return NULL;
    char *end;
    unsigned long major = strtoul(known + strlen(lead), &end, 10), minor = strtoul(end + (*end == '.'), NULL, 10);
    bool is_newer = tree->version_major != major ? tree->version_major > major : tree->version_minor > minor;
    return is_newer ? gh_format("%lu.%lu", major, minor) : NULL;
}

static bool blames_code(const char *log) {
    return (strstr(log, "error   :") || strstr(log, "fatal   :")) && !strstr(log, "could not be opened") &&
           !strstr(log, "Memory allocation failure") && !strstr(log, "Internal error");
}

static gh_status read_refusal(const ptx_module *tree, const char *log, gh_verdict *out) {
    char *version = outgrown_version(tree, log);
    if (version) {
        set_verdict(out, GH_NOT_JUDGED,
                    gh_format("its .version %u.%u is newer than the assembler's %s", tree->version_major,
                              tree->version_minor, version));
        free(version);
    } else if (strstr(log, "'gpu-name'") || strstr(log, "--gpu-architecture") || strstr(log, "Unsupported .target")) {
        set_verdict(out, GH_NOT_JUDGED, gh_format(UNKNOWN_TARGET " %s", tree->target));
    } else if (blames_code(log)) {
        set_verdict(out, GH_REFUSED, gh_copy_string(log));
    } else {
        return gh_fail(GH_UNSUPPORTED, "the assembler failed: %.*s", (int)strcspn(log, "\n"), log);
    }
    return NULL;
}

static gh_status run_once(const attempt *how, const char *ptx, bool is_relocatable, gh_verdict *out) {
    const gh_assembly_request *request = how->request;
    gh_words flags = {0};
    gh_words_add(&flags, "--disable-warnings");
    if (request->tree->is_debug) gh_words_add(&flags, "--device-debug");
    if (is_relocatable) gh_words_add(&flags, "--compile-only");
    if (request->extent == GH_ONE_KERNEL) gh_words_take(&flags, gh_format("--entry=%s", request->symbol));
    gh_words_add_all(&flags, request->flags);
    gh_text log = {0};
    bool accepted = false;
    gh_assembler_run run = {ptx,       request->tree->version_major,     request->tree->version_minor,
                            how->arch, request->extent != GH_CHECK_ONLY, &flags};
    gh_status status = how->assemble(how->path, &run, &log, &accepted);
    if (!status && accepted) set_verdict(out, GH_ACCEPTED, gh_text_take(&log));
    if (!status && !accepted) status = read_refusal(request->tree, log.data, out);
    gh_text_free(&log);
    gh_words_free(&flags);
    return status;
}

// A function that another file defines is no fault of this one. A kernel that calls it is refused at its launch.
static gh_status run_on(const attempt *how, const char *ptx, gh_verdict *out) {
    GH_RETURN_IF_FAILED(run_once(how, ptx, false, out));
    bool needs_linking = out->outcome == GH_REFUSED && strstr(out->text, "Unresolved extern");
    return needs_linking ? run_once(how, ptx, true, out) : NULL;
}

// For speed, a kernel is first assembled without the others. It may refer to them, so if that fails the whole text is
// tried before any fault is reported.
static gh_status run_attempt(const attempt *how, const char *ptx, gh_verdict *out) {
    if (how->request->extent == GH_ONE_KERNEL && !how->request->tree->is_debug) {
        char *part = gh_without_other_kernels(ptx, how->request->symbol);
        gh_status status = run_on(how, part, out);
        free(part);
        if (status || out->outcome != GH_REFUSED) return status;
    }
    return run_on(how, ptx, out);
}

static bool lacks_target(const gh_verdict *verdict) {
    return verdict->outcome == GH_NOT_JUDGED && gh_starts_with(verdict->text, UNKNOWN_TARGET);
}

static void aim_at_own_target(attempt *how) {
    snprintf(how->arch, sizeof how->arch, "%s", strchr(how->request->tree->target, '_') + 1);
}

// Instructions are checked against the PTX's own .target, whichever architecture is asked for. Register counts depend
// on that architecture, so the device's is tried first.
static gh_status ask_ptxas(const gh_assembly_request *request, const char *ptx, gh_verdict *out) {
    attempt how = {.request = request, .assemble = gh_ptxas_assemble, .path = request->toolkit->ptxas};
    int arch = (int)request->tree->arch;
    aim_at_own_target(&how);
    if (!strpbrk(how.arch, "af") && arch < request->device_arch) {
        snprintf(how.arch, sizeof how.arch, "%d", request->device_arch);
        GH_RETURN_IF_FAILED(run_attempt(&how, ptx, out));
        if (!lacks_target(out)) return NULL;
        aim_at_own_target(&how);
    }
    GH_RETURN_IF_FAILED(run_attempt(&how, ptx, out));
    if (!lacks_target(out) || arch >= OLDEST_ARCH_OF_CUDA_13) return NULL;
    snprintf(how.arch, sizeof how.arch, "%d", OLDEST_ARCH_OF_CUDA_13);
    return run_attempt(&how, ptx, out);
}

// NVRTC writes the .target for itself, so it can only make code for that. It also writes its own .version, under which
// some instructions of PTX 6 are errors.
static gh_status ask_nvrtc(const gh_assembly_request *request, const char *ptx, gh_verdict *out) {
    if (request->tree->version_major < OLDEST_VERSION_FOR_NVRTC) {
        if (!request->toolkit->ptxas) set_verdict(out, GH_NOT_JUDGED, gh_copy_string("PTX this old needs ptxas"));
        return NULL;
    }
    attempt how = {.request = request, .assemble = gh_nvrtc_assemble, .path = request->toolkit->nvrtc};
    aim_at_own_target(&how);
    return run_attempt(&how, ptx, out);
}

// The assembler refuses other bytes even in a comment or a path, where they do not matter.
static char *as_ascii(const char *text) {
    char *copy = gh_copy_string(text);
    for (char *at = copy; *at; at++) {
        if ((unsigned char)*at >= 0x80) *at = '?';
    }
    return copy;
}

static gh_status judge(const gh_assembly_request *request, gh_verdict *out) {
    char *ptx = as_ascii(request->tree->text);
    gh_status status = request->toolkit->ptxas ? ask_ptxas(request, ptx, out) : NULL;
    if (!status && out->outcome == GH_NOT_JUDGED && request->toolkit->nvrtc) status = ask_nvrtc(request, ptx, out);
    free(ptx);
    return status;
}

static gh_cache_entry entry_for(const gh_assembly_request *request) {
    gh_text key = {0};
    gh_record_add_string(&key, "verdict 1"); // raise it when the way of judging changes
    gh_record_add(&key, &request->digest, sizeof request->digest);
    gh_record_add_number(&key, request->extent);
    gh_record_add_string(&key, request->symbol);
    gh_record_add_number(&key, (uint64_t)request->device_arch);
    gh_record_add_words(&key, request->flags);
    gh_toolkit_save_assemblers(request->toolkit, &key);
    gh_cache_entry entry = gh_cache_entry_at(&key);
    gh_text_free(&key);
    return entry;
}

static bool load(const gh_cache_entry *entry, gh_verdict *out) {
    gh_text file = {0};
    gh_record_reader reader;
    bool is_found = gh_cache_read(entry, &file, &reader);
    if (is_found) {
        gh_outcome outcome = (gh_outcome)gh_record_read_number(&reader);
        set_verdict(out, outcome, gh_record_read_string(&reader));
    }
    gh_text_free(&file);
    return is_found;
}

static gh_status judge_once(const gh_assembly_request *request, gh_cache_entry *entry, gh_verdict *out) {
    gh_cache_lock(entry);
    if (load(entry, out)) return NULL;
    GH_RETURN_IF_FAILED(judge(request, out));
    gh_text record = {0};
    gh_record_add_number(&record, out->outcome);
    gh_record_add_string(&record, out->text);
    gh_cache_write(entry, &record);
    gh_text_free(&record);
    return NULL;
}

gh_status gh_assemble(const gh_assembly_request *request, gh_compile_hook hook, gh_verdict *out) {
    *out = (gh_verdict){GH_NOT_JUDGED, gh_copy_string("neither ptxas nor NVRTC was found")};
    if (!request->toolkit->ptxas && !request->toolkit->nvrtc) return NULL;
    gh_cache_entry entry = entry_for(request);
    gh_status status = NULL;
    if (!load(&entry, out)) {
        if (hook.compiling) hook.compiling(hook.context, true);
        status = judge_once(request, &entry, out);
        if (hook.compiling) hook.compiling(hook.context, false);
    }
    gh_cache_close(&entry);
    if (!status) return NULL;
    bool is_stopped = status->kind == GH_INTERRUPTED;
    set_verdict(out, GH_NOT_JUDGED, is_stopped ? NULL : gh_copy_string(status->message));
    if (is_stopped) return status;
    gh_report_free(status);
    return NULL;
}

uint32_t gh_registers_of(const gh_verdict *verdict, const char *symbol) {
    static const char lead[] = ": Used ";
    char *heading = gh_format("Compiling entry function '%s'", symbol);
    const char *at = verdict->outcome == GH_ACCEPTED ? strstr(verdict->text, heading) : NULL;
    free(heading);
    at = at ? strstr(at, lead) : NULL;
    return at ? (uint32_t)strtoul(at + strlen(lead), NULL, 10) : 0;
}
