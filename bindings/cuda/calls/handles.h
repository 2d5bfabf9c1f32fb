// The handles that a program holds for streams, events, graphs and the like.
//
// A handle is a number that is never given out twice, so a stale or foreign one is always recognised, and the report
// can say where it was destroyed.
#pragma once

#include "bindings/cuda/engine/call.h"

typedef struct gh_handle_class {
    const char *noun; // "a stream"
    void (*destroy)(void *object);
} gh_handle_class;

// One recursive lock guards the table and its objects, until the end of the block. Never wait for the device under it.
#define GH_HANDLES_LOCKED \
    __attribute__((cleanup(gh_handles_unlock), unused)) const int handles_locked_ = gh_handles_lock()
int gh_handles_lock(void);
void gh_handles_unlock(const int *unused);

// These need the lock. The table takes `object`.
void *gh_handle_create(const gh_handle_class *class, gh_device *device, const char *where, void *object);
// NULL unless the handle is a live one of that class.
void *gh_handle_peek(const gh_handle_class *class, const void *handle);
// The same, but any other handle is a misuse.
GH_MUST_USE gh_status gh_handle_find(gh_call *call, const gh_handle_class *class, const void *handle, void **out);
// The handle must be live.
void gh_handle_destroy(const void *handle, const char *where);

// Destroys the handles of one device, or of all if that is NULL. Takes the lock.
void gh_handles_destroy_all(const gh_device *device, const char *where);
