#include "bindings/cuda/calls/handles.h"

#include <pthread.h>

#include "runtime/base/assert.h"

// Handles look like pointers to a program that packs flags into their low bits, but are no address of the host's.
static const uintptr_t FIRST_HANDLE = (uintptr_t)0x5EED << 48, HANDLE_STEP = 64;

typedef struct entry {
    const gh_handle_class *class;
    gh_device *device;
    void *object; // NULL once destroyed
    const char *created_at, *destroyed_at;
} entry;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static GH_VEC(entry) entries;

int gh_handles_lock(void) { return pthread_mutex_lock(&lock); }

void gh_handles_unlock(GH_UNUSED const int *unused) { pthread_mutex_unlock(&lock); }

void *gh_handle_create(const gh_handle_class *class, gh_device *device, const char *where, void *object) {
    GH_PUSH(&entries, (entry){class, device, object, where, NULL});
    return (void *)(FIRST_HANDLE + (entries.count - 1) * HANDLE_STEP);
}

static entry *entry_of(const void *handle) {
    uintptr_t offset = (uintptr_t)handle - FIRST_HANDLE;
    return offset % HANDLE_STEP == 0 && offset / HANDLE_STEP < entries.count ? &entries.items[offset / HANDLE_STEP]
                                                                             : NULL;
}

void *gh_handle_peek(const gh_handle_class *class, const void *handle) {
    const entry *found = entry_of(handle);
    return found && found->class == class ? found->object : NULL;
}

gh_status gh_handle_find(gh_call *call, const gh_handle_class *class, const void *handle, void **out) {
    *out = gh_handle_peek(class, handle);
    if (*out) return NULL;
    const entry *found = entry_of(handle);
    if (!found || found->class != class) {
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle, "%#zx is not %s", (size_t)handle, class->noun);
    }
    gh_status status =
        gh_call_misuse(call, cudaErrorInvalidResourceHandle, "it was given %s that has been destroyed", class->noun);
    if (found->created_at) gh_report_append(status, "\ncreated at %s", found->created_at);
    if (found->destroyed_at) gh_report_append(status, "\ndestroyed at %s", found->destroyed_at);
    return status;
}

static void destroy(entry *live, const char *where) {
    GH_ASSERT(live && live->object);
    void *object = live->object;
    live->object = NULL;
    live->destroyed_at = where;
    live->class->destroy(object);
}

void gh_handle_destroy(const void *handle, const char *where) { destroy(entry_of(handle), where); }

void gh_handles_destroy_all(const gh_device *device, const char *where) {
    GH_HANDLES_LOCKED;
    GH_EACH (each, &entries) {
        if (each->object && (!device || each->device == device)) destroy(each, where);
    }
}
