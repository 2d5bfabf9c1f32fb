#include "runtime/core/launch/checked.h"

#include "runtime/core/launch/kernel.h"
#include "runtime/core/launch/tallies.h"
#include "runtime/core/launch/ties.h"
#include "runtime/core/launch/unchecked.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/storage/slice.h"

typedef struct gh_tally_page {
    struct gh_tally_page *next;
    gh_memory memory;
    gh_view copy;
    bool needs_clearing;
} gh_tally_page;

bool gh_kernel_is_checked(const gh_kernel *kernel) {
    return kernel->module->device->runtime->regions && !kernel->rewritten->refusal;
}

bool gh_kernel_is_fully_checked(const gh_kernel *kernel) {
    return gh_kernel_is_checked(kernel) && !gh_plan_of(kernel)->unchecked;
}

static gh_tallies *tallies_of(const gh_tally_page *page) { return (gh_tallies *)page->copy.storage->host; }

static gh_status create_page(gh_device *device, gh_tally_page **out) {
    gh_tally_page page = {.needs_clearing = true};
    GH_RETURN_IF_FAILED(gh_array_create_pinned(device->runtime, GH_U8, sizeof(gh_tallies), "tallies", &page.copy));
    gh_memory_request request = {.identity = gh_identity_create("tallies", GH_U8, sizeof(gh_tallies), NULL)};
    gh_status status = GH_BACKEND(device->runtime, allocate, device->ordinal, &request, &page.memory);
    gh_identity_release(request.identity);
    if (status) gh_view_release(&page.copy);
    if (!status) *out = gh_copy_bytes(&page, sizeof page);
    return status;
}

static gh_status take_page(gh_stream *stream, gh_tally_page **out) {
    gh_device *device = stream->device;
    if (!device->spare_tally_pages) GH_RETURN_IF_FAILED(create_page(device, &device->spare_tally_pages));
    gh_tally_page *page = *out = device->spare_tally_pages;
    device->spare_tally_pages = page->next;
    tallies_of(page)->is_used = false;
    if (page->needs_clearing)
        GH_RETURN_IF_FAILED(gh_fill_range(stream, (gh_zone){page->memory.address, sizeof(gh_tallies), 0}));
    // Until a copy shows it clean.
    page->needs_clearing = true;
    return NULL;
}

void gh_tally_pages_free_spares(gh_device *device) {
    for (gh_tally_page *page; (page = device->spare_tally_pages); free(page)) {
        device->spare_tally_pages = page->next;
        gh_should_succeed(device->runtime, GH_BACKEND(device->runtime, release, device->ordinal, page->memory));
        gh_view_release(&page->copy);
    }
}

gh_status gh_checked_begin(gh_checked_launch *checked, gh_op *op, const gh_kernel *kernel, uint64_t seed,
                           uint8_t *arguments) {
    if (!kernel->rewritten) return NULL;
    gh_say_what_is_unchecked(op, kernel);
    if (kernel->rewritten->refusal) return NULL;
    gh_launch_header header = {.seed = seed};
    uint8_t *added = arguments + kernel->info.parameters[kernel->info.parameter_count].offset;
    if (gh_kernel_is_checked(kernel)) {
        GH_EACH (passed, &checked->views)
            if (passed->view.slice) gh_regions_add_slice(gh_runtime_of(op), passed->view.slice);
        gh_tying tying = {checked, op, kernel, gh_plan_of(kernel), arguments};
        bool is_open = tying.plan->has_workspace || op->talks_to_host || gh_is_given_unknown_memory(&tying);
        GH_RETURN_IF_FAILED(gh_bounds_table_get(op->stream, is_open, &checked->table));
        GH_RETURN_IF_FAILED(take_page(op->stream, &checked->page));
        header.table = checked->table->address;
        header.tallies = checked->page->memory.address;
        uint32_t looked_up = gh_resolve_ties(&tying, added + sizeof header) + tying.plan->untied;
        gh_say_what_the_table_lacks(op, kernel, checked->table, looked_up);
    }
    memcpy(added, &header, sizeof header);
    return NULL;
}

gh_status gh_checked_end(gh_checked_launch *checked, gh_op *op) {
    gh_tally_page *page = checked->page;
    if (!page) return NULL;
    gh_endpoint from = {.device = op->stream->device->ordinal, .address = page->memory.address};
    GH_RETURN_IF_FAILED(GH_BACKEND(gh_runtime_of(op), copy, op->stream->queue, (gh_endpoint){.host = tallies_of(page)},
                                   from, sizeof(gh_tallies)));
    page->needs_clearing = false;
    return NULL;
}

void gh_checked_finish(gh_checked_launch *checked, gh_op *op, const gh_kernel *kernel, const gh_launch *launch) {
    gh_tally_page *page = checked->page;
    gh_device *device = op->stream->device;
    if (page && !device->runtime->fault && tallies_of(page)->is_used) {
        gh_report_tallies(tallies_of(page), checked->table, op, kernel, launch);
        page->needs_clearing = true;
    }
    if (page) {
        page->next = device->spare_tally_pages;
        device->spare_tally_pages = page;
    }
    gh_bounds_table_release(checked->table);
    GH_VEC_FREE(&checked->views);
}
