// Decides which launches are saved.
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/core/capture.h"
#include "runtime/core/launch/snapshot_contents.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/state/findings.h"

enum { FINDINGS_KEPT = 3, MAX_ALIKE = 10, MAX_NAME_SHOWN = 80 };

#define TAKES_TWO "it takes two operations, and a capture holds one launch"

typedef struct gh_capturer {
    char *folder;
    gh_name_filter kernels;
    GH_VEC(gh_snapshot *) open;
    gh_report *early; // the latest finding of a launch that had no snapshot, since it may be about to get one
    gh_map counts;    // a kernel and its first finding, to the number of such launches
} gh_capturer;

static void warn_not_captured(gh_runtime *runtime, const gh_report *finding, const char *reason) {
    gh_warn(runtime, "the %s%s%s was not captured: %s", gh_kind_name(finding->kind), finding->where ? " at " : "",
            finding->where ? finding->where : "", reason);
}

static void see_finding(gh_runtime *runtime, const gh_report *finding) {
    gh_capturer *capturer = runtime->capturer;
    if (finding->kind < GH_OOB_WRITE) return;
    if (!finding->kernel || finding->kind == GH_STREAM_RACE) {
        warn_not_captured(runtime, finding,
                          finding->kind == GH_STREAM_RACE ? TAKES_TWO : "no one launch is known to have caused it");
        return;
    }
    GH_EACH (open, &capturer->open) {
        if ((*open)->label.serial != finding->operation) continue;
        if ((*open)->findings.count < FINDINGS_KEPT) GH_PUSH(&(*open)->findings, gh_report_copy(finding));
        return;
    }
    // A free that races with an earlier launch.
    if (finding->other && finding->other->operation == finding->operation)
        warn_not_captured(runtime, finding, TAKES_TWO);
    gh_report_free(capturer->early);
    capturer->early = gh_report_copy(finding);
}

gh_status gh_capture_check_folder(const char *folder) {
    char *path = gh_format("%s/", folder);
    int error = *folder ? 0 : ENOENT;
    for (char *slash = path; !error && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST) error = errno;
    }
    if (!error && access(path, W_OK | X_OK) != 0) error = errno;
    free(path);
    return error ? gh_fail(GH_INVALID_ARGUMENT, "cannot save captures in %s: %s", folder, strerror(error)) : NULL;
}

gh_status gh_capture_start(gh_runtime *runtime, const char *folder, gh_name_filter kernels) {
    GH_LOCKED(runtime);
    gh_capture_stop(runtime);
    gh_status status = gh_capture_check_folder(folder);
    if (status && kernels.release) kernels.release(kernels.context);
    if (status) return status;
    runtime->capturer = GH_NEW(gh_capturer);
    *runtime->capturer = (gh_capturer){.folder = gh_absolute_path(folder), .kernels = kernels};
    runtime->finding_seen = see_finding;
    return NULL;
}

void gh_capture_stop(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_capturer *capturer = runtime->capturer;
    if (!capturer) return;
    if (capturer->kernels.release) capturer->kernels.release(capturer->kernels.context);
    GH_VEC_FREE(&capturer->open);
    gh_report_free(capturer->early);
    gh_map_clear(&capturer->counts, free);
    free(capturer->folder);
    free(capturer);
    runtime->capturer = NULL;
    runtime->finding_seen = NULL;
}

// The core does not know of the pointers in a program's data. So damage through one would be blamed on no launch.
static void have_zones_checked(const gh_snapshot *snapshot, gh_op *op) {
    GH_EACH (region, &snapshot->regions) {
        gh_storage *storage = region->is_slice ? NULL : region->identity->owner;
        if (!storage || storage->is_freed || !storage->holds_memory || storage->device != op->stream->device) continue;
        gh_op_use(op, gh_whole_view(storage), 0, GH_EXTENT);
    }
}

gh_snapshot *gh_snapshot_take(gh_op *op, gh_kernel *kernel, const gh_launch *launch) {
    gh_capturer *capturer = gh_runtime_of(op)->capturer;
    if (!capturer) return NULL;
    gh_snapshot *snapshot = GH_NEW(gh_snapshot);
    *snapshot = (gh_snapshot){.stream = op->stream, .label = op->label, .kernel = kernel, .launch = *launch};
    snapshot->launch.arguments = gh_copy_bytes(launch->arguments, kernel->argument_bytes);
    snapshot->failure = gh_stream_require_queue(op->stream);
    if (!snapshot->failure) snapshot->failure = gh_snapshot_gather(snapshot);
    if (!gh_judges_at_once(gh_runtime_of(op)->backend)) have_zones_checked(snapshot, op);
    // The copies have waited for the launches before this one. Retiring those frees their snapshots, and leaves a
    // fault with one suspect.
    if (capturer->open.count) gh_flight_poll(op->stream);
    GH_PUSH(&capturer->open, snapshot);
    if (capturer->early && capturer->early->operation == op->label.serial)
        see_finding(gh_runtime_of(op), capturer->early);
    return snapshot;
}

