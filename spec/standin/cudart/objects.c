// Handles, and the list of everything that has not been released.
#include "spec/standin/cudart/internal.h"

static const char *const kind_names[] = {
    [STREAM] = "stream",
    [EVENT] = "event",
    [LIBRARY] = "library",
    [KERNEL] = "kernel",
    [PHYSICAL] = "physical allocation",
    [RESERVATION] = "address reservation",
    [MAPPING] = "mapping",
    [MEMORY] = "device allocation",
    [PINNED] = "pinned allocation",
    [VARIABLE] = "variable",
};

static gh_map by_handle;
static object *newest;

void *object_create(enum kind kind, size_t size, void (*destroy)(void *self)) {
    // Not an address that can be read, and clear of the special streams' small numbers.
    static uintptr_t last_handle = (uintptr_t)0xCDA << 48;
    object *self = gh_alloc(1, size);
    *self = (object){.kind = kind, .handle = (void *)++last_handle, .destroy = destroy, .next = newest};
    if (newest) newest->previous = self;
    newest = self;
    gh_map_set(&by_handle, &self->handle, sizeof self->handle, self);
    return self;
}

void object_destroy(object *self) {
    REQUIRE(!self->queued_uses, "queued work still uses this %s", kind_names[self->kind]);
    if (self->destroy) self->destroy(self);
    *(self->previous ? &self->previous->next : &newest) = self->next;
    if (self->next) self->next->previous = self->previous;
    gh_map_remove(&by_handle, &self->handle, sizeof self->handle);
    free(self);
}

void *object_if_alive(const void *handle) { return gh_map_get(&by_handle, &handle, sizeof handle); }

void *object_of(enum kind kind, const void *handle) {
    object *self = object_if_alive(handle);
    REQUIRE(self && self->kind == kind, "%p is not a live %s", handle, kind_names[kind]);
    return self;
}

cudaError_t excuse_if_failed(object *self, cudaError_t error) {
    if (self && error) self->is_excused = true;
    return error;
}

void require_no_leaks(void) {
    for (object *each = newest; each; each = each->next) {
        REQUIRE(each->is_excused, "a leaked %s", kind_names[each->kind]);
    }
}

// The newest go first, since each is younger than what it belongs to.
void destroy_all_objects(void) {
    while (newest) object_destroy(newest);
    gh_map_clear(&by_handle, NULL);
}
