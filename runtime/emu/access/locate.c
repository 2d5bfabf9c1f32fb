#include <inttypes.h>

#include "runtime/base/partition.h"
#include "runtime/emu/access/locate.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/memory/host.h"

static gh_report *word_stray(const emu_finding *finding) {
    const char *where = finding->kind == GH_USE_AFTER_FREE ? "in a buffer that was freed long ago"
                        : finding->space == PTX_GLOBAL     ? "which is in no buffer"
                        : finding->space == PTX_LOCAL      ? "which is in no frame that is still running"
                                                           : "which is in no variable";
    return gh_fail(finding->kind, "%u byte%s at %s address 0x%" PRIx64 ", %s", finding->size,
                   finding->size == 1 ? "" : "s", ptx_space_name(finding->space), (uint64_t)finding->offset, where);
}

static gh_report *word_place(const emu_finding *finding) {
    const gh_identity *identity = finding->identity;
    if (!identity) return word_stray(finding);
    gh_report *report = gh_report_access(finding->kind, identity, finding->offset, finding->size);
    if (finding->space != PTX_GLOBAL) gh_report_append(report, " in %s memory", ptx_space_name(finding->space));
    // A redzone would show an access that runs over the end from the first element outside, so this does too.
    int64_t end = (int64_t)identity->bytes, element_size = (int64_t)gh_type_size(identity->type);
    if (finding->kind != GH_USE_AFTER_FREE && finding->offset < end && finding->offset + finding->size > end) {
        report->element = end / element_size;
        report->byte_offset = report->element * element_size;
    }
    return report;
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = word_place(finding);
    uint64_t rank = (uint64_t)finding->offset >> EMU_RANK_SHIFT;
    if (!finding->identity && finding->space == PTX_SHARED && launch->cluster_size > 1 &&
        rank >= launch->cluster_size && rank <= EMU_MAX_CLUSTER_BLOCKS) {
        gh_report_append(report, ": it names rank %" PRIu64 " of a cluster of %u blocks", rank, launch->cluster_size);
    }
    if (finding->action) gh_report_prefix(report, "a %s reaches at least ", finding->action);
    return report;
}

static emu_finding finding_for(gh_kind kind, const emu_access *access, const emu_span *span) {
    return (emu_finding){.kind = kind,
                         .by = emu_access_witness(access, span->lane),
                         .identity = span->identity,
                         .space = span->space,
                         .offset = span->offset,
                         .size = access->length,
                         .count = 1,
                         .word = word,
                         .action = span->operation};
}

static emu_verdict drop(emu_span *span) {
    span->count = 1;
    span->length = 0;
    return EMU_DROPPED;
}

static bool is_reported(const emu_access *access, const emu_span *span) { return access->reported >> span->lane & 1; }

static emu_verdict fault(gh_kind kind, const emu_access *access, emu_span *span, const char *remark) {
    if (is_reported(access, span)) return drop(span);
    emu_finding finding = finding_for(kind, access, span);
    gh_report *report = gh_report_append(word_place(&finding), "%s", remark);
    gh_report_prefix(report, access->update ? "an update of " : access->stored ? "a write of " : "a read of ");
    report->space = ptx_space_name(span->space);
    emu_stop_at(access->warp, access->instruction, span->lane, report);
    return EMU_FAULTED;
}

// `variable` is given if the access is aligned within it, but the variable itself is not.
static emu_verdict misaligned(const emu_access *access, emu_span *span, const emu_variable *variable) {
    char *remark = variable ? gh_format(", needs an alignment of %u bytes, but the array declares only %u; add "
                                        "__align__(%u)",
                                        access->size, variable->align, access->size)
                            : gh_format(", is not aligned to %u bytes", access->size);
    emu_verdict verdict = fault(GH_MISALIGNED, access, span, remark);
    free(remark);
    return verdict;
}

