// The debugger's probes.
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/tools/debug/session.h"

typedef struct probe_duties {
    bool is_at_line;   // it is ahead of the first part of a PTX instruction, at which lanes may arrive
    bool is_at_action; // ahead of one
    bool is_at_loop;   // ahead of a branch that may go backwards
    bool is_at_exit;
} probe_duties;

// Element `place_count` is for the function's start.
static emu_lanes *visits_of(emu_session *session, const emu_frame *frame) {
    emu_lanes *visits = gh_map_get(&session->visits, (const void *)&frame, sizeof(const void *));
    if (visits) return visits;
    visits = gh_alloc(emu_map_of(session, frame)->place_count + 1, sizeof *visits);
    gh_map_set(&session->visits, (const void *)&frame, sizeof(const void *), visits);
    return visits;
}

static bool stop_at_report(emu_session *session, gh_report *report) {
    emu_warp *warp = NULL;
    unsigned lane = 0;
    gh_status absence =
        report->has_thread ? emu_find_thread(session, report->block, report->thread, &warp, &lane) : NULL;
    gh_report_free(absence);
    if (absence || !warp) {
        warp = session->latest.warp;
        if (!warp || !(warp->live & session->latest.lanes)) return true;
        lane = emu_first_lane(warp->live & session->latest.lanes);
    }
    return emu_stop_lane(session, warp, lane, (gh_stop){.reason = GH_AT_FINDING, .finding = report});
}

static bool is_failure(const emu_launch *launch, const emu_finding *finding) {
    return !finding->is_doubt || (launch->request->is_strict && !finding->pending_word);
}

// Whatever ran since the probe `before` has caused them, so its lanes are shown there if they are still in that call.
static bool stop_at_findings(emu_session *session, emu_worker *worker, emu_standing before) {
    bool goes_on = true;
    if (before.frame) before.lanes &= before.frame->lanes & before.warp->live;
    session->blamed = before;
    while (goes_on && session->findings_seen < worker->findings.list.count) {
        const emu_finding *finding = worker->findings.list.items[session->findings_seen++];
        if (!session->debugger->plan->stops_at_findings || !is_failure(worker->launch, finding)) continue;
        gh_report *report = emu_place_report(worker->launch, finding->by, finding->word(worker->launch, finding));
        if (finding->space != PTX_GENERIC) report->space = ptx_space_name(finding->space);
        goes_on = stop_at_report(session, report);
        gh_report_free(report);
    }
    session->blamed = (emu_standing){0};
    return goes_on;
}

void emu_stop_at_ending(emu_block *block, const gh_report *report) {
    emu_session *session = ((const emu_probed *)block->worker->launch->program->tool)->session;
    if (!session || session->has_failed || block->worker->stopped || !session->debugger->plan->stops_at_findings)
        return;
    if (report->kind == GH_INTERRUPTED || report->kind == GH_UNSUPPORTED) return;
    if (!stop_at_findings(session, block->worker, session->latest)) return;
    gh_report *copy = gh_report_copy(report);
    stop_at_report(session, copy);
    gh_report_free(copy);
}

// What every probe does first. NULL if the launch has ended.
static emu_session *pass(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    emu_session *session = emu_probed_of(warp)->session;
    emu_standing before = session->latest;
    session->latest = (emu_standing){warp, warp->frame, emu_position_of(warp->frame->routine, probe), lanes};
    bool has_findings = session->findings_seen < warp->worker->findings.list.count;
    return !has_findings || stop_at_findings(session, warp->worker, before) ? session : NULL;
}

static bool is_thread(const emu_stepping_thread *stepper, const emu_warp *warp, unsigned lane) {
    uint32_t thread[3];
    emu_thread_coordinates(warp, lane, thread);
    return !memcmp(stepper->block, warp->block->coordinates, sizeof stepper->block) &&
           !memcmp(stepper->thread, thread, sizeof thread);
}

// Stops the lane if it is stepping, and this is far enough.
static bool end_step(emu_session *session, unsigned lane, const ptx_place *place, bool has_arrived,
                     gh_stop_reason reason) {
    emu_warp *warp = session->latest.warp;
    GH_EACH (stepper, &session->steppers) {
        if (!is_thread(stepper, warp, lane)) continue;
        bool is_due = !stepper->runs_out && (has_arrived || stepper->stops_at_once) &&
                      stepper->since != session->arrivals &&
                      emu_call_depth(session, warp->frame, place) <= stepper->depth;
        if (!is_due && reason != GH_AT_EXIT) break;
        *stepper = session->steppers.items[--session->steppers.count];
        return emu_stop_lane(session, warp, lane, (gh_stop){.reason = reason});
    }
    return true;
}

