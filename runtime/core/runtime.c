// Opening and closing a runtime, and connecting its layers.
#include "runtime/compile/program.h"
#include "runtime/core/capture.h"
#include "runtime/core/doubts.h"
#include "runtime/core/launch/checked.h"
#include "runtime/core/launch/provenance.h"
#include "runtime/core/launch/unchecked.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/legacy.h"
#include "runtime/core/schedule/pump_thread.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/findings.h"
#include "runtime/ptx/ptx.h"

static const gh_schedule_hooks schedule_hooks = {
    .batch_sealed = gh_result_pages_fetch,
    .batch_retired = gh_result_pages_report,
    .wait_over = gh_finish_pending_frees,
};

static gh_status open_devices(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    int count = runtime->backend->device_count;
    runtime->devices = gh_alloc((size_t)count, sizeof(gh_device));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        gh_device *device = &runtime->devices[ordinal];
        *device = (gh_device){.runtime = runtime, .ordinal = ordinal};
        gh_allocator_options defaults = gh_allocator_defaults(device);
        device->default_allocator = gh_allocator_create(device, &defaults);
        device->default_stream = gh_stream_new(device, "default", false);
        device->own_stream = gh_stream_new(device, "harness", true);
    }
    for (int ordinal = 0; ordinal < count; ordinal++) {
        GH_RETURN_IF_FAILED(GH_BACKEND(runtime, describe, ordinal, &runtime->devices[ordinal].info));
    }
    gh_device *chosen = gh_runtime_chosen_device(runtime);
    // The first queue is where a busy GPU shows.
    if (chosen) return gh_stream_require_queue(chosen->default_stream);
    return gh_fail(GH_INVALID_ARGUMENT, "there is no device %s:%d; the ordinals are 0 to %d", runtime->backend->name,
                   runtime->chosen, count - 1);
}

// The emulator takes rewritten code only to prove the rewriter: GPUHARNESS_REWRITE stands in for a GPU's --checks
// bounds.
static unsigned rewrites_for(const gh_backend *backend, unsigned wanted) {
    if (backend->takes_binaries) return wanted;
    if (!getenv("GPUHARNESS_REWRITE") || backend->checks & GH_CHECK_BOUNDS) return 0;
    return wanted | GH_REWRITE_BOUNDS;
}

gh_status gh_runtime_open(gh_backend *backend, const gh_runtime_options *options, gh_runtime **out) {
    gh_runtime *runtime = GH_NEW(gh_runtime);
    gh_lock_init(&runtime->lock);
    runtime->backend = backend;
    runtime->hooks = options->hooks;
    runtime->schedule_hooks = &schedule_hooks;
    runtime->rewrites = rewrites_for(backend, options->rewrites);
    if (runtime->rewrites & GH_REWRITE_BOUNDS) gh_regions_open(runtime);
    runtime->chosen = options->ordinal;
    runtime->strict_depth = options->is_strict;
    runtime->order = (gh_order){.host = {.slot = GH_HOST_SLOT, .tick = 1}, .slot_count = 1};
    gh_status status = open_devices(runtime);
    if (status) gh_runtime_close(runtime);
    *out = status ? NULL : runtime;
    return status;
}

// Returns false if the device is still busy.
static bool finish_work(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_cancel_held(runtime);
    for (int i = 0; i < runtime->backend->device_count; i++) gh_buffers_unlink(&runtime->devices[i]);
    gh_status status = gh_wait_for_submitted(runtime);
    if (!status) status = gh_wait_for_submitted(runtime); // for the buffers that only finished work had kept
    bool finished = !status;
    gh_report_free(status);
    if (!finished) return false;
    GH_EACH (stream, &runtime->active) {
        (*stream)->is_active = false;
        gh_stream_release(*stream);
    }
    return true;
}

static void close_device(gh_device *device) {
    gh_runtime *runtime = device->runtime;
    GH_LOCKED(runtime);
    if (device->prepared) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, device->prepared));
    if (device->epoch) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, device->epoch));
    gh_result_pages_free_spares(device);
    gh_tally_pages_free_spares(device);
    gh_own_kernels_unload(device);
    gh_legacy_forget(device);
    gh_stream_release(device->default_stream);
    gh_stream_release(device->own_stream);
    gh_allocator_release(device->default_allocator);
    GH_VEC_FREE(&device->pending_frees);
}

