// The public functions of views.
#include <inttypes.h>

#include "runtime/core/storage/storage.h"

gh_view gh_view_retain(gh_view view) {
    GH_LOCKED(view.storage->runtime);
    gh_storage_retain(view.storage);
    return view;
}

void gh_view_release(gh_view *view) {
    gh_storage *storage = view->storage;
    if (!storage) return;
    GH_LOCKED(storage->runtime);
    *view = (gh_view){0};
    gh_storage_release(storage);
}

gh_status gh_view_slice(gh_view view, int64_t offset, int64_t count, gh_type type, gh_view *out) {
    GH_RETURN_IF_FAILED(gh_view_require_live(view));
    const char *name = gh_view_name(view);
    if (offset < 0 || (uint64_t)offset > view.count) {
        return gh_fail(GH_INVALID_ARGUMENT, "a view at offset %" PRId64 " is outside \"%s\" (%" PRIu64 " x %s)", offset,
                       name, view.count, gh_type_names[view.type]);
    }
    uint64_t skipped = (uint64_t)offset * gh_type_size(view.type);
    uint64_t room = (gh_view_bytes(view) - skipped) / gh_type_size(type);
    if (count >= 0 && (uint64_t)count > room) {
        return gh_fail(GH_INVALID_ARGUMENT,
                       "a view of %" PRId64 " x %s does not fit \"%s\" at offset %" PRId64 ", where there is room for "
                       "%" PRIu64,
                       count, gh_type_names[type], name, offset, room);
    }
    *out = gh_view_retain(
        (gh_view){view.storage, view.offset + skipped, count < 0 ? room : (uint64_t)count, type, view.slice});
    return NULL;
}

const char *gh_view_name(gh_view view) { return (view.slice ? view.slice->identity : view.storage->identity)->name; }

const gh_identity *gh_view_identity(gh_view view) { return view.storage->identity; }

gh_runtime *gh_view_runtime(gh_view view) { return view.storage->runtime; }

gh_device *gh_view_device(gh_view view) { return view.storage->device; }

uint64_t gh_buffer_address(gh_view buffer) {
    if (buffer.slice) return buffer.slice->address + (buffer.offset - buffer.slice->offset);
    return buffer.storage->memory.address + buffer.offset;
}

gh_status gh_view_require_live(gh_view view) {
    GH_LOCKED(view.storage->runtime);
    if (!view.storage->is_freed) return NULL;
    gh_text text = {0};
    gh_identity_describe(view.storage->identity, &text);
    gh_report *report = gh_fail(GH_USE_AFTER_FREE, "%s has been freed", text.data);
    report->buffer = gh_copy_string(view.storage->identity->name);
    report->space = "global";
    gh_text_free(&text);
    return report;
}