void gh_snapshot_launched(gh_snapshot **snapshot, const gh_report *failure) {
    if (!*snapshot) return;
    bool is_its_own = failure && failure->operation == (*snapshot)->label.serial;
    if (is_its_own &&
        (gh_kind_loses_device(failure->kind) || failure->kind == GH_DEADLOCK || failure->kind == GH_INTERRUPTED)) {
        GH_PUSH(&(*snapshot)->findings, gh_report_copy(failure));
    }
    if (!failure && !gh_judges_at_once((*snapshot)->stream->device->runtime->backend)) return;
    gh_snapshot_finish(*snapshot);
    *snapshot = NULL;
}

// How many launches of this kernel have ended as this one has, itself included.
static size_t count_alike(gh_capturer *capturer, const gh_snapshot *snapshot) {
    gh_text key = {0};
    gh_text_add(&key, snapshot->kernel->name);
    GH_EACH (finding, &snapshot->findings) gh_text_printf(&key, " %d %d", (*finding)->kind, (*finding)->line);
    size_t *count = gh_map_get(&capturer->counts, key.data, key.length);
    if (!count) gh_map_set(&capturer->counts, key.data, key.length, count = GH_NEW(size_t));
    gh_text_free(&key);
    return ++*count;
}

// Why the scenario may not give a finding again, or NULL.
static const char *doubt_about(const gh_snapshot *snapshot, const gh_report *finding) {
    bool has_freed = false, has_host = false, has_peers = false;
    GH_EACH (region, &snapshot->regions) {
        if (region->is_slice) continue;
        has_freed |= region->is_freed;
        has_host |= region->start.host != NULL;
        has_peers |= !region->start.host && region->start.device != snapshot->stream->device->ordinal;
    }
    if (finding->kind == GH_USE_AFTER_FREE && !has_freed) return "the free is not part of it";
    if (finding->kind == GH_DEADLOCK && has_host) return "the host's part is missing";
    if (finding->kind != GH_ILLEGAL_ADDRESS || finding->buffer) return NULL;
    if (has_peers) return "another device's buffers are the launch's own there, so it needs no peer access";
    return has_host ? "host memory is a device buffer there, with other addresses around it" : NULL;
}

static void announce(gh_runtime *runtime, const gh_snapshot *snapshot, const char *path) {
    const char *name = snapshot->kernel->name, *doubt = NULL;
    gh_kind kind = GH_KIND_COUNT;
    GH_EACH (finding, &snapshot->findings) {
        kind = (*finding)->kind;
        if ((doubt = doubt_about(snapshot, *finding))) break;
    }
    char *what = gh_format("%.*s%s in %s", MAX_NAME_SHOWN, name, strlen(name) > MAX_NAME_SHOWN ? "..." : "",
                           gh_path_for_display(path));
    if (doubt) {
        gh_warn(runtime, "saved %s, but that may not repeat the %s: %s", what, gh_kind_name(kind), doubt);
    } else {
        char *message = gh_format("captured %s", what);
        gh_show_message(runtime, message);
        free(message);
    }
    free(what);
}

static void save(gh_runtime *runtime, gh_snapshot *snapshot) {
    const char *name = snapshot->kernel->name;
    size_t count = count_alike(runtime->capturer, snapshot);
    if (count == MAX_ALIKE + 1) gh_warn(runtime, "only %d launches of %s that end alike are captured", MAX_ALIKE, name);
    if (count > MAX_ALIKE) return;
    char *path = NULL;
    if (!snapshot->failure) snapshot->failure = gh_snapshot_read_rest(snapshot);
    if (!snapshot->failure) snapshot->failure = gh_snapshot_write(snapshot, runtime->capturer->folder, &path);
    if (snapshot->failure) {
        gh_warn(runtime, "the launch of %s at %s was not captured: %s", name, gh_where_text(snapshot->label.where),
                snapshot->failure->message);
    } else {
        announce(runtime, snapshot, path);
    }
    free(path);
}

void gh_snapshot_finish(gh_snapshot *snapshot) {
    if (!snapshot) return;
    gh_runtime *runtime = snapshot->stream->device->runtime;
    gh_capturer *capturer = runtime->capturer;
    if (capturer) {
        GH_EACH (open, &capturer->open) {
            if (*open == snapshot) *open = capturer->open.items[--capturer->open.count];
        }
        const gh_report *fault = runtime->fault;
        if (fault && fault->operation == snapshot->label.serial) GH_PUSH(&snapshot->findings, gh_report_copy(fault));
        const gh_name_filter *filter = &capturer->kernels;
        bool is_named = filter->matches && filter->matches(filter->context, snapshot->kernel->name);
        if (is_named || snapshot->findings.count) save(runtime, snapshot);
    }
    gh_snapshot_free(snapshot);
}

gh_status gh_replay_exchange(gh_runtime *runtime, gh_replay_setting *setting) {
    GH_LOCKED(runtime);
    gh_replay_setting wanted = *setting;
    const gh_device_info *info = &runtime->devices[runtime->chosen].info;
    *setting = (gh_replay_setting){runtime->pinned_seed, 10 * info->major + info->minor};
    runtime->pinned_seed = wanted.seed;
    if (!wanted.arch || wanted.arch == setting->arch || !runtime->backend->calls->set_arch) return NULL;
    GH_BACKEND(runtime, set_arch, wanted.arch);
    for (int i = 0; i < runtime->backend->device_count; i++) {
        GH_RETURN_IF_FAILED(GH_BACKEND(runtime, describe, i, &runtime->devices[i].info));
    }
    return NULL;
}
