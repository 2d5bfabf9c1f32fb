// An mbarrier's phases and a queue's groups are both the times of an agent (checks/order.c). An operation bears the
// time of the phase or group that is open, and whoever waits for that learns the time.
#include "runtime/emu/isa/effects/completion.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/isa/effects/mbarrier.h"
#include "runtime/emu/machine/extension.h"

enum { WARPGROUP_WARPS = 4, WARPGROUPS = EMU_MAX_WARPS / WARPGROUP_WARPS };

typedef struct queue_state {
    uint32_t agent; // 0 until it has an operation. A bulk queue has the next one too, for its reads
    uint32_t committed;
} queue_state;

typedef struct queues {
    queue_state threads[EMU_WARPGROUP_QUEUE][EMU_MAX_THREADS];
    uint32_t warpgroup_agents[WARPGROUPS], warp_commits[EMU_MAX_WARPS];
    emu_knowledge handed_back[WARPGROUPS]; // the reads that its warps made before committing
} queues;

static void release(void *state) {
    for (int i = 0; i < WARPGROUPS; i++) emu_knowledge_clear(&((queues *)state)->handed_back[i]);
}

static queues *queues_of(emu_warp *warp) {
    static const emu_extension extension = {.size = sizeof(queues), .release = release};
    return emu_state_of(warp->block, &extension);
}

static queue_state *thread_queue(emu_warp *warp, unsigned lane, emu_queue queue) {
    return &queues_of(warp)->threads[queue][warp->index * EMU_LANES + lane];
}

void emu_note_async(emu_decoder *decoder) {
    emu_program *program = decoder->builder->program;
    if (!program->is_compact) emu_refuse(decoder, "the kernel reaches it only through a function pointer");
    program->traits |= program->is_compact ? EMU_HAS_ASYNC : 0;
}

static void begin(emu_operation *operation, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                  const char *name, emu_ticket ticket) {
    memset(operation, 0, offsetof(emu_operation, fenced_until));
    operation->warp = warp;
    operation->instruction = instruction;
    operation->lanes = lanes;
    operation->name = name;
    operation->ticket = operation->read_ticket = ticket;
}

static emu_phases *phase_with_operation(emu_warp *warp, uint32_t mbarrier) {
    emu_block *owner = emu_owner_of(warp->block, mbarrier);
    emu_phases *phases = emu_phases_of(warp->block, mbarrier);
    if (!owner) owner = warp->block; // the operation's end will report the address
    if (!phases->next.time && owner->async)
        phases->next = (emu_ticket){owner->index, emu_order_add_agents(owner, 1), 1};
    phases->has_operations = true;
    return phases;
}

bool emu_begin_on_mbarrier(emu_operation *operation, emu_warp *warp, const emu_instruction *instruction, unsigned lane,
                           const char *name, uint32_t mbarrier) {
    begin(operation, warp, instruction, emu_lane_bit(lane), name, phase_with_operation(warp, mbarrier)->next);
    operation->mbarrier = mbarrier;
    return true;
}

bool emu_end_on_mbarrier(emu_operation *operation, uint32_t bytes) {
    return emu_mbarrier_deliver(operation->warp, operation->instruction, emu_first_lane(operation->lanes),
                                operation->mbarrier, bytes);
}

void emu_begin_in_group(emu_operation *operation, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                        const char *name, emu_queue queue) {
    queues *all = queues_of(warp);
    queue_state *own = queue == EMU_WARPGROUP_QUEUE ? NULL : thread_queue(warp, emu_first_lane(lanes), queue);
    uint32_t *agent = own ? &own->agent : &all->warpgroup_agents[warp->index / WARPGROUP_WARPS];
    uint32_t committed = own ? own->committed : all->warp_commits[warp->index];
    if (!*agent && warp->block->async) *agent = emu_order_add_agents(warp->block, queue == EMU_BULK_QUEUE ? 2 : 1);
    begin(operation, warp, instruction, lanes, name, (emu_ticket){warp->block->index, *agent, committed + 1});
    operation->read_ticket.agent += queue == EMU_BULK_QUEUE;
}

void emu_commit_group(emu_warp *warp, emu_lanes lanes, emu_queue queue) {
    queues *all = queues_of(warp);
    if (queue != EMU_WARPGROUP_QUEUE) {
        EMU_EACH_OF (lane, lanes) all->threads[queue][warp->index * EMU_LANES + lane].committed++;
        return;
    }
    all->warp_commits[warp->index]++;
    warp->worker->changes++;
    // A finished product shows that all four warps have loaded its operands, which CUTLASS counts on.
    if (warp->block->async && emu_async_take_reads(warp)) {
        emu_order_add_view(warp, lanes, EMU_HANDED_BACK, &all->handed_back[warp->index / WARPGROUP_WARPS]);
    }
}

static bool wait_for_warpgroup(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint32_t left) {
    queues *all = queues_of(warp);
    uint32_t group = warp->index / WARPGROUP_WARPS, agent = all->warpgroup_agents[group];
    if (all->warp_commits[warp->index] <= left) return true;
    uint32_t due = all->warp_commits[warp->index] - left;
    EMU_EACH_OF (other, warp->block->live_warps & emu_lane_range(group * WARPGROUP_WARPS, WARPGROUP_WARPS)) {
        if (all->warp_commits[other] < due) return emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
    }
    if (!agent) return true;
    emu_order_learn(warp, lanes, (emu_ticket){warp->block->index, agent, due});
    emu_order_depart(warp, lanes, &all->handed_back[group]);
    return true;
}

bool emu_wait_for_groups(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_queue queue,
                         uint32_t left, bool only_reads) {
    if (queue == EMU_WARPGROUP_QUEUE) return wait_for_warpgroup(warp, instruction, lanes, left);
    EMU_EACH_OF (lane, lanes) {
        const queue_state *own = thread_queue(warp, lane, queue);
        if (!own->agent || own->committed <= left) continue;
        emu_ticket due = {warp->block->index, own->agent, own->committed - left};
        if (!only_reads) emu_order_learn(warp, emu_lane_bit(lane), due);
        due.agent++;
        if (queue == EMU_BULK_QUEUE) emu_order_learn(warp, emu_lane_bit(lane), due);
    }
    return true;
}

bool emu_commit_to_mbarrier(emu_warp *warp, const emu_instruction *instruction, unsigned lane, emu_queue queue,
                            uint32_t mbarrier) {
    queue_state *own = thread_queue(warp, lane, queue);
    emu_ticket all_so_far = {warp->block->index, own->agent, ++own->committed};
    if (own->agent)
        emu_order_add_ticket(warp->worker->launch, &phase_with_operation(warp, mbarrier)->gathering, all_so_far);
    return emu_mbarrier_arrive(warp, instruction, lane, mbarrier);
}
