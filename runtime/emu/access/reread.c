// The fast path for scattered reads of global memory that many blocks share, as in a matrix product. Once a word has
// been read by two blocks, and nothing on its page has been written, no check has more to learn from it.
#include "runtime/emu/access/reread.h"
#include "runtime/emu/checks/shadow.h"

static inline bool needs_no_check(const emu_warp *warp, const emu_page *page, uint32_t at, uint32_t size) {
    if (!page->bytes || page->marks) return false;
    if (!(warp->checks & GH_CHECK_RACE)) return true;
    const emu_shadow *shadow = page->shadow;
    return shadow && shadow->kinds == 1U << EMU_READ &&
           emu_shadow_has_two_blocks(shadow, &warp->worker->launch->records, EMU_READ, at, size);
}

// `window` is the allocation, or a slice of it.
GH_INLINE emu_lanes reread(emu_access *access, const emu_allocation *window, uint32_t size) {
    const emu_allocation *allocation = window->whole ? window->whole : window;
    bool locks = access->warp->worker->launch->is_parallel;
    uint64_t lowest = window->whole ? (uint64_t)window->lowest : 0, reach = window->identity->bytes - size;
    uint64_t previous = UINT64_MAX;
    emu_page *page = NULL;
    emu_lanes left = access->lanes;
    for (; left; left &= left - 1) {
        unsigned lane = emu_first_lane(left);
        uint64_t offset = access->address[lane] - window->address;
        if (offset - lowest > reach || offset % size) break;
        if ((offset ^ previous) >= EMU_PAGE_BYTES) {
            if (page && locks) emu_page_unlock(page);
            if (!(page = emu_existing_page(allocation, (int64_t)offset))) break;
            if (locks) emu_page_lock(page);
        }
        if (offset != previous && !needs_no_check(access->warp, page, offset % EMU_PAGE_BYTES, size)) break;
        memcpy(access->loaded->bytes + lane * size, page->bytes + offset % EMU_PAGE_BYTES, size);
        previous = offset;
    }
    if (page && locks) emu_page_unlock(page);
    return left;
}

emu_lanes emu_access_reread(emu_access *access) {
    const emu_launch *launch = access->warp->worker->launch;
    const emu_allocation *window =
        emu_allocation_at(&launch->machine->memory, access->address[emu_first_lane(access->lanes)]);
    const emu_allocation *allocation = window && window->whole ? window->whole : window;
    // Where blocks can order each other, the two on record may come to be ordered before a write.
    bool applies = allocation && allocation->leaves && !launch->predecessor &&
                   window->identity->bytes >= access->size && allocation->device == launch->program->image->device &&
                   !(launch->program->order_matters && launch->checks & GH_CHECK_RACE);
    switch (applies ? access->size : 0) {
    case 1: return reread(access, window, 1);
    case 2: return reread(access, window, 2);
    case 4: return reread(access, window, 4);
    case 8: return reread(access, window, 8);
    case 16: return reread(access, window, 16);
    default: return access->lanes;
    }
}