// `heading` is the line of the function's name, if the lane is starting the function.
static bool stop_at_points(emu_session *session, unsigned lane, const ptx_place *place, const ptx_place *heading) {
    emu_warp *warp = session->latest.warp;
    const gh_point *point;
    for (uint64_t number = 0; (point = emu_point_after(session, number));) {
        number = point->number;
        bool is_here = point->line ? emu_point_is_at(point, place) || emu_point_is_at(point, heading)
                                   : !warp->frame->caller && emu_point_is_at(point, heading);
        if (!is_here || !emu_point_concerns(session, point, warp, lane)) continue;
        if (!emu_stop_lane(session, warp, lane, (gh_stop){.reason = GH_AT_BREAKPOINT, .point = number})) return false;
    }
    return true;
}

static bool has_point_at(const emu_session *session, const ptx_place *place) {
    GH_EACH (point, &session->debugger->plan->points) {
        if (point->line == place->line) return true;
    }
    return false;
}

// The callers come first: a line is reached before the code that it inlined.
static bool arrive(emu_session *session, const ptx_function_map *map, const ptx_place *place, emu_lanes *visits) {
    if (place->caller && !arrive(session, map, place->caller, visits)) return false;
    emu_lanes lanes = session->latest.lanes, arriving = lanes & ~visits[place->number];
    emu_lanes starting = lanes & ~visits[map->place_count];
    visits[place->number] |= lanes;
    visits[map->place_count] |= lanes;
    bool may_stop = starting || session->steppers.count || (arriving && has_point_at(session, place));
    if (place->file->is_library && !has_point_at(session, place)) may_stop = false;
    session->arrivals++;
    session->shown_depth = place->depth;
    bool goes_on = true;
    EMU_EACH_OF (lane, may_stop ? lanes : 0) {
        const ptx_place *heading = starting >> lane & 1 ? ptx_place_at_depth(map->origins[0].place, 0) : NULL;
        if (goes_on && arriving >> lane & 1) goes_on = stop_at_points(session, lane, place, heading);
        if (goes_on && !place->file->is_library)
            goes_on = end_step(session, lane, place, arriving >> lane & 1, GH_AT_STEP);
    }
    session->shown_depth = UINT32_MAX;
    return goes_on;
}

// Nothing is interleaved in a debug build, so there a lane has left a line as soon as it is on another.
static void leave_other_lines(const ptx_function_map *map, const ptx_place *place, emu_lanes lanes, emu_lanes *visits) {
    for (uint32_t number = 0; number < map->place_count; number++) visits[number] &= ~lanes;
    for (; place; place = place->caller) visits[place->number] |= lanes;
}

// A loop within an inlined call does not repeat the line of that call. In a debug build, only one that never leaves
// its line is of concern here.
static void leave_lines_of_loop(const ptx_function_map *map, const emu_routine *routine, const emu_instruction *first,
                                const emu_instruction *branch, emu_lanes lanes, emu_lanes *visits) {
    const ptx_place *outermost = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (const emu_instruction *at = first; at <= branch; at++) {
            const ptx_origin *origin = &map->origins[emu_position_of(routine, at)];
            const ptx_place *place = origin->place;
            if (!at->text || !place || origin->is_borrowed) continue;
            if (!outermost || place->depth < outermost->depth) outermost = place;
            if (pass && routine->image->module->is_debug) {
                if (ptx_place_at_depth(place, outermost->depth) != outermost) return;
                continue;
            }
            for (; pass && place && place->depth >= outermost->depth; place = place->caller)
                visits[place->number] &= ~lanes;
        }
    }
    if (outermost) visits[outermost->number] &= ~lanes;
}

static void follow_loop(emu_session *session, const ptx_function_map *map, const emu_instruction *branch) {
    const emu_frame *frame = session->latest.frame;
    emu_lanes lanes = session->latest.lanes, taken = emu_lanes_passing(frame, branch, lanes),
              *visits = visits_of(session, frame);
    if (branch->taken <= 0) leave_lines_of_loop(map, frame->routine, branch + branch->taken, branch, taken, visits);
    if (branch->next <= 0 && lanes != taken)
        leave_lines_of_loop(map, frame->routine, branch + branch->next, branch, lanes & ~taken, visits);
}

static bool probe_ahead(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    if (!emu_probed_of(warp)->session) return true;
    emu_session *session = pass(warp, probe, lanes);
    if (!session) return false;
    const probe_duties *duties = EMU_OWN_MODIFIERS(const probe_duties, probe);
    const ptx_function_map *map = emu_map_of(session, warp->frame);
    const ptx_place *place = map->origins[session->latest.position].place;
    const emu_instruction *next = probe + 1;
    while (next->effect == EMU_PROBE) next++;
    if (duties->is_at_line && !arrive(session, map, place, visits_of(session, warp->frame))) return false;
    if (duties->is_at_line && warp->frame->routine->image->module->is_debug)
        leave_other_lines(map, place, lanes, visits_of(session, warp->frame));
    if (duties->is_at_action) emu_watch_ahead(session, next);
    if (duties->is_at_loop) follow_loop(session, map, next);
    EMU_EACH_OF (lane,
                 duties->is_at_exit && session->steppers.count ? emu_lanes_passing(warp->frame, next, lanes) : 0) {
        if (!end_step(session, lane, place, false, GH_AT_EXIT)) return false;
    }
    return true;
}

