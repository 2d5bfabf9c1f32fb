#include "runtime/core/protection/neighbours.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/single_threaded.h>

// The GNU C library's list of open streams.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

static pthread_mutex_t stacks_lock = PTHREAD_MUTEX_INITIALIZER;
static GH_VEC(gh_extent) stacks; // of the threads that have registered or used such memory, alive or not

static bool overlaps(gh_extent page, const void *begin, const void *end) {
    return (uintptr_t)begin < page.end && (uintptr_t)end > page.begin;
}

static bool is_on_a_stack(gh_extent range) {
    bool is_found = false;
    pthread_mutex_lock(&stacks_lock);
    GH_EACH (stack, &stacks) is_found |= stack->begin < range.end && stack->end > range.begin;
    pthread_mutex_unlock(&stacks_lock);
    return is_found;
}

void gh_note_stack(void) {
    static _Thread_local bool is_noted;
    pthread_attr_t attributes;
    void *base;
    size_t size;
    if (is_noted || pthread_getattr_np(pthread_self(), &attributes)) return;
    is_noted = true;
    pthread_attr_getstack(&attributes, &base, &size);
    pthread_attr_destroy(&attributes);
    pthread_mutex_lock(&stacks_lock);
    GH_PUSH(&stacks, (gh_extent){(uintptr_t)base, (uintptr_t)base + size});
    pthread_mutex_unlock(&stacks_lock);
}

// A buffer is written to the kernel after the program has filled it, perhaps through another page alone.
static bool holds_a_streams_buffer(gh_extent page) {
    bool is_found = false;
    _IO_list_lock();
    for (const FILE *file = _IO_list_all; file; file = file->_chain) {
        is_found |= overlaps(page, file->_IO_buf_base, file->_IO_buf_end);
    }
    _IO_list_unlock();
    return is_found;
}

bool gh_may_protect_shared_page(gh_extent page) {
    gh_note_stack();
    return !is_on_a_stack(page) && !holds_a_streams_buffer(page);
}

bool gh_has_several_threads(void) { return !__libc_single_threaded; }
