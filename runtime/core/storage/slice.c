// Slices: views that are also bounds. A backend with exact bounds gives each an address of its own, so that any pointer
// which a kernel derives from it still says which slice it belongs to.
#include "runtime/core/storage/slice.h"

#include <inttypes.h>

#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

static char *default_name(gh_view part, gh_view parent) {
    uint64_t first = (part.offset - (parent.slice ? parent.slice->offset : 0)) / gh_type_size(part.type);
    return gh_format("%s[%" PRIu64 ":%" PRIu64 "]", gh_view_name(parent), first, first + part.count);
}

static gh_status add_slice(gh_view part, const char *name, gh_slice **out) {
    gh_storage *storage = part.storage;
    gh_runtime *runtime = storage->runtime;
    gh_slice slice = {.identity = gh_identity_create(name, part.type, gh_view_bytes(part), gh_caller()),
                      .offset = part.offset,
                      .address = storage->memory.address + part.offset};
    if (runtime->backend->checks & GH_CHECK_BOUNDS) {
        gh_status status = GH_BACKEND(runtime, bound, slice.address, slice.identity, &slice.address);
        if (status) {
            gh_identity_release(slice.identity);
            return status;
        }
    }
    slice.next = storage->slices;
    *out = storage->slices = gh_copy_bytes(&slice, sizeof slice);
    gh_addresses_add_slice(storage, *out);
    return NULL;
}

// A slice lasts as long as its memory, since a kernel may have stored a pointer into it. So equal requests share one,
// or a loop would pile them up.
static gh_status find_slice(gh_view part, const char *name, gh_slice **out) {
    char *key = gh_format("%" PRIu64 " %" PRIu64 " %d %p %s", part.offset, part.count, part.type,
                          (const void *)gh_caller(), name);
    *out = gh_map_get(&part.storage->slices_by_key, key, strlen(key));
    gh_status status = *out ? NULL : add_slice(part, name, out);
    if (!status) gh_map_set(&part.storage->slices_by_key, key, strlen(key), *out);
    free(key);
    return status;
}

gh_status gh_buffer_slice(gh_view buffer, int64_t offset, int64_t count, const char *name, gh_view *out) {
    GH_LOCKED(buffer.storage->runtime);
    GH_RETURN_IF_FAILED(gh_view_slice(buffer, offset, count, buffer.type, out));
    char *chosen = name ? gh_copy_string(name) : default_name(*out, buffer);
    gh_slice *slice = NULL;
    gh_status status = find_slice(*out, chosen, &slice);
    free(chosen);
    out->slice = slice;
    if (status) gh_view_release(out);
    return status;
}

void gh_slices_free(gh_storage *storage) {
    gh_map_clear(&storage->slices_by_key, NULL);
    for (gh_slice *slice; (slice = storage->slices); free(slice)) {
        storage->slices = slice->next;
        gh_identity_release(slice->identity);
    }
}

void gh_note_slice_use(gh_view view, const gh_op_label *label) {
    gh_runtime *runtime = view.storage->runtime;
    if (!view.slice || runtime->backend->checks & GH_CHECK_BOUNDS) return;
    runtime->latest_unbounded = label->serial;
    gh_warn(runtime, "the slices of \"%s\" are not checked as bounds: that needs the emulator's bounds check",
            view.storage->identity->name);
}
