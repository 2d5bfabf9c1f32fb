// Something that is told what happens to device memory: the history that explains a result, or a replay of it.
//
// A page is *open* while its `pass` is its memory's. Whatever changes a page that is not open calls `changing` first.
// So a fast path may store only to an open page, and a watcher that opens each page at once is called once for it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/emu/lanes.h"

struct emu_access;
struct emu_allocation;
struct emu_frame;
struct emu_instruction;
struct emu_page;
struct emu_span;
struct emu_warp;
struct emu_worker;

typedef struct emu_watcher emu_watcher;

// Any function but `changing` may be NULL. During a launch, any of its threads calls those that take a page or a span,
// under the page's lock.
struct emu_watcher {
    void (*allocated)(emu_watcher *self, struct emu_allocation *allocation);
    // Its pages are still there.
    void (*releasing)(emu_watcher *self, struct emu_allocation *allocation);
    // The page that holds `offset` has just got its bytes, which are poison.
    void (*committed)(emu_watcher *self, const struct emu_allocation *allocation, int64_t offset,
                      struct emu_page *page);
    void (*changing)(emu_watcher *self, const struct emu_allocation *allocation, int64_t offset, struct emu_page *page);
    // A kernel has stored to a page that is still not open. Each lane of the span has stored `lane_bytes`.
    void (*stored)(emu_watcher *self, struct emu_warp *warp, const struct emu_instruction *instruction,
                   const struct emu_span *span, uint32_t lane_bytes);
    // An atomic operation has been applied to the span, which may be in any space. This comes before `stored`.
    void (*updated)(emu_watcher *self, const struct emu_access *access, const struct emu_span *span);
    // Takes the place of emu_compute, and then gets every value instruction.
    void (*compute)(emu_watcher *self, struct emu_warp *warp, struct emu_frame *frame,
                    const struct emu_instruction *instruction, emu_lanes lanes);
    // Asked after each turn of a block. False ends the launch with GH_INTERRUPTED.
    bool (*goes_on)(emu_watcher *self, const struct emu_worker *worker);
    bool silences; // kernels print nothing
};
