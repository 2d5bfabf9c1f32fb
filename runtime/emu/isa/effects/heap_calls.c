#include "runtime/emu/isa/effects/heap_calls.h"

#include <inttypes.h>

#include "runtime/base/paths.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/memory/heap.h"

// A call passes a 64-bit value as two words.
static void read_argument(emu_warp *warp, const emu_instruction *call, emu_lanes lanes, const char *use,
                          uint64_t *out) {
    const emu_operand *words = call->operands + call->result_count;
    for (int i = 0; i < 2; i++) emu_require_defined(warp, call, words[i], lanes, use);
    EMU_EACH_OF (lane, lanes)
        out[lane] = (uint32_t)emu_value(warp->frame, words[0], lane) | emu_value(warp->frame, words[1], lane) << 32;
}

static const char *line_of(const emu_warp *warp, const emu_instruction *call) {
    const ptx_site *site = &warp->worker->launch->program->sites.items[emu_user_site(warp, warp->frame, call)];
    char *text = gh_format("%s:%d", gh_path_for_display(site->file), site->line);
    const char *where = gh_intern(text);
    free(text);
    return where;
}

static bool allocate(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    const emu_launch *launch = warp->worker->launch;
    const char *where = line_of(warp, call);
    uint64_t sizes[EMU_LANES];
    read_argument(warp, call, lanes, "is the size of an allocation", sizes);
    EMU_EACH_OF (lane, lanes) {
        uint64_t address;
        gh_status status =
            emu_heap_allocate(&launch->machine->memory, launch->program->image->device, sizes[lane], where, &address);
        if (status) return emu_stop_at(warp, call, lane, status);
        for (unsigned i = 0; i < call->result_count; i++)
            emu_set_uniform(warp, call->operands[i], (uint32_t)(address >> 32 * i), emu_lane_bit(lane));
    }
    warp->worker->changes++;
    return true;
}

static gh_report *word_bad_free(GH_UNUSED const emu_launch *launch, const emu_finding *finding) {
    if (!finding->identity)
        return gh_fail(finding->kind, "free of %#" PRIx64 ", which malloc did not return", (uint64_t)finding->offset);
    gh_text text = {0};
    gh_identity_describe(finding->identity, &text);
    gh_report *report = finding->kind == GH_USE_AFTER_FREE
                            ? gh_fail(finding->kind, "free of %s, which has been freed already", text.data)
                            : gh_fail(finding->kind, "free of byte %" PRId64 " of %s, which malloc did not return",
                                      finding->offset, text.data);
    report->buffer = gh_copy_string(finding->identity->name);
    gh_text_free(&text);
    return report;
}

static void report_bad_free(emu_warp *warp, const emu_instruction *call, unsigned lane, uint64_t address) {
    const emu_allocation *meant = emu_whole_at(&warp->worker->launch->machine->memory, address);
    emu_findings_add(
        &warp->worker->findings,
        &(emu_finding){.kind = meant && meant->identity->freed_at ? GH_USE_AFTER_FREE : GH_INVALID_OPERATION,
                       .by = emu_witness_in(warp, warp->frame, call, lane),
                       .identity = meant ? meant->identity : NULL,
                       .space = PTX_GLOBAL,
                       .offset = meant ? emu_window_offset(address) : (int64_t)address,
                       .count = 1,
                       .word = word_bad_free});
}

// To other threads, and to other streams, a free is a write of the whole block.
static void observe_free(emu_warp *warp, const emu_instruction *call, unsigned lane, uint64_t address) {
    const emu_launch *launch = warp->worker->launch;
    const emu_allocation *block = emu_allocation_at(&launch->machine->memory, address);
    const gh_launch_observer *observer = launch->request->observer;
    emu_race_check_free(warp, call, lane, block);
    if (observer && observer->touched)
        observer->touched(observer->context, &(gh_touch){block->identity, GH_WRITE, 0, block->bytes, NULL});
}

static bool release(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    emu_worker *worker = warp->worker;
    const char *where = line_of(warp, call);
    uint64_t addresses[EMU_LANES];
    read_argument(warp, call, lanes, "is freed", addresses);
    EMU_EACH_OF (lane, lanes) {
        if (!addresses[lane]) continue;
        if (!emu_heap_free(&worker->launch->machine->memory, addresses[lane], where)) {
            report_bad_free(warp, call, lane, addresses[lane]);
        } else if (warp->checks & GH_CHECK_RACE) {
            observe_free(warp, call, lane, addresses[lane]);
        }
    }
    memset(worker->reaches, 0, sizeof worker->reaches);
    worker->changes++;
    return true;
}

emu_action *emu_heap_function(emu_decoder *decoder, const char *name, size_t results, size_t arguments) {
    // Every block is aligned to a page, so the second argument of the aligned form needs no heed.
    bool allocates = results == 2 && !strcmp(name, arguments == 2 ? "malloc" : "__nv_aligned_device_malloc_impl");
    if (!(allocates && arguments >= 2) && (strcmp(name, "free") || results || arguments != 2)) return NULL;
    decoder->builder->program->order_matters = true;
    if (!allocates) decoder->builder->program->pointers.untraced = EMU_ANY_USE; // a free races with mere reads too
    return allocates ? allocate : release;
}
