// Where a thread stands, and through which calls it got there.
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/tools/debug/session.h"

void emu_thread_coordinates(const emu_warp *warp, unsigned lane, uint32_t out[3]) {
    emu_split_index(warp->index * EMU_LANES + lane, warp->worker->launch->request->block, out);
}

static const ptx_place *place_of_call(const emu_session *session, const emu_frame *frame) {
    return emu_map_of(session, frame->caller)->origins[emu_position_of(frame->caller->routine, frame->call)].place;
}

uint32_t emu_call_depth(const emu_session *session, const emu_frame *frame, const ptx_place *place) {
    uint32_t depth = place ? place->depth : 0;
    for (; frame->caller; frame = frame->caller) {
        const ptx_place *call = place_of_call(session, frame);
        depth += 1 + (call ? call->depth : 0);
    }
    return depth;
}

static bool lies_within(const uint32_t coordinates[3], const uint32_t sizes[3]) {
    return coordinates[0] < sizes[0] && coordinates[1] < sizes[1] && coordinates[2] < sizes[2];
}

gh_status emu_find_thread(const emu_session *session, const uint32_t block[3], const uint32_t thread[3],
                          emu_warp **out_warp, unsigned *out_lane) {
    const uint32_t *sizes = session->request->block;
    if (!lies_within(block, session->request->grid))
        return gh_fail(GH_INVALID_ARGUMENT, "the grid has no block (%u,%u,%u)", block[0], block[1], block[2]);
    if (!lies_within(thread, sizes))
        return gh_fail(GH_INVALID_ARGUMENT, "a block has no thread (%u,%u,%u)", thread[0], thread[1], thread[2]);
    emu_block *found = gh_map_get(&session->blocks, block, 3 * sizeof *block);
    if (!found || memcmp(found->coordinates, block, sizeof found->coordinates) || !found->live_warps) {
        return gh_fail(GH_NOT_FOUND, "block (%u,%u,%u) %s; blocks take turns, so set a breakpoint for that one",
                       block[0], block[1], block[2], found ? "has ended" : "has not started");
    }
    uint32_t number = thread[0] + sizes[0] * (thread[1] + sizes[1] * thread[2]);
    *out_warp = &found->warps[number / EMU_LANES];
    *out_lane = number % EMU_LANES;
    if ((*out_warp)->live >> *out_lane & 1) return NULL;
    return gh_fail(GH_NOT_FOUND, "thread (%u,%u,%u) has exited", thread[0], thread[1], thread[2]);
}

// A branch that only joins two blocks stands for no PTX.
static emu_standing standing_of(const emu_session *session, emu_warp *warp, unsigned lane) {
    if (warp == session->blamed.warp && session->blamed.lanes >> lane & 1) return session->blamed;
    for (const emu_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; strand++) {
        if (!(strand->lanes >> lane & 1)) continue;
        const emu_instruction *at = strand->at;
        while (at->kind == EMU_BRANCH && !at->text && at->taken > 0) at += at->taken;
        return (emu_standing){warp, strand->frame, emu_position_of(strand->frame->routine, at), 0};
    }
    GH_ASSERT(warp == session->latest.warp);
    return session->latest;
}

void emu_backtrace(emu_session *session, emu_warp *warp, unsigned lane, emu_calls *out) {
    emu_standing at = standing_of(session, warp, lane);
    const ptx_place *place = emu_map_of(session, at.frame)->origins[at.position].place;
    if (at.lanes) place = ptx_place_at_depth(place, session->shown_depth);
    emu_call first = {session,  warp,        lane,  at.frame,
                      at.frame, at.position, place, emu_call_depth(session, at.frame, place)};
    for (emu_call call = first;;) {
        if (call.place && !call.place->file->is_library) GH_PUSH(out, call);
        if (call.place && call.place->caller) {
            call.place = call.place->caller;
        } else if (call.frame->caller) {
            call.place = place_of_call(session, call.frame);
            call.position = emu_position_of(call.frame->caller->routine, call.frame->call);
            call.frame = call.frame->caller;
        } else {
            break;
        }
        call.depth--;
    }
    if (!out->count) GH_PUSH(out, first);
}
