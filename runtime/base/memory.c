#include "runtime/base/memory.h"

#include <stdio.h>
#include <unistd.h>

void gh_out_of_host_memory(void) {
    fflush(stdout);
    fputs("gpuharness: out of host memory\n", stderr);
    _exit(2);
}

void *gh_try_alloc(size_t count, size_t size) {
    if (size && count > PTRDIFF_MAX / size) return NULL;
    return count && size ? calloc(count, size) : calloc(1, 1);
}

void *gh_alloc(size_t count, size_t size) {
    void *memory = gh_try_alloc(count, size);
    if (!memory) gh_out_of_host_memory();
    return memory;
}

void *gh_realloc(void *memory, size_t count, size_t size) {
    if (size && count > PTRDIFF_MAX / size) gh_out_of_host_memory();
    size_t bytes = count * size;
    void *moved = realloc(memory, bytes ? bytes : 1);
    if (!moved) gh_out_of_host_memory();
    return moved;
}

void *gh_copy_bytes(const void *bytes, size_t size) {
    char *copy = gh_realloc(NULL, size + 1, 1);
    if (size) memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *gh_copy_string(const char *text) { return text ? gh_copy_bytes(text, strlen(text)) : NULL; }

void *gh_grow(void *items, size_t *capacity, size_t wanted, size_t size) {
    if (items && wanted <= *capacity) return items;
    *capacity = GH_MAX(wanted, *capacity * 2);
    return gh_realloc(items, *capacity, size);
}
