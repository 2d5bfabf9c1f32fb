#include "runtime/core/memory/leaks.h"

enum { MAX_LEAKS_NAMED = 5 };

struct gh_leak_watch {
    gh_runtime *runtime;
    GH_VEC(gh_identity *) allocated;
};

static void note_allocation(void *runtime, gh_identity *identity) {
    GH_EACH (watch, &((gh_runtime *)runtime)->leak_watches) GH_PUSH(&(*watch)->allocated, gh_identity_retain(identity));
}

gh_leak_watch *gh_leak_watch_begin(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    runtime->backend->allocated = note_allocation;
    runtime->backend->listener = runtime;
    gh_leak_watch *watch = GH_NEW(gh_leak_watch);
    watch->runtime = runtime;
    GH_PUSH(&runtime->leak_watches, watch);
    return watch;
}

void gh_leak_watches_add(gh_storage *storage) { note_allocation(storage->runtime, storage->identity); }

static gh_report *add_leak(gh_report *report, const gh_identity *identity) {
    if (!report) {
        report = gh_fail(GH_LEAK, "never freed:");
        report->buffer = gh_copy_string(identity->name);
        report->where = identity->allocated_at;
    }
    if (++report->count > MAX_LEAKS_NAMED) return report;
    gh_text text = {0};
    gh_identity_describe(identity, &text);
    gh_report_append(report, "%s%s", report->count == 1 ? " " : "\nnor ", text.data);
    gh_text_free(&text);
    return report;
}

// A report for each line if `by_line`, else one for all.
static gh_status end_watch(gh_leak_watch *watch, bool by_line) {
    gh_runtime *runtime = watch->runtime;
    GH_LOCKED(runtime);
    GH_EACH (entry, &runtime->leak_watches) {
        if (*entry == watch) *entry = runtime->leak_watches.items[--runtime->leak_watches.count];
    }
    gh_report *first = NULL;
    GH_EACH (identity, &watch->allocated) {
        if (!(*identity)->freed_at) {
            gh_report **link = &first;
            while (by_line && *link && (*link)->where != (*identity)->allocated_at) link = &(*link)->next;
            *link = add_leak(*link, *identity);
        }
        gh_identity_release(*identity);
    }
    for (gh_report *report = first; report; report = report->next) {
        if (report->count <= MAX_LEAKS_NAMED) continue;
        gh_report_append(report, "\nnor %zu more", (size_t)report->count - MAX_LEAKS_NAMED);
    }
    GH_VEC_FREE(&watch->allocated);
    free(watch);
    return first;
}

gh_status gh_leak_watch_end(gh_leak_watch *watch) { return end_watch(watch, false); }

gh_status gh_leak_watch_end_by_line(gh_leak_watch *watch) { return end_watch(watch, true); }