static emu_verdict reject(gh_kind kind, const emu_access *access, emu_span *span) {
    if (!(access->warp->checks & GH_CHECK_BOUNDS)) return fault(GH_ILLEGAL_ADDRESS, access, span, "");
    emu_finding finding = finding_for(kind, access, span);
    if (!is_reported(access, span)) emu_findings_add(&access->warp->worker->findings, &finding);
    return drop(span);
}

static gh_kind out_of_bounds(const emu_access *access) { return access->stored ? GH_OOB_WRITE : GH_OOB_READ; }

// Cuts the span to the offsets in [lowest, limit), and to its page. Of a lane that runs over the end, the part inside
// is accessed, as on a GPU.
static inline emu_verdict fit(const emu_access *access, emu_span *span, int64_t lowest, int64_t limit) {
    if (access->address[span->lane] & (access->size - 1)) return misaligned(access, span, NULL);
    if (span->offset < lowest || span->offset >= limit) return reject(out_of_bounds(access), access, span);
    uint32_t room = (uint32_t)GH_MIN(limit - span->offset, EMU_PAGE_BYTES - span->at % EMU_PAGE_BYTES);
    span->length = span->count * access->length;
    if (span->length <= room) return EMU_INSIDE;
    span->count = room / access->size;
    span->length = span->count * access->size;
    if (span->count) return EMU_INSIDE;
    if (reject(out_of_bounds(access), access, span) == EMU_FAULTED) return EMU_FAULTED;
    span->length = access->update || access->is_async ? 0 : room;
    return span->length ? EMU_INSIDE : EMU_DROPPED;
}

static bool hits_guard_page(const emu_allocation *allocation, int64_t offset, uint32_t length) {
    if (!allocation->leaves) return true;
    return allocation->paging == GH_PAGES_BEHIND ? offset + length > allocation->limit : offset < 0;
}

static emu_verdict locate_unallocated(const emu_access *access, emu_span *span, uint64_t address) {
    span->offset = (int64_t)address;
    if (emu_was_plain_memory(&access->warp->worker->launch->machine->memory, address)) {
        return reject(GH_USE_AFTER_FREE, access, span);
    }
    return fault(GH_ILLEGAL_ADDRESS, access, span, address < EMU_PAGE_BYTES ? ": a null pointer" : "");
}

// Findings about the bounds give the slice's name and offsets; the other checks see the bytes as the whole's.
static emu_verdict fit_slice(const emu_access *access, emu_span *span, const emu_allocation *slice) {
    span->identity = slice->identity;
    span->offset -= slice->lowest;
    emu_verdict verdict = fit(access, span, 0, slice->limit - slice->lowest);
    span->identity = slice->whole->identity;
    span->offset += slice->lowest;
    return verdict;
}

// The same for a part of a pool.
static emu_verdict fit_part(const emu_access *access, emu_span *span, const emu_allocation *whole) {
    bool is_suspended = whole->partition->is_suspended && *whole->partition->is_suspended;
    gh_part part = is_suspended ? (gh_part){0} : gh_partition_bound(whole->partition, (uint64_t)span->offset);
    if (!part.identity) return fit(access, span, 0, (int64_t)whole->bytes);
    bool is_in_part = gh_partition_find(whole->partition, (uint64_t)span->offset);
    span->identity = part.identity;
    span->offset -= (int64_t)part.begin;
    emu_verdict verdict = part.identity->freed_at
                              ? reject(GH_USE_AFTER_FREE, access, span)
                              : fit(access, span, 0, is_in_part ? (int64_t)part.identity->bytes : 0);
    span->identity = whole->identity;
    span->offset += (int64_t)part.begin;
    return verdict;
}

