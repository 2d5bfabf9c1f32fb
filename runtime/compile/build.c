#include "runtime/compile/build.h"

#include "runtime/base/encoding.h"
#include "runtime/base/interrupt.h"
#include "runtime/compile/cache.h"
#include "runtime/compile/compilers.h"

static void drop_outputs(gh_build *build) {
    gh_text_free(&build->ptx);
    gh_text_free(&build->binary);
    gh_words_free(&build->symbols);
    build->by_nvcc = false;
}

void gh_build_free(gh_build *build) {
    drop_outputs(build);
    gh_inputs_free(&build->inputs);
}

static bool suits_nvrtc(const gh_unit *unit, const gh_headers *headers) {
    if (!unit->toolkit->nvrtc || unit->settings->needs_nvcc) return false;
    return !unit->toolkit->nvcc || !(unit->skips_nvrtc || headers->has_unfollowed || headers->depends_on_compiler);
}

static gh_status without_nvcc(const gh_unit *unit, gh_status refusal) {
    if (!refusal) {
        return gh_fail(GH_UNSUPPORTED, "the option %s needs nvcc, and none was found", unit->settings->needs_nvcc);
    }
    return gh_report_append(refusal,
                            "\nThis is NVRTC's verdict. A file with host code needs nvcc, and none was found.");
}

// nvcc's errors are the real ones, because NVRTC also refuses much that is right.
static gh_status choose_verdict(gh_status from_nvrtc, gh_status from_nvcc) {
    if (from_nvrtc && from_nvrtc->kind == GH_COMPILE_ERROR && from_nvcc && from_nvcc->kind == GH_UNSUPPORTED) {
        gh_report_append(from_nvrtc, "\nThis is NVRTC's verdict. A file with host code needs nvcc, which says: %s",
                         from_nvcc->message);
        return gh_first_failure(from_nvrtc, from_nvcc);
    }
    gh_report_free(from_nvrtc);
    return from_nvcc;
}

static gh_status run_compilers(const gh_unit *unit, const gh_headers *headers, gh_build *out) {
    gh_status refusal = NULL;
    if (suits_nvrtc(unit, headers)) {
        refusal = gh_nvrtc_compile(unit, headers, out);
        if (!refusal) out->inputs.incomplete |= headers->has_unfollowed;
        if (!refusal || refusal->kind == GH_INTERRUPTED || refusal->kind == GH_NOT_FOUND) return refusal;
        drop_outputs(out);
    }
    if (!unit->toolkit->nvcc) return without_nvcc(unit, refusal);
    return choose_verdict(refusal, gh_nvcc_compile(unit, headers, out));
}

static gh_status compile(const gh_unit *unit, gh_build *out) {
    if (gh_interrupted()) return gh_fail(GH_INTERRUPTED, "interrupted while compiling");
    gh_headers headers;
    gh_status status = gh_headers_find(unit, &out->inputs, &headers);
    if (!status) status = run_compilers(unit, &headers, out);
    if (status && status->kind == GH_COMPILE_ERROR && headers.unreadable)
        gh_report_prefix(status, "%s\n", headers.unreadable->message);
    gh_headers_free(&headers);
    return status;
}

// nvcc reads the files for itself, so one that was saved meanwhile may not be the one that was hashed.
static bool is_worth_storing(const gh_unit *unit, gh_build *build) {
    if (build->inputs.incomplete || gh_inputs_find_change(&build->inputs)) return false;
    if (!build->by_nvcc || !unit->has_file) return true;
    gh_text now = {0};
    gh_report_free(gh_file_read(unit->path, SIZE_MAX, &now));
    gh_report_free(gh_text_decode(unit->path, &now));
    bool same = now.data && strcmp(now.data, unit->text) == 0;
    gh_text_free(&now);
    return same;
}

static gh_status compile_once(const gh_unit *unit, gh_cache_entry *entry, gh_build *out) {
    gh_cache_lock(entry);
    if (gh_cache_load(entry, out)) return NULL;
    GH_RETURN_IF_FAILED(compile(unit, out));
    if (is_worth_storing(unit, out)) gh_cache_store(entry, out);
    return NULL;
}

gh_status gh_build_unit(const gh_unit *unit, gh_compile_hook hook, gh_build *out) {
    *out = (gh_build){0};
    gh_cache_entry entry = gh_cache_entry_for(unit);
    gh_status status = NULL;
    if (!gh_cache_load(&entry, out)) {
        if (hook.compiling) hook.compiling(hook.context, true);
        status = compile_once(unit, &entry, out);
        if (hook.compiling) hook.compiling(hook.context, false);
    }
    gh_cache_close(&entry);
    if (status) gh_build_free(out);
    return status;
}
