#include "runtime/core/rules/transfer_guard.h"

#include <inttypes.h>

#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

const char *const gh_transfer_level_names[] = {"allow", "log", "disallow", "log_explicit", "disallow_explicit", NULL};
const char *const gh_direction_names[] = {"host_to_device", "device_to_device", "device_to_host", NULL};

static _Thread_local gh_transfer_policy thread_override;

gh_transfer_level gh_transfer_action(gh_transfer_level level, bool is_explicit) {
    switch (level) {
    case GH_LEVEL_LOG:
    case GH_LEVEL_DISALLOW: return is_explicit ? GH_LEVEL_ALLOW : level;
    case GH_LEVEL_LOG_EXPLICIT: return GH_LEVEL_LOG;
    case GH_LEVEL_DISALLOW_EXPLICIT: return GH_LEVEL_DISALLOW;
    default: return GH_LEVEL_ALLOW;
    }
}

gh_transfer_policy gh_transfer_policy_merge(gh_transfer_policy outer, gh_transfer_policy inner) {
    for (int i = 0; i < GH_DIRECTIONS; i++) {
        if (inner.levels[i] != GH_LEVEL_UNSET) outer.levels[i] = inner.levels[i];
    }
    return outer;
}

void gh_transfer_policy_set_global(gh_runtime *runtime, gh_transfer_policy setting) {
    GH_LOCKED(runtime);
    runtime->transfer_policy = gh_transfer_policy_merge(runtime->transfer_policy, setting);
}

gh_transfer_policy gh_transfer_policy_global(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return gh_transfer_policy_merge((gh_transfer_policy){{GH_LEVEL_ALLOW, GH_LEVEL_ALLOW, GH_LEVEL_ALLOW}},
                                    runtime->transfer_policy);
}

gh_transfer_policy gh_transfer_policy_override(gh_transfer_policy setting) {
    gh_transfer_policy before = thread_override;
    thread_override = setting;
    return before;
}

gh_transfer_list gh_transfer_take_log(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_transfer_list log = runtime->transfer_log;
    runtime->transfer_log = (gh_transfer_list){0};
    return log;
}

static char *describe(const gh_transfer *transfer, gh_view data) {
    static const char *const directions[] = {"host-to-device", "device-to-device", "device-to-host"};
    return gh_format("%s %s transfer of %" PRIu64 " bytes from \"%s\"", transfer->is_explicit ? "explicit" : "implicit",
                     directions[transfer->direction], transfer->bytes, data.storage->identity->name);
}

static gh_report *refuse(const gh_transfer *transfer, gh_view data, gh_transfer_level level) {
    char *description = describe(transfer, data);
    gh_report *report = gh_fail(GH_TRANSFER_DISALLOWED, "an %s, while the transfer guard is \"%s\"", description,
                                gh_transfer_level_names[level - GH_LEVEL_ALLOW]);
    report->buffer = gh_copy_string(data.storage->identity->name);
    free(description);
    return report;
}

static void log_transfer(const gh_transfer *transfer, gh_view data) {
    gh_runtime *runtime = data.storage->runtime;
    char *description = describe(transfer, data);
    char *line = gh_format("transfer guard: %s at %s", description, gh_where_text(transfer->where));
    GH_PUSH(&runtime->transfer_log, *transfer);
    gh_show_message(runtime, line);
    free(line);
    free(description);
}

static gh_status check(const gh_transfer *transfer, gh_view data) {
    gh_transfer_level level =
        gh_transfer_policy_merge(data.storage->runtime->transfer_policy, thread_override).levels[transfer->direction];
    gh_transfer_level action = gh_transfer_action(level, transfer->is_explicit);
    if (action == GH_LEVEL_LOG) log_transfer(transfer, data);
    return action == GH_LEVEL_DISALLOW ? refuse(transfer, data, level) : NULL;
}

bool gh_admit_mapped_access(gh_view data, gh_access access, const gh_op_label *label) {
    gh_transfer transfer = {access == GH_READ ? GH_HOST_TO_DEVICE : GH_DEVICE_TO_HOST, false, gh_view_bytes(data),
                            label->where};
    gh_status refusal = check(&transfer, data);
    if (!refusal) return true;
    gh_report_append(refusal, "\nthe kernel %s that memory, which is the host's",
                     access == GH_READ ? "reads" : "writes");
    gh_record_finding(data.storage->runtime, gh_attribute(refusal, label));
    return false;
}

gh_status gh_check_transfer(gh_view data, const gh_device *destination, bool is_explicit) {
    const gh_device *source = data.storage->device;
    if (source == destination || gh_is_own_work()) return NULL;
    gh_transfer transfer = {GH_DEVICE_TO_DEVICE, is_explicit, gh_view_bytes(data), gh_caller()};
    if (!source) transfer.direction = GH_HOST_TO_DEVICE;
    if (!destination) transfer.direction = GH_DEVICE_TO_HOST;
    return check(&transfer, data);
}
