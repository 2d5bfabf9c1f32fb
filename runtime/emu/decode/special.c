#include "runtime/emu/decode/special.h"
#include "runtime/emu/decode/parts.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/machine/machine.h"

typedef enum special {
    CONSTANT,
    // These differ between lanes.
    THREAD,
    LANE,
    LANE_MASK,
    // These do not.
    BLOCK_SIZE,
    BLOCK,
    GRID_SIZE,
    WARP,
    MULTIPROCESSOR,
    MULTIPROCESSOR_COUNT,
    LAUNCH,
    TIME,
    DYNAMIC_SHARED_BYTES,
    TOTAL_SHARED_BYTES,
    GRID_WORKSPACE,
    IS_EXPLICIT_CLUSTER,
    CLUSTER,
    CLUSTER_COUNT,
    PLACE_IN_CLUSTER,
    CLUSTER_SHAPE,
    RANK,
    CLUSTER_SIZE,
    SHARED_ADDRESS,
} special;

enum { BELOW = 1, EQUAL = 2, ABOVE = 4, TICKS_PER_READ = 1000 };

typedef struct special_row {
    const char *name; // a final dot is followed by an axis
    special kind;
    uint32_t detail; // a constant, a shift, or which lanes
} special_row;

typedef struct special_modifiers {
    special kind;
    uint32_t detail, axis;
} special_modifiers;

static const special_row specials[] = {
    {"%tid.", THREAD, 0},
    {"%ntid.", BLOCK_SIZE, 0},
    {"%ctaid.", BLOCK, 0},
    {"%nctaid.", GRID_SIZE, 0},
    {"%laneid", LANE, 0},
    {"%warpid", WARP, 0},
    {"%nwarpid", CONSTANT, 2 * EMU_MAX_WARPS},
    {"%smid", MULTIPROCESSOR, 0},
    {"%nsmid", MULTIPROCESSOR_COUNT, 0},
    {"%gridid", LAUNCH, 0},
    {"%lanemask_eq", LANE_MASK, EQUAL},
    {"%lanemask_le", LANE_MASK, BELOW | EQUAL},
    {"%lanemask_lt", LANE_MASK, BELOW},
    {"%lanemask_ge", LANE_MASK, ABOVE | EQUAL},
    {"%lanemask_gt", LANE_MASK, ABOVE},
    {"%clock", TIME, 0},
    {"%clock_hi", TIME, 32},
    {"%clock64", TIME, 0},
    {"%globaltimer", TIME, 0},
    {"%globaltimer_lo", TIME, 0},
    {"%globaltimer_hi", TIME, 32},
    {"%dynamic_smem_size", DYNAMIC_SHARED_BYTES, 0},
    {"%total_smem_size", TOTAL_SHARED_BYTES, 0},
    {"%envreg0", CONSTANT, 0},
    {"%envreg1", GRID_WORKSPACE, 32},
    {"%envreg2", GRID_WORKSPACE, 0},
    {"%clusterid.", CLUSTER, 0},
    {"%nclusterid.", CLUSTER_COUNT, 0},
    {"%cluster_ctaid.", PLACE_IN_CLUSTER, 0},
    {"%cluster_nctaid.", CLUSTER_SHAPE, 0},
    {"%cluster_ctarank", RANK, 0},
    {"%cluster_nctarank", CLUSTER_SIZE, 0},
    {"%is_explicit_cluster", IS_EXPLICIT_CLUSTER, 0},
};

// Time passes only when it is read or slept through, so that a run repeats. A thread may be waiting for just that.
static uint64_t read_time(emu_warp *warp) {
    warp->worker->changes++;
    return warp->block->time += TICKS_PER_READ;
}

// Shared memory is allotted in units, whose size depends on the device.
static uint64_t total_shared_bytes(const emu_launch *launch) {
    uint64_t bytes = (uint64_t)launch->request->shared_bytes + launch->program->info.static_shared_bytes;
    return gh_round_up(bytes, launch->machine->arch < 80 ? 256 : 128);
}