static bool probe_behind(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    if (!emu_probed_of(warp)->session) return true;
    emu_session *session = pass(warp, probe, lanes);
    if (!session) return false;
    const emu_instruction *action = probe - 1;
    while (action->effect == EMU_PROBE) action--;
    // A call's value has yet to be used, so this is where `finish` ends.
    const ptx_place *place = ptx_user_place(emu_map_of(session, warp->frame)->origins[session->latest.position].place);
    session->arrivals++;
    EMU_EACH_OF (lane, action->effect == EMU_CALL && place && session->steppers.count ? lanes : 0) {
        if (!end_step(session, lane, place, false, GH_AT_STEP)) return false;
    }
    return emu_watch_behind(session, action);
}

static bool is_among(emu_operand operand, const emu_operand *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (list[i].bank == EMU_REGISTERS && list[i].offset == operand.offset) return true;
    }
    return false;
}

// A register that the call has not written yet holds poison, and not what an earlier call left.
static void poison_registers(const emu_frame *frame, emu_lanes lanes) {
    const emu_routine *routine = frame->routine;
    const emu_instruction *entry = routine->code.items;
    for (size_t i = 0; i < routine->function->register_count; i++) {
        emu_operand operand = routine->registers[i];
        bool is_set = !operand.bits || is_among(operand, entry->operands, entry->result_count);
        GH_EACH (unset, &routine->unset) is_set |= unset->operand.offset == operand.offset;
        uint64_t poison = routine->function->registers[i].type == PTX_PRED ? 0 : UINT64_MAX;
        EMU_EACH_OF (lane, is_set ? 0 : lanes) emu_set_lane(emu_lanes_of(frame, operand), operand, lane, poison);
    }
}

static bool probe_entry(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    if (!emu_probed_of(warp)->session) return true;
    emu_session *session = pass(warp, probe, lanes);
    if (!session) return false;
    size_t places = emu_map_of(session, warp->frame)->place_count + 1;
    memset(visits_of(session, warp->frame), 0, places * sizeof(emu_lanes));
    poison_registers(warp->frame, lanes);
    if (!warp->frame->caller)
        gh_map_set(&session->blocks, warp->block->coordinates, sizeof warp->block->coordinates, warp->block);
    return true;
}

// Within straight code, lanes can arrive only where the line changes.
static bool starts_line(const ptx_function_map *map, const emu_routine *routine, const emu_instruction *instruction) {
    if (!instruction->text || instruction[-1].text == instruction->text) return false;
    const ptx_origin *origin = &map->origins[emu_position_of(routine, instruction)];
    if (!origin->place || origin->is_borrowed || origin->is_prologue) return false;
    if (!instruction[-1].text || instruction[-1].kind >= EMU_ACT) return true;
    const ptx_origin *before = &map->origins[emu_position_of(routine, instruction - 1)];
    return before->place != origin->place || before->is_borrowed || before->is_prologue;
}

void emu_add_stops(emu_routine *routine) {
    const ptx_function_map *map = ptx_map_function(emu_being_built()->source, routine->function);
    emu_probe_pair *pairs = gh_alloc(routine->code.count, sizeof *pairs);
    pairs[0].behind.act = probe_entry;
    for (size_t i = 1; i < routine->code.count; i++) {
        const emu_instruction *instruction = &routine->code.items[i];
        bool is_action = instruction->kind == EMU_ACT, is_branch = instruction->kind == EMU_BRANCH;
        probe_duties duties = {
            .is_at_line = starts_line(map, routine, instruction),
            .is_at_action = is_action,
            .is_at_loop = is_branch && (instruction->taken <= 0 || instruction->next <= 0),
            .is_at_exit = instruction->is_final && instruction->effect != EMU_RETURN &&
                          (!instruction->text || !strcmp(instruction->text->spelling->opcode, "ret") ||
                           !strcmp(instruction->text->spelling->opcode, "exit")),
        };
        if (duties.is_at_line || is_action || duties.is_at_loop || (is_branch && instruction->guarded)) {
            pairs[i].ahead.act = probe_ahead;
            *EMU_OWN_MODIFIERS(probe_duties, &pairs[i].ahead) = duties;
        }
        if (is_action && !instruction->is_final) pairs[i].behind.act = probe_behind;
    }
    emu_insert_probes(routine, pairs);
}
