// Which line of the user's program is calling.
//
// The stack is read from the innermost frame outwards. Frames of the harness, of the toolkit's headers, of nvcc's stubs
// and of the standard library are passed over, and the first few that remain make the place. host_symbols.c says what
// each return address stands for; this module remembers whole stacks, so that a repeated call unwinds nothing.
//
// Invariants:
// - Every function may be called from any thread, and none calls the core.
// - A place and its strings are interned: they last as long as the process, and equal strings are one pointer.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Code without line numbers is named by function, `main+0x4a`, or if it is stripped by file, `solver+0x11d2`.
// Both strings are NULL if no frame is the user's.
typedef struct gh_host_place {
    const char *where; // "src/a.cu:8"
    const char *name;  // with its callers, which tells apart the uses of a helper: "a.cu:8 < a.cu:13"
    bool has_lines;
} gh_host_place;

// Never NULL.
const gh_host_place *gh_host_caller(void);
// The same from a handler of a fault at `pc`. It allocates, so the fault must not lie within the allocator.
const gh_host_place *gh_host_place_at(uintptr_t pc);
// Whether any place so far had no line, which -g would cure.
bool gh_host_lines_were_missing(void);

// The host function that stands for a kernel bears the kernel's own line, and so is passed over.
void gh_host_note_kernel(const void *host_function);
// Code is about to be unloaded, and other code may take its addresses.
void gh_host_lines_forget(void);
