#include "runtime/emu/checks/tensor_maps.h"

#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_USES = 64 }; // of one map; the oldest are forgotten

// All zeros is none.
typedef struct event {
    bool exists;
    emu_witness by;
    uint64_t time;
} event;

typedef struct use {
    emu_witness by;
    emu_ticket ticket;
    uint32_t later_groups; // that its thread has committed since, its own included
    bool is_awaited;
    uint64_t awaited_at;
} use;

typedef struct known_map {
    uint64_t address;
    const emu_allocation *allocation;
    int64_t offset;
    event write;            // the latest that an acquire fence has seen
    bool is_released;       // before that fence
    GH_VEC(event) acquires; // since that write, at most one for each thread
    uint64_t copied_at;     // by tensormap.cp_fenceproxy
    GH_VEC(use) uses;
} known_map;

typedef struct block_maps {
    GH_VEC(known_map) maps;
    uint64_t released_at;
} block_maps;

static void release_maps(void *state) {
    GH_EACH (map, &((block_maps *)state)->maps) {
        GH_VEC_FREE(&map->acquires);
        GH_VEC_FREE(&map->uses);
    }
    GH_VEC_FREE(&((block_maps *)state)->maps);
}

static block_maps *maps_of(const emu_warp *warp) {
    static const emu_extension extension = {.size = sizeof(block_maps), .release = release_maps};
    return emu_state_of(warp->block, &extension);
}

// Where a map lies. `map` is NULL if it is not watched: the other checks report an address that leads nowhere.
typedef struct place {
    known_map *map;
    const emu_allocation *allocation;
    int64_t offset;
} place;

static place find_map(const emu_warp *warp, uint64_t address) {
    const emu_launch *launch = warp->worker->launch;
    if (!(warp->checks & GH_CHECK_RACE) || launch->clock_overflowed || emu_space_of(address) != PTX_GLOBAL)
        return (place){0};
    const emu_memory *memory = &launch->machine->memory;
    address = emu_device_address(memory, address);
    const emu_allocation *window = emu_allocation_at(memory, address);
    if (!window) return (place){0};
    place found = {NULL, window->whole ? window->whole : window, emu_window_offset(address)};
    if (found.allocation->space != PTX_GLOBAL || !found.allocation->leaves || found.offset < 0 ||
        (uint64_t)found.offset + GH_TENSOR_MAP_BYTES > found.allocation->bytes) {
        return (place){0};
    }
    block_maps *own = maps_of(warp);
    size_t index = own->maps.count;
    while (index && own->maps.items[index - 1].address != address) index--;
    if (!index)
        index = GH_PUSH(&own->maps,
                        (known_map){.address = address, .allocation = found.allocation, .offset = found.offset}) +
                1;
    found.map = &own->maps.items[index - 1];
    return found;
}

// Times of different blocks do not compare. Every write that is shown here is ordered before the visit, so one of the
// visitor's own block is taken for the later.
static void keep_latest(void *context, const emu_visit *visit, const emu_clash *clash) {
    event *latest = context;
    uint64_t own = visit->warp->block->index;
    bool is_later = clash->by.block == latest->by.block ? clash->time > latest->time : latest->by.block != own;
    if (!latest->exists || is_later) *latest = (event){true, clash->by, clash->time};
}

// The latest write of this launch that is ordered before the lane.
static event find_write(const emu_warp *warp, unsigned lane, place at) {
    bool is_parallel = warp->worker->launch->is_parallel;
    event latest = {0};
    for (uint32_t done = 0, length; done < GH_TENSOR_MAP_BYTES; done += length) {
        uint32_t begin = (uint32_t)((at.map->address + done) % EMU_PAGE_BYTES);
        length = GH_MIN(GH_TENSOR_MAP_BYTES - done, EMU_PAGE_BYTES - begin);
        emu_page *page = emu_page_at(at.allocation, at.offset + done);
        if (is_parallel) emu_page_lock(page);
        emu_visit visit = {.warp = warp,
                           .shadow = page->shadow,
                           .kind = EMU_READ,
                           .lane = lane,
                           .size = GH_TENSOR_MAP_BYTES,
                           .begin = begin,
                           .end = begin + length};
        unsigned writes = page->shadow ? page->shadow->kinds & EMU_WRITE_KINDS : 0;
        if (writes) emu_shadow_find_ordered(&visit, writes, keep_latest, &latest);
        if (is_parallel) emu_page_unlock(page);
    }
    return latest;
}

static bool is_same(event a, event b) { return a.exists == b.exists && a.by.block == b.by.block && a.time == b.time; }

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_DATA_RACE, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "%s: ", finding->action);
    if (!finding->other_action) return report;
    report->other = emu_place_report(launch, finding->other, gh_fail(GH_DATA_RACE, "%s", finding->other_action));
    return report;
}

// It is a doubt if there is no other side.
static void report(emu_warp *warp, place at, emu_witness by, const char *action, emu_witness other,
                   const char *other_action) {
    emu_findings_add(&warp->worker->findings, &(emu_finding){.kind = GH_DATA_RACE,
                                                             .is_doubt = !other_action,
                                                             .by = by,
                                                             .identity = at.allocation->identity,
                                                             .space = PTX_GLOBAL,
                                                             .offset = at.offset,
                                                             .size = GH_TENSOR_MAP_BYTES,
                                                             .count = 1,
                                                             .word = word,
                                                             .other = other,
                                                             .action = action,
                                                             .other_action = other_action});
}