static void free_records(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_regions_close(runtime);
    gh_sum_up_unchecked(runtime);
    gh_end_rules(runtime, 0);
    for (gh_status unseen; (unseen = gh_take_unseen_stream_error(runtime));) gh_report_free(unseen);
    gh_report_list findings = gh_take_findings(runtime);
    gh_report_list_free(&findings);
    gh_forget_warnings(runtime);
    gh_report_free(runtime->fault);
    gh_report_free(runtime->interruption);
    gh_races_close(runtime);
    gh_moment_free(&runtime->order.host);
    gh_moment_free(&runtime->order.settled);
    GH_VEC_FREE(&runtime->order.spare_slots);
    GH_VEC_FREE(&runtime->holding);
    GH_VEC_FREE(&runtime->active);
    GH_VEC_FREE(&runtime->stream_errors);
    GH_VEC_FREE(&runtime->rules);
    GH_VEC_FREE(&runtime->leak_watches);
    GH_VEC_FREE(&runtime->transfer_log);
}

void gh_runtime_close(gh_runtime *runtime) {
    if (!runtime) return;
    gh_pump_thread_stop(runtime);
    gh_provenance_close(runtime);
    // Releasing anything could block behind a kernel that has been given up on; the process's end reclaims it.
    if (!finish_work(runtime)) return;
    for (int i = 0; i < runtime->backend->device_count; i++) close_device(&runtime->devices[i]);
    gh_capture_stop(runtime);
    free_records(runtime);
    runtime->backend->calls->close(runtime->backend);
    if (runtime->own_ptx) ptx_free(runtime->own_ptx);
    gh_program_forget_all();
    pthread_mutex_destroy(&runtime->lock);
    free(runtime->devices);
    free(runtime);
}

const gh_backend *gh_runtime_backend(const gh_runtime *runtime) { return runtime->backend; }

unsigned gh_runtime_rewrites(const gh_runtime *runtime) { return runtime->rewrites; }

unsigned gh_runtime_checks(const gh_runtime *runtime) {
    return runtime->backend->checks | (gh_runtime_rewrites(runtime) & GH_REWRITE_BOUNDS ? GH_CHECK_BOUNDS : 0);
}

bool gh_runtime_is_entered(gh_runtime *runtime) { return gh_holds_lock(runtime); }

gh_device *gh_runtime_device(gh_runtime *runtime, int ordinal) {
    return ordinal >= 0 && ordinal < runtime->backend->device_count ? &runtime->devices[ordinal] : NULL;
}

gh_device *gh_runtime_chosen_device(gh_runtime *runtime) { return gh_runtime_device(runtime, runtime->chosen); }

int gh_device_ordinal(const gh_device *device) { return device->ordinal; }

const gh_device_info *gh_device_describe(const gh_device *device) { return &device->info; }

bool gh_runtime_detects(const gh_runtime *runtime, gh_kind kind, const char *space) {
    unsigned checks = runtime->backend->checks;
    bool is_global = !space || strcmp(space, "global") == 0;
    bool is_rewritten = runtime->rewrites & GH_REWRITE_BOUNDS && (is_global || strcmp(space, "shared") == 0);
    switch (kind) {
    case GH_OOB_WRITE: return is_global || is_rewritten || (checks & GH_CHECK_BOUNDS);
    case GH_USE_AFTER_FREE: return is_global || (checks & GH_CHECK_BOUNDS);
    case GH_OOB_READ: return is_rewritten || (checks & GH_CHECK_BOUNDS);
    case GH_UNINITIALIZED: return checks & GH_CHECK_INIT;
    case GH_DATA_RACE: return checks & GH_CHECK_RACE;
    case GH_INDEX_OVERFLOW: return checks & GH_CHECK_BOUNDS;
    case GH_INVALID_OPERATION: return (checks & GH_CHECK_SYNC) && (checks & GH_CHECK_RACE);
    case GH_BARRIER_DIVERGENCE:
    case GH_BAD_WARP_MASK: return checks & GH_CHECK_SYNC;
    default: return true;
    }
}

uint64_t gh_runtime_reach(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return gh_runtime_checks(runtime) & GH_CHECK_BOUNDS ? UINT64_MAX : runtime->widest_zone;
}
