#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/findings.h"

// `what` is the cause's identity or text, by which marks are remembered.
static emu_mark mark_at(emu_worker *worker, uint32_t site_number, const void *what, emu_cause cause) {
    emu_mark_cache *cache = &worker->mark_cache;
    emu_remembered_mark *entry = &cache->entries[((uintptr_t)what / 16 + site_number) % GH_COUNT(cache->entries)];
    if (entry->what == what && entry->site == site_number) return entry->mark;
    const ptx_site *site = &worker->launch->program->sites.items[site_number];
    if (!worker->launch->program->image->module->is_library) {
        cause.file = site->file;
        cause.line = site->line;
    }
    *entry = (emu_remembered_mark){what, site_number, emu_mark_for(&worker->launch->machine->memory.origins, &cause)};
    return entry->mark;
}

emu_origin emu_origin_here(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                           const char *text) {
    uint32_t site = emu_user_site(warp, frame, instruction);
    return (emu_origin){.mark = mark_at(warp->worker, site, text, (emu_cause){.text = text})};
}

void emu_name_unwritten(emu_warp *warp, const emu_instruction *instruction, const emu_span *span, emu_mark *marks) {
    emu_cause cause = {.identity = (gh_identity *)span->identity, .space = span->space};
    emu_mark here = mark_at(warp->worker, emu_user_site(warp, warp->frame, instruction), span->identity, cause);
    for (uint32_t i = 0; i < span->length; i++) marks[i] = marks[i] == EMU_UNWRITTEN ? here : marks[i];
}

// The marks of the span's first `*out_count` bytes; the rest are defined.
static const emu_mark *marks_of(const emu_span *span, uint32_t *out_count) {
    *out_count = span->length;
    if (!span->page) return span->marks;
    *out_count = span->at < span->page->marked ? GH_MIN(span->length, span->page->marked - span->at) : 0;
    return *out_count ? span->page->marks + span->at : NULL;
}

// An unwritten byte gets a mark that names this read.
static void load_marks(const emu_access *access, const emu_span *span, unsigned index, const emu_mark *from,
                       uint32_t count) {
    emu_payload *loaded = access->loaded;
    unsigned lane = span->lane + index;
    emu_cause cause = {.identity = (gh_identity *)span->identity, .space = span->space};
    emu_mark here = mark_at(access->warp->worker, emu_access_witness(access, lane).site, span->identity, cause);
    emu_mark *to = loaded->marks + lane * access->size;
    emu_set_marks(to, access->size, EMU_DEFINED);
    for (uint32_t i = count; i--;) {
        if (!from[i]) continue;
        int64_t offset = span->offset + index * access->size + i;
        to[i] = from[i] == EMU_UNWRITTEN ? here : from[i];
        loaded->origins[lane] = (emu_origin){to[i], from[i] == EMU_UNWRITTEN && offset >= 0, (uint64_t)offset};
    }
    loaded->undefined |= emu_lane_bit(lane);
}

void emu_init_observe_load(const emu_access *access, const emu_span *span) {
    uint32_t count;
    const emu_mark *marks = marks_of(span, &count);
    if (!emu_count_undefined(marks, count)) return;
    for (uint32_t start = 0, index = 0; start < count; start += access->size, index++) {
        uint32_t length = GH_MIN(access->size, count - start);
        if (emu_count_undefined(marks + start, length)) load_marks(access, span, index, marks + start, length);
    }
}

// NULL defines the bytes.
static void store_marks(const emu_span *span, uint32_t start, uint32_t count, const emu_mark *marks) {
    if (span->page) {
        emu_page_mark(span->page, span->at + start, count, marks);
    } else if (marks) {
        memcpy(span->marks + start, marks, count * sizeof *marks);
    } else {
        emu_set_marks(span->marks + start, count, EMU_DEFINED);
    }
}

void emu_init_observe_store(const emu_access *access, const emu_span *span) {
    const emu_payload *stored = access->stored, *old = access->loaded;
    emu_lanes lanes = emu_lane_range(span->lane, span->count);
    emu_lanes inherited = old && !(access->ordering & EMU_REPLACES) ? old->undefined : 0;
    store_marks(span, 0, span->length, NULL);
    if (span->space == PTX_SHARED && lanes & (stored->undefined | inherited)) {
        const emu_block *block = span->owner;
        memset(block->defined_bytes, 0, block->worker->launch->program->shared.count * sizeof *block->defined_bytes);
    }
    EMU_EACH_OF (lane, lanes & (stored->undefined | inherited)) {
        const emu_payload *source = inherited >> lane & 1 ? old : stored;
        store_marks(span, (lane - span->lane) * access->size, GH_MIN(access->size, span->length),
                    source->marks + lane * access->size);
    }
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    emu_cause cause = emu_cause_of(&launch->machine->memory.origins, (emu_mark)finding->origin.mark);
    gh_report *report = gh_fail(GH_UNINITIALIZED, "an undefined value %s", finding->action);
    gh_text text = {0};
    gh_text_add(&text, "it came from ");
    if (cause.identity) report->buffer = gh_copy_string(cause.identity->name);
    if (cause.identity && finding->origin.has_offset) {
        int64_t element_size = (int64_t)gh_type_size(cause.identity->type);
        report->has_offset = true;
        report->element = (finding->offset - cause.identity->lead) / element_size;
        report->byte_offset = report->element * element_size;
        gh_identity_name_element(cause.identity, report->element, &text);
        gh_text_add(&text, ", in ");
    }
    emu_cause_describe(&cause, &text);

    report->other = GH_NEW(gh_report);
    *report->other = (gh_report){.kind = GH_UNINITIALIZED,
                                 .message = gh_text_take(&text),
                                 .buffer = gh_copy_string(report->buffer),
                                 .file = gh_copy_string(cause.file),
                                 .line = cause.line};
    return report;
}

void emu_report_use(emu_warp *warp, emu_witness by, emu_origin origin, const char *use) {
    emu_cause cause = emu_cause_of(&warp->worker->launch->machine->memory.origins, (emu_mark)origin.mark);
    emu_finding finding = {.kind = GH_UNINITIALIZED,
                           .by = by,
                           .identity = cause.identity,
                           .space = cause.space,
                           .offset = origin.has_offset ? (int64_t)origin.offset : INT64_MAX,
                           .count = 1,
                           .word = word,
                           .action = use,
                           .origin = origin};
    emu_findings_add(&warp->worker->findings, &finding);
}

emu_lanes emu_report_undefined(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                               emu_operand operand, emu_lanes lanes, const char *use) {
    emu_lanes undefined = emu_undefined_lanes(frame, operand, lanes);
    EMU_EACH_OF (lane, undefined) {
        emu_report_use(warp, emu_witness_in(warp, frame, instruction, lane), emu_origin_of(frame, operand, lane), use);
    }
    return undefined;
}
