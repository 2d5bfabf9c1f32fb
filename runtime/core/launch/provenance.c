#include "runtime/core/launch/provenance.h"

#include <inttypes.h>

#include "runtime/core/launch/observer.h"

// A script often drops a module as soon as it has launched its kernel.
enum { MODULES_KEPT = 32 };

typedef struct gh_provenance {
    int64_t limit, top_level_limit;
    bool is_top_level;
    size_t module_count;
    gh_module *modules[MODULES_KEPT]; // the latest first
} gh_provenance;

static void release_modules(gh_provenance *provenance) {
    while (provenance->module_count) gh_module_release(provenance->modules[--provenance->module_count]);
}

void gh_limit_history(gh_runtime *runtime, int64_t bytes) {
    GH_LOCKED(runtime);
    gh_provenance *provenance = runtime->provenance;
    if (!provenance) return;
    provenance->limit = bytes;
    if (provenance->is_top_level) provenance->top_level_limit = bytes;
    GH_BACKEND(runtime, keep_history, bytes);
}

void gh_begin_history(gh_runtime *runtime, bool is_top_level) {
    GH_LOCKED(runtime);
    if (!runtime->backend->calls->keep_history) return;
    bool is_first = !runtime->provenance;
    if (is_first) runtime->provenance = GH_NEW(gh_provenance);
    gh_provenance *provenance = runtime->provenance;
    if (!provenance->is_top_level || is_top_level) release_modules(provenance);
    if (is_first || is_top_level) provenance->top_level_limit = GH_DEFAULT_HISTORY;
    provenance->is_top_level = is_top_level;
    gh_limit_history(runtime, provenance->top_level_limit);
}

void gh_provenance_note_launch(gh_runtime *runtime, gh_module *module) {
    gh_provenance *provenance = runtime->provenance;
    if (!provenance || !provenance->limit) return;
    runtime->backend->work.source = module->program;
    gh_module **modules = provenance->modules;
    size_t place = 0;
    while (place < provenance->module_count && modules[place] != module) place++;
    if (place == provenance->module_count) gh_module_retain(module);
    if (place == MODULES_KEPT) gh_module_release(modules[--place]);
    if (place == provenance->module_count) provenance->module_count++;
    memmove(modules + 1, modules, place * sizeof *modules);
    modules[0] = module;
}

void gh_provenance_close(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    if (runtime->provenance) release_modules(runtime->provenance);
    free(runtime->provenance);
    runtime->provenance = NULL;
}

static void quote(void *program, gh_report *place) { gh_quote_lines(program, place); }

// Returns false if the element is neither a buffer's, nor fetched from one.
static bool locate(gh_view view, uint64_t index, gh_question *question) {
    const gh_storage *storage = view.storage;
    uint64_t size = gh_type_size(view.type), offset = view.offset + index * size;
    if (storage->device) {
        question->address = gh_buffer_address(view) + index * size;
        return true;
    }
    const gh_fetch *fetch = gh_marks_find_fetch(&storage->marks, offset, size);
    if (!fetch) return false;
    question->address = fetch->address + (offset - fetch->offset);
    question->era = fetch->era;
    question->value = storage->host + offset;
    return true;
}

// Says in the report's `unexplained` if the writer is not known.
static bool ask(gh_view view, uint64_t index, bool wants_origin, gh_report *report) {
    gh_runtime *runtime = view.storage->runtime;
    gh_question question = {.type = view.type, .wants_origin = wants_origin, .quote = quote};
    if (!runtime->provenance || !locate(view, index, &question)) return false;
    char *name = gh_format("element %" PRIu64, index);
    question.name = name;
    gh_status status = GH_BACKEND(runtime, explain, &question, report);
    if (status) report->unexplained = gh_format("what wrote %s is not known: %s", name, status->message);
    gh_report_free(status);
    free(name);
    return true;
}

bool gh_explain_mismatch(gh_view view, uint64_t first, uint64_t nonfinite, gh_report *mismatch) {
    if (!ask(view, first, true, mismatch)) return false;
    if (nonfinite == first || nonfinite >= view.count || mismatch->unexplained) return true;
    gh_report *further = gh_fail(GH_MISMATCH, "%s", "");
    ask(view, nonfinite, true, further);
    if (!further->writer && !further->unexplained) gh_report_append(mismatch, "%s", further->message);
    if (!mismatch->origin) {
        mismatch->origin = gh_report_copy(further->origin);
        mismatch->unexplained = gh_copy_string(further->unexplained);
    }
    gh_report_free(further);
    return true;
}

gh_status gh_buffer_writer(gh_view buffer, uint64_t index, gh_report **out) {
    gh_runtime *runtime = buffer.storage->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_view_require_live(buffer));
    if (index >= buffer.count) {
        return gh_fail(GH_INVALID_ARGUMENT, "offset %" PRIu64 " is outside \"%s\", which has %" PRIu64 " elements",
                       index, gh_view_name(buffer), buffer.count);
    }
    gh_report *answer = gh_fail(GH_MISMATCH, "%s", "");
    bool was_asked = ask(buffer, index, false, answer);
    gh_status status =
        was_asked && !answer->unexplained
            ? NULL
            : gh_fail(GH_UNSUPPORTED, "%s", was_asked ? answer->unexplained : "this device keeps no history");
    *out = gh_report_copy(answer->writer);
    gh_report_free(answer);
    return status;
}