static uint64_t uniform_value(emu_warp *warp, const special_modifiers *own) {
    const emu_launch *launch = warp->worker->launch;
    uint32_t detail = own->detail, axis = own->axis;
    switch (own->kind) {
    case BLOCK: return warp->block->coordinates[axis];
    case CLUSTER: return warp->block->coordinates[axis] / launch->cluster[axis];
    case CLUSTER_COUNT: return launch->request->grid[axis] / launch->cluster[axis];
    case PLACE_IN_CLUSTER: return warp->block->coordinates[axis] % launch->cluster[axis];
    case CLUSTER_SHAPE: return launch->cluster[axis];
    case RANK: return warp->block->rank;
    case CLUSTER_SIZE: return launch->cluster_size;
    case SHARED_ADDRESS: return warp->block->is_compact ? emu_cluster_address(warp->block->rank, detail) : detail;
    case WARP: return warp->index;
    case MULTIPROCESSOR: return warp->block->index % emu_multiprocessors(launch->machine);
    case MULTIPROCESSOR_COUNT: return emu_multiprocessors(launch->machine);
    case LAUNCH: return launch->machine->launches;
    case TIME: return read_time(warp) >> detail;
    case DYNAMIC_SHARED_BYTES: return launch->request->shared_bytes;
    case TOTAL_SHARED_BYTES: return total_shared_bytes(launch);
    case IS_EXPLICIT_CLUSTER:
        return launch->request->cluster[0] || launch->program->routines.items[0]->function->required_cluster[0];
    case GRID_WORKSPACE: return launch->grid_workspace ? launch->grid_workspace->address >> detail : 0;
    default: return detail;
    }
}

static bool read_uniform(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_set_uniform(warp, instruction->operands[0],
                    uniform_value(warp, EMU_OWN_MODIFIERS(const special_modifiers, instruction)), lanes);
    return true;
}

static const uint32_t *lane_values(const emu_warp *warp, const special_modifiers *own, uint32_t *storage) {
    if (own->kind == THREAD) return warp->worker->launch->thread_coordinates[warp->index][own->axis];
    uint32_t which = own->detail;
    if (own->kind == LANE) {
        EMU_EACH_LANE (lane) storage[lane] = lane;
        return storage;
    }
    EMU_EACH_LANE (lane) {
        uint32_t bit = emu_lane_bits[lane];
        storage[lane] =
            (which & BELOW ? bit - 1 : 0) | (which & EQUAL ? bit : 0) | (which & ABOVE ? ~(bit | (bit - 1)) : 0);
    }
    return storage;
}

static bool read_varying(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_operand to = instruction->operands[0];
    const special_modifiers *own = EMU_OWN_MODIFIERS(const special_modifiers, instruction);
    _Alignas(64) uint32_t storage[EMU_LANES];
    const uint32_t *values = lane_values(warp, own, storage);
    if (emu_is_wide(to)) {
        EMU_EACH_OF (lane, lanes) emu_set_lane(emu_lanes_of(warp->frame, to), to, lane, values[lane]);
    } else if (emu_fills_frame(warp->frame, lanes)) {
        emu_copy_slot(warp->level, emu_lanes_of(warp->frame, to), values);
    } else {
        emu_write_lanes(warp->frame, to, values, lanes);
    }
    emu_define(warp->frame, to, lanes);
    return true;
}

static bool find_special(const char *name, special_modifiers *out) {
    for (const special_row *row = specials; row < specials + GH_COUNT(specials); row++) {
        size_t length = strlen(row->name);
        if (strncmp(name, row->name, length)) continue;
        bool has_axis = row->name[length - 1] == '.';
        if (has_axis ? name[length] < 'x' || name[length] > 'z' : name[length]) continue;
        *out = (special_modifiers){row->kind, row->detail, has_axis ? (uint32_t)(name[length] - 'x') : 0};
        return true;
    }
    return false;
}

bool emu_is_launch_size(const char *name, emu_launch_value *value) {
    special_modifiers found;
    if (!find_special(name, &found) || (found.kind != BLOCK_SIZE && found.kind != GRID_SIZE)) return false;
    value->source = found.kind == BLOCK_SIZE ? EMU_BLOCK_SIZE : EMU_GRID_SIZE;
    value->place = found.axis;
    return true;
}

emu_instruction emu_special_read(emu_decoder *decoder, const char *name) {
    emu_instruction read = {.effect = EMU_SPECIAL_READ, .result_count = 1, .operand_count = 1};
    special_modifiers *own = EMU_OWN_MODIFIERS(special_modifiers, &read);
    if (!strcmp(name, "%reserved_smem_offset_1")) {
        *own = (special_modifiers){.kind = SHARED_ADDRESS, .detail = (uint32_t)emu_shared_address(decoder, NULL)};
    } else if (!find_special(name, own)) {
        emu_refuse(decoder, "%s is not supported", name);
    }
    read.act = own->kind >= THREAD && own->kind <= LANE_MASK ? read_varying : read_uniform;
    return read;
}
