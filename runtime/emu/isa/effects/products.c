#include "runtime/emu/isa/effects/products.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/decode.h"
#include "runtime/emu/machine/stop.h"

emu_workspace *emu_workspace_of(emu_worker *worker) {
    if (!worker->workspace) worker->workspace = aligned_alloc(_Alignof(emu_workspace), sizeof(emu_workspace));
    if (!worker->workspace) gh_out_of_host_memory();
    return worker->workspace;
}

bool emu_gather_lines(emu_operation *operation, const emu_shared_lines *from, emu_gathered *out) {
    emu_chunks *chunks = &out->chunks;
    chunks->first_line = from->first_line;
    chunks->lines = from->lines;
    gh_status status = emu_list_chunks(&from->layout, from->depth, from->bits, chunks);
    if (status) return emu_stop_at(operation->warp, operation->instruction, emu_first_lane(operation->lanes), status);
    uint32_t base = (uint32_t)emu_cluster_address(from->rank, 0);
    for (size_t i = 0, count = chunks->count; base && i < count; i++) chunks->addresses[i] += base;
    operation->has_read_undefined = false;
    if (!emu_bulk_gather(operation, chunks->addresses, chunks->count, out->bytes, out->storage)) return false;
    out->marks = operation->has_read_undefined ? out->storage : NULL;
    return true;
}

bool emu_read_factor(emu_operation *operation, const emu_shared_lines *from, emu_factor *factor, unsigned line) {
    emu_gathered gathered;
    if (!emu_gather_lines(operation, from, &gathered)) return false;
    emu_factor_fill(factor, line, &from->layout, &gathered.chunks, gathered.bytes, gathered.marks);
    return true;
}

static gh_report *word_misuse(GH_UNUSED const emu_launch *launch, const emu_finding *finding) {
    return gh_fail(GH_INVALID_OPERATION, "%s%s", finding->other_action, finding->action);
}

static void report(emu_warp *warp, const emu_instruction *instruction, unsigned lane, const char *start,
                   const char *end) {
    emu_finding finding = {.kind = GH_INVALID_OPERATION,
                           .by = emu_witness_in(warp, warp->frame, instruction, lane),
                           .count = 1,
                           .word = word_misuse,
                           .action = end,
                           .other_action = start};
    if (warp->checks & GH_CHECK_SYNC) emu_findings_add(&warp->worker->findings, &finding);
}

void emu_report_misuse(emu_warp *warp, const emu_instruction *instruction, unsigned lane, const char *message) {
    report(warp, instruction, lane, "", message);
}

uint64_t emu_uniform_operand(emu_warp *warp, const emu_instruction *instruction, emu_operand operand,
                             const char *what) {
    const void *lanes = emu_lanes_of(warp->frame, operand);
    uint64_t value = emu_get_lane(lanes, operand, emu_first_lane(warp->live));
    if (emu_require_defined(warp, instruction, operand, warp->live, "steers the tensor cores")) return value;
    size_t size = emu_operand_bytes(operand) / EMU_LANES;
    if (!memcmp(lanes, (const char *)lanes + size, (EMU_LANES - 1) * size)) return value;
    EMU_EACH_OF (lane, warp->live) {
        if (emu_get_lane(lanes, operand, lane) == value) continue;
        report(warp, instruction, lane, "the lanes of a warp must agree on ", what);
        break;
    }
    return value;
}

void emu_undefine_halves(emu_frame *frame, emu_operand operand, unsigned lane, emu_mark low, emu_mark high) {
    uint32_t bits = (low ? 0x0000FFFF : 0) | (high ? 0xFFFF0000 : 0);
    emu_undefine(frame, operand, lane, bits, (emu_origin){.mark = low ? low : high});
}

void emu_require_target(emu_decoder *decoder, unsigned oldest, unsigned newest, const char *names) {
    const ptx_module *module = decoder->routine->image->module;
    if (module->arch < oldest || module->arch > newest || !strpbrk(module->target, "af"))
        emu_reject(decoder, "it needs the target %s, not %s", names, module->target);
}