static bool has_acquired(const emu_warp *warp, unsigned lane, const known_map *map) {
    GH_EACH (acquire, &map->acquires) {
        if (emu_order_precedes(warp, lane, acquire->by.block, acquire->by.thread, acquire->time)) return true;
    }
    return false;
}

void emu_maps_check_use(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address) {
    place at = find_map(warp, address);
    if (!at.map) return;
    event write = find_write(warp, lane, at);
    emu_witness by = emu_witness_in(warp, warp->frame, instruction, lane);
    if (is_same(write, at.map->write) && has_acquired(warp, lane, at.map)) {
        if (at.map->is_released) return;
        report(warp, at, by,
               "a copy uses a tensor map that was changed with no fence.proxy.tensormap::generic.release after it",
               write.by, "this write changed it");
    } else if (write.exists) {
        report(
            warp, at, by,
            "a copy uses a tensor map with no fence.proxy.tensormap::generic.acquire in its block since it was changed",
            write.by, "this write changed it");
    } else {
        report(warp, at, by,
               "a copy uses a tensor map in global memory with no fence.proxy.tensormap::generic.acquire in its block, "
               "and may "
               "get one that was there before",
               by, NULL);
    }
}

static bool has_read_map(const emu_warp *warp, unsigned lane, const use *copy) {
    if (copy->is_awaited && emu_order_precedes(warp, lane, copy->by.block, copy->by.thread, copy->awaited_at))
        return true;
    return emu_order_completed(warp, emu_lane_bit(lane), copy->ticket);
}

void emu_maps_note_use(const emu_operation *operation, uint64_t address) {
    emu_warp *warp = operation->warp;
    known_map *map = find_map(warp, address).map;
    if (!map) return;
    if (map->uses.count == MAX_USES) memmove(map->uses.items, map->uses.items + 1, --map->uses.count * sizeof(use));
    GH_PUSH(&map->uses,
            (use){.by = emu_witness_in(warp, warp->frame, operation->instruction, emu_first_lane(operation->lanes)),
                  .ticket = operation->ticket});
}

// `lane` is the writer, or one that the write is ordered before.
static void report_uses(emu_warp *warp, unsigned lane, place at, emu_witness writer) {
    GH_EACH (copy, &at.map->uses) {
        if (has_read_map(warp, lane, copy)) continue;
        report(warp, at, writer, "a tensor map is changed while it is in use", copy->by,
               "this copy may not have read it yet");
    }
}

static void check_uses(emu_warp *warp, unsigned lane, place at, emu_witness writer) {
    report_uses(warp, lane, at, writer);
    at.map->uses.count = 0;
}

void emu_maps_check_write(emu_warp *warp, const emu_instruction *instruction, const emu_span *span, uint32_t size) {
    GH_EACH (map, &maps_of(warp)->maps) {
        int64_t begin = GH_MAX(map->offset - span->offset, 0),
                end = GH_MIN(map->offset + GH_TENSOR_MAP_BYTES - span->offset, (int64_t)span->length);
        if (map->allocation != span->allocation || begin >= end) continue;
        for (int64_t part = begin / size; part * size < end; part++) {
            unsigned lane = span->lane + (unsigned)part;
            report_uses(warp, lane, (place){map, map->allocation, map->offset},
                        emu_witness_in(warp, warp->frame, instruction, lane));
        }
        map->uses.count = 0;
    }
}

void emu_maps_check_change(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address) {
    place at = find_map(warp, address);
    if (at.map) check_uses(warp, lane, at, emu_witness_in(warp, warp->frame, instruction, lane));
}

void emu_maps_note_copy(emu_warp *warp, uint64_t address) {
    known_map *map = find_map(warp, address).map;
    if (map) map->copied_at = emu_order_tick(warp);
}

void emu_maps_note_release(emu_warp *warp) {
    if (warp->checks & GH_CHECK_RACE) maps_of(warp)->released_at = emu_order_tick(warp);
}

void emu_maps_note_acquire(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address) {
    place at = find_map(warp, address);
    known_map *map = at.map;
    if (!map) return;
    event write = find_write(warp, lane, at);
    if (!is_same(write, map->write)) {
        // Another block's store shows only now.
        if (write.exists) check_uses(warp, lane, at, write.by);
        map->write = write;
        map->is_released = false;
        map->acquires.count = 0;
    }
    // Another block's fences are not seen from here.
    map->is_released |= !write.exists || write.by.block != warp->block->index ||
                        write.time < GH_MAX(map->copied_at, maps_of(warp)->released_at);
    emu_witness by = emu_witness_in(warp, warp->frame, instruction, lane);
    GH_EACH (earlier, &map->acquires) {
        if (earlier->by.thread == by.thread) return;
    }
    GH_PUSH(&map->acquires, (event){true, by, emu_order_now(warp)});
}

static bool is_by(const use *copy, const emu_warp *warp, emu_lanes lanes) {
    return copy->by.thread / EMU_LANES == warp->index && lanes >> copy->by.thread % EMU_LANES & 1;
}

void emu_maps_note_commit(emu_warp *warp, emu_lanes lanes) {
    GH_EACH (map, &maps_of(warp)->maps) {
        GH_EACH (copy, &map->uses) copy->later_groups += is_by(copy, warp, lanes);
    }
}

void emu_maps_note_wait(emu_warp *warp, emu_lanes lanes, uint32_t groups_left) {
    GH_EACH (map, &maps_of(warp)->maps) {
        GH_EACH (copy, &map->uses) {
            if (copy->is_awaited || copy->later_groups <= groups_left || !is_by(copy, warp, lanes)) continue;
            copy->is_awaited = true;
            copy->awaited_at = emu_order_now(warp);
        }
    }
}
