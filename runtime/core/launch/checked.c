#include "runtime/core/launch/checked.h"

#include "runtime/core/launch/kernel.h"
#include "runtime/core/launch/tallies.h"
#include "runtime/core/launch/ties.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/storage/slice.h"

typedef struct gh_tally_page {
    struct gh_tally_page *next;
    gh_memory memory;
    gh_view copy;
    bool needs_clearing;
} gh_tally_page;

static const gh_rewritten_kernel *plan_of(const gh_kernel *kernel) {
    return &kernel->rewritten->plan.kernels.items[kernel->declared->function->index];
}

bool gh_kernel_is_checked(const gh_kernel *kernel) {
    return kernel->module->device->runtime->regions && !kernel->rewritten->refusal;
}

bool gh_kernel_is_fully_checked(const gh_kernel *kernel) {
    return gh_kernel_is_checked(kernel) && !plan_of(kernel)->unchecked;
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

static void say_what_is_unchecked(const gh_op *op, const gh_kernel *kernel) {
    gh_runtime *runtime = gh_runtime_of(op);
    const char *refusal = kernel->rewritten->refusal;
    uint32_t count = refusal ? 0 : plan_of(kernel)->unchecked;
    if (refusal)
        gh_warn(runtime, "kernel %s has %s: %s", kernel->name, runtime->regions ? "only redzones" : "no jitter",
                refusal);
    if (count)
        gh_warn(runtime, "kernel %s has %u access%s whose bounds a GPU cannot check", kernel->name, count,
                count == 1 ? "" : "es");
    if (runtime->regions && (refusal || count))
        runtime->latest_unbounded = GH_MAX(runtime->latest_unbounded, op->label.serial);
}

// The table has whole allocations, so only a suballocation that is passed as a slice is a bound.
static bool may_leave_suballocation(const gh_op *op, uint32_t looked_up) {
    bool may = looked_up && gh_runtime_of(op)->has_pools;
    GH_EACH (use, &op->uses) may |= use->view.storage->partition && !use->view.slice;
    return may;
}

// `looked_up` accesses are held to whatever the table has at their address.
static void say_what_the_table_lacks(const gh_checked_launch *checked, const gh_op *op, const gh_kernel *kernel,
                                     uint32_t looked_up) {
    gh_runtime *runtime = gh_runtime_of(op);
    bool may_stray = looked_up && checked->table->is_open, is_in_pool = may_leave_suballocation(op, looked_up);
    if (may_stray)
        gh_warn(runtime,
                "kernel %s has %u access%s checked only within redzones: it may use memory that the harness does not "
                "know, such as the device's heap",
                kernel->name, looked_up, looked_up == 1 ? " that is" : "es that are");
    if (is_in_pool) gh_warn(runtime, "kernel %s is held to whole pools, not to their suballocations", kernel->name);
    if (may_stray || is_in_pool) runtime->latest_unbounded = GH_MAX(runtime->latest_unbounded, op->label.serial);
}

gh_status gh_checked_begin(gh_checked_launch *checked, gh_op *op, const gh_kernel *kernel, uint64_t seed,
                           uint8_t *arguments) {
    if (!kernel->rewritten) return NULL;
    say_what_is_unchecked(op, kernel);
    if (kernel->rewritten->refusal) return NULL;
    gh_launch_header header = {.seed = seed};
    uint8_t *added = arguments + kernel->info.parameters[kernel->info.parameter_count].offset;
    if (gh_kernel_is_checked(kernel)) {
        GH_EACH (passed, &checked->views)
            if (passed->view.slice) gh_regions_add_slice(gh_runtime_of(op), passed->view.slice);
        gh_tying tying = {checked, op, kernel, plan_of(kernel), arguments};
        bool is_open = tying.plan->has_workspace || op->talks_to_host || gh_is_given_unknown_memory(&tying);
        GH_RETURN_IF_FAILED(gh_bounds_table_get(op->stream, is_open, &checked->table));
        GH_RETURN_IF_FAILED(take_page(op->stream, &checked->page));
        header.table = checked->table->address;
        header.tallies = checked->page->memory.address;
        uint32_t looked_up = gh_resolve_ties(&tying, added + sizeof header) + tying.plan->untied;
        say_what_the_table_lacks(checked, op, kernel, looked_up);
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