static emu_verdict locate_global(const emu_access *access, emu_span *span, uint64_t address) {
    const emu_launch *launch = access->warp->worker->launch;
    address = emu_device_address(&launch->machine->memory, address);
    emu_allocation *window = emu_allocation_at(&launch->machine->memory, address);
    if (!window) {
        address = emu_translate_near_miss(&launch->machine->memory, address);
        window = emu_allocation_at(&launch->machine->memory, address);
    }
    if (!window) return locate_unallocated(access, span, address);
    emu_allocation *allocation = window->whole ? window->whole : window;
    span->allocation = allocation;
    span->space = allocation->space;
    span->identity = allocation->identity;
    span->offset = emu_window_offset(address);
    span->at = (uint32_t)(address % EMU_PAGE_BYTES);
    if (allocation->paging && hits_guard_page(allocation, span->offset, access->length)) {
        return fault(GH_ILLEGAL_ADDRESS, access, span, ", on a guard page");
    }
    if (!allocation->leaves) return reject(GH_USE_AFTER_FREE, access, span);
    if (!emu_can_reach(&launch->machine->memory, launch->program->image->device, allocation)) {
        return fault(GH_ILLEGAL_ADDRESS, access, span, ", which is on another device");
    }
    if (allocation->space == PTX_CONST && access->stored && launch->request->observer) {
        return fault(GH_ILLEGAL_ADDRESS, access, span, ", which is read-only");
    }
    emu_verdict verdict = window->whole ? fit_slice(access, span, window)
                          : window->partition && access->warp->checks & GH_CHECK_BOUNDS ? fit_part(access, span, window)
                          : access->warp->checks & GH_CHECK_BOUNDS
                              ? fit(access, span, 0, (int64_t)allocation->bytes)
                              : fit(access, span, allocation->lowest, allocation->limit);
    if (verdict != EMU_INSIDE) return verdict;
    span->page = emu_page_at(allocation, span->offset);
    if (access->stored && (span->offset < 0 || (uint64_t)span->offset + span->length > allocation->bytes))
        allocation->has_strayed = true;
    return EMU_INSIDE;
}

// An asynchronous operation comes here without lanes, and has its own rules.
static bool may_reach_peers(const emu_access *access) {
    return access->space == PTX_GENERIC || !access->lanes || access->is_mbarrier ||
           ptx_has_modifier(access->instruction->text->spelling, "shared::cluster");
}

static emu_verdict locate_variable(const emu_access *access, emu_span *span, uint64_t address) {
    emu_storage storage;
    emu_find_storage(access->warp, span->space, address, &storage);
    const emu_variable *variable = storage.variable;
    span->offset = variable ? storage.offset : (int64_t)address;
    if (!variable) return reject(out_of_bounds(access), access, span);
    span->identity = variable->identity;
    span->owner = storage.owner;
    if (storage.owner != access->warp->block && !may_reach_peers(access)) {
        return fault(GH_ILLEGAL_ADDRESS, access, span, ", which is another block's; that needs .shared::cluster");
    }
    if (access->update ? span->space != PTX_SHARED : access->stored && span->space == PTX_PARAM) {
        return fault(GH_ILLEGAL_ADDRESS, access, span, ", which does not allow that");
    }
    if (address % access->size && span->offset % access->size == 0) return misaligned(access, span, variable);
    if (span->space != PTX_SHARED) span->count = 1;
    span->at = span->space == PTX_SHARED ? variable->start + (uint32_t)span->offset : 0;
    int64_t start = variable->start;
    emu_verdict verdict = access->warp->checks & GH_CHECK_BOUNDS ? fit(access, span, 0, variable->size)
                                                                 : fit(access, span, -start, storage.size - start);
    if (verdict != EMU_INSIDE) return verdict;
    int64_t place = start + span->offset + (int64_t)span->lane * storage.lane_stride;
    span->bytes = storage.bytes + place;
    span->marks = storage.marks ? storage.marks + place : NULL;
    return EMU_INSIDE;
}

emu_verdict emu_locate(const emu_access *access, emu_span *span) {
    uint64_t address = access->address[span->lane];
    span->space = access->space;
    if (span->space == PTX_GENERIC) {
        span->space = emu_space_of(address);
        address -= emu_generic_base(span->space);
    }
    if (span->space == PTX_GLOBAL || span->space == PTX_CONST) return locate_global(access, span, address);
    return locate_variable(access, span, address);
}
