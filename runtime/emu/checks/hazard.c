#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/machine/stop.h"

emu_bytes emu_shared_bytes_at(const emu_block *block, uint32_t at, uint32_t size) {
    const emu_variable *variable = &block->variables[EMU_DYNAMIC_SHARED];
    for (size_t i = 0; i < block->variable_count; i++) {
        if (at - block->variables[i].start < block->variables[i].size) variable = &block->variables[i];
    }
    return (emu_bytes){variable->identity, PTX_SHARED, (int64_t)at - variable->start, size};
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_DATA_RACE, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "%s %s that touches the ", *finding->action == 'a' ? "an" : "a", finding->action);
    if (finding->space != PTX_GLOBAL) gh_report_append(report, " in %s memory", ptx_space_name(finding->space));
    report->other = gh_fail(GH_DATA_RACE, "races with this %s, %s", finding->other_action, finding->remark);
    emu_place_report(launch, finding->other, report->other);
    return report;
}

void emu_report_hazard(emu_worker *worker, emu_bytes bytes, emu_party party, emu_party other, const char *remark) {
    if (worker->launch->clock_overflowed) return;
    emu_finding finding = {.kind = GH_DATA_RACE,
                           .by = party.by,
                           .identity = bytes.identity,
                           .space = bytes.space,
                           .offset = bytes.offset,
                           .size = bytes.size,
                           .count = 1,
                           .word = word,
                           .other = other.by,
                           .action = party.name,
                           .other_action = other.name,
                           .remark = remark};
    emu_findings_add(&worker->findings, &finding);
}

void emu_report_unfinished(emu_worker *worker, emu_bytes bytes, emu_party party, emu_party operation, bool it_writes) {
    emu_report_hazard(worker, bytes, party, operation,
                      it_writes ? "which is not known to have completed" : "which is not known to have read it");
}

static bool knows(const emu_operation *operation, const emu_earlier *earlier, emu_view view) {
    uint32_t first = earlier->by.thread, end = first + 1;
    if (earlier->is_collective) {
        first -= first % EMU_LANES;
        end = first + EMU_LANES;
    }
    const emu_warp *warp = operation->warp;
    for (uint32_t thread = first; thread < end; thread++) {
        if (earlier->time < emu_order_known_until(warp, operation->lanes, view, earlier->by.block, thread, false))
            return true;
        if (view != EMU_ORDERED) continue;
        unsigned lane =
            operation->lanes >> thread % EMU_LANES & 1 ? thread % EMU_LANES : emu_first_lane(operation->lanes);
        if (emu_order_precedes(warp, lane, earlier->by.block, thread, earlier->time)) return true;
    }
    return false;
}

// Whether the next instruction but for moves is a bare mbarrier.expect_tx. Hand-written code expects first, and
// arrives.
static bool is_followed_by_expect(const emu_instruction *copy, const ptx_function *function) {
    const ptx_instruction *next = copy->text + 1, *end = function->instructions + function->instruction_count;
    while (next < end && (!strcmp(next->spelling->opcode, "mov") || !strncmp(next->spelling->opcode, "cvt", 3))) next++;
    return next < end && !strncmp(next->spelling->text, "mbarrier.expect_tx", strlen("mbarrier.expect_tx"));
}

// cuda::memcpy_async is an ordinary copy to its callers, and picks a bulk copy for them with no fence.
static bool is_memcpy_async(const emu_operation *operation) {
    const ptx_location *location = operation->instruction->text->location;
    bool may_be_toolkit = !location || ptx_user_location(location) != location;
    if (may_be_toolkit && !ptx_has_modifier(operation->instruction->text->spelling, "tensor") &&
        is_followed_by_expect(operation->instruction, operation->warp->frame->routine->function))
        return true;
    for (const ptx_location *at = location; at; at = at->inlined_at) {
        if (at->file && strstr(at->file->path, "/__memcpy_async/")) return true;
    }
    for (const emu_frame *frame = operation->warp->frame; frame->call; frame = frame->caller) {
        const char *name = frame->routine->function->name;
        if (!strncmp(name, "_ZN", 3) && strstr(name, "4cuda") && strstr(name, "memcpy_async")) return true;
    }
    return false;
}

emu_hazard emu_hazard_of(const emu_operation *operation, const emu_earlier *earlier, ptx_space space) {
    if (knows(operation, earlier, space == PTX_SHARED ? EMU_FENCED_SHARED : EMU_FENCED_GLOBAL)) return EMU_NO_HAZARD;
    // CUTLASS's consumers hand a stage back to the producer through an mbarrier, with no fence after their loads.
    bool is_read = emu_is_among(earlier->kind, EMU_LOAD_KINDS),
         is_strict = operation->warp->worker->launch->request->is_strict;
    bool is_handed_back = is_read && knows(operation, earlier, EMU_HANDED_BACK);
    if (is_handed_back && !is_strict) return EMU_NO_HAZARD;
    if (!is_handed_back && !knows(operation, earlier, EMU_ORDERED)) return EMU_UNORDERED;
    return operation->is_generic || is_memcpy_async(operation) ? EMU_NO_HAZARD : EMU_UNFENCED;
}

// Had the operation run first, the ordinary access would have found the race. So that one gives the line either way.
void emu_report_earlier(const emu_operation *operation, emu_bytes bytes, const emu_earlier *earlier,
                        emu_hazard hazard) {
    emu_party own = {emu_operation_witness(operation), operation->name},
              other = {earlier->by, emu_action_name(earlier->kind)};
    emu_worker *worker = operation->warp->worker;
    if (hazard == EMU_UNORDERED) emu_report_hazard(worker, bytes, other, own, "as nothing orders the two");
    if (hazard == EMU_UNFENCED)
        emu_report_hazard(worker, bytes, own, other, "as no fence.proxy.async lies between the two");
}
