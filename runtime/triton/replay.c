#include "runtime/triton/replay.h"

#include <inttypes.h>

#include "runtime/core/doubts.h"
#include "runtime/core/transfer.h"
#include "runtime/triton/descriptor.h"
#include "runtime/triton/load.h"

// A config that has passed every check.
typedef struct candidate {
    const gh_triton_config *config;
    char *label; // NULL in a plain call
    gh_kernel *kernel;
    gh_launch_shape shape;
    GH_VEC(gh_argument) arguments;
    gh_struct *maps; // one for each parameter; empty but for descriptors
} candidate;

typedef GH_VEC(candidate) candidate_list;
typedef GH_VEC(gh_view) view_list;

static void free_candidate(candidate *chosen) {
    if (chosen->kernel) gh_module_release(gh_kernel_module(chosen->kernel));
    GH_VEC_FREE(&chosen->arguments);
    for (size_t i = 0; chosen->maps && i < chosen->config->parameters.count; i++) gh_struct_free(&chosen->maps[i]);
    free(chosen->maps);
    free(chosen->label);
}

static candidate candidate_for(const gh_triton_call *call, size_t index) {
    const gh_triton_config *config = &call->configs.items[index];
    gh_text label = {0};
    if (config->description.length)
        gh_text_add_bytes(&label, config->description.data, config->description.length);
    else if (call->is_autotuned)
        gh_text_printf(&label, "candidate %zu", index + 1);
    // The block is stated, so that one which the PTX does not allow is refused, as it is under jaxlib.
    gh_launch_shape shape = {.grid = {config->grid[0], config->grid[1], config->grid[2]},
                             .has_block = true,
                             .block = {(int64_t)config->kernel.num_warps * GH_WARP_THREADS, 1, 1},
                             .config = label.data};
    return (candidate){config, label.data, .shape = shape};
}

static gh_status blame(gh_status failure, const candidate *chosen) {
    if (failure && chosen->label && !failure->config) failure->config = gh_copy_string(chosen->label);
    return failure;
}

// Anything else is copied to a temporary, which is aligned and which the kernel may not write.
static bool is_on_device(const gh_triton_replay *replay, gh_view view) {
    return gh_view_device(view) == gh_stream_device(replay->stream);
}

static gh_status check_array(const gh_triton_replay *replay, const gh_triton_parameter *parameter, gh_view buffer) {
    GH_RETURN_IF_FAILED(gh_view_require_live(buffer));
    const char *name = gh_view_identity(buffer)->name;
    if (!is_on_device(replay, buffer)) {
        return parameter->bytes_to_zero
                   ? gh_fail(GH_INVALID_ARGUMENT, "it is to be zeroed, but \"%s\" is not on this device", name)
                   : NULL;
    }
    if (parameter->ptr_divisibility && gh_buffer_address(buffer) % parameter->ptr_divisibility) {
        return gh_fail(GH_INVALID_ARGUMENT,
                       "its address must be a multiple of %" PRIu64 ", and byte %" PRIu64 " of \"%s\" is not",
                       parameter->ptr_divisibility, buffer.offset, name);
    }
    if (parameter->bytes_to_zero <= gh_view_bytes(buffer)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "the call zeroes %" PRIu64 " bytes, but \"%s\" has only %" PRIu64,
                   parameter->bytes_to_zero, name, gh_view_bytes(buffer));
}

static gh_status check_kinds(const gh_triton_config *config) {
    for (size_t i = 0; i < config->parameters.count; i++) {
        if (config->parameters.items[i].kind != GH_TRITON_UNKNOWN) continue;
        return gh_fail(GH_UNSUPPORTED,
                       "parameter %zu of the Triton call is of an unknown kind, which cannot be replayed", i + 1);
    }
    return NULL;
}

static gh_status make_arguments(const gh_triton_replay *replay, candidate *chosen) {
    size_t wanted = gh_triton_count_buffers(chosen->config), used = 0;
    if (wanted != replay->buffer_count) {
        return gh_fail(GH_INVALID_ARGUMENT, "the Triton call takes %zu buffers (operands, then results), not %zu",
                       wanted, replay->buffer_count);
    }
    chosen->maps = gh_alloc(chosen->config->parameters.count, sizeof *chosen->maps);
    GH_EACH (parameter, &chosen->config->parameters) {
        size_t index = chosen->arguments.count;
        gh_status status = NULL;
        gh_argument argument = {GH_ARGUMENT_SCALAR, .scalar.type = gh_triton_scalar_type(parameter->kind)};
        memcpy(argument.scalar.bytes, parameter->value, sizeof parameter->value);
        if (parameter->kind == GH_TRITON_ARRAY) {
            argument = (gh_argument){GH_ARGUMENT_VIEW, .view = replay->buffers[used++]};
            status = check_array(replay, parameter, argument.view);
        } else if (parameter->kind == GH_TRITON_DESCRIPTOR) {
            argument = (gh_argument){GH_ARGUMENT_STRUCT, .structure = &chosen->maps[index]};
            status = gh_triton_tensor_map(gh_stream_device(replay->stream), &parameter->descriptor,
                                          replay->buffers[used++], &chosen->maps[index]);
        }
        GH_RETURN_IF_FAILED(gh_report_prefix(status, "buffer %zu (parameter %zu): ", used, index + 1));
        GH_PUSH(&chosen->arguments, argument);
    }
    return NULL;
}

static gh_status load(const gh_triton_replay *replay, candidate *chosen) {
    const gh_triton_config *config = chosen->config;
    GH_RETURN_IF_FAILED(check_kinds(config));
    GH_RETURN_IF_FAILED(make_arguments(replay, chosen));
    gh_kernel *kernel;
    GH_RETURN_IF_FAILED(
        gh_triton_load(gh_stream_device(replay->stream), &config->kernel, config->parameters.count, &kernel));
    chosen->kernel = kernel;
    return NULL;
}

static gh_status validate(const gh_triton_replay *replay, const candidate *chosen) {
    return gh_launch_validate(replay->stream, chosen->kernel, &chosen->shape, chosen->arguments.items,
                              chosen->arguments.count);
}

static gh_status zero(gh_stream *stream, gh_view buffer, uint64_t bytes) {
    gh_view start;
    GH_RETURN_IF_FAILED(gh_view_slice(buffer, 0, (int64_t)bytes, GH_U8, &start));
    gh_status status = gh_stream_fill(stream, start, &(uint8_t){0});
    gh_view_release(&start);
    return status;
}

static gh_status launch(const gh_triton_replay *replay, const candidate *chosen) {
    for (size_t i = 0; i < chosen->arguments.count; i++) {
        uint64_t bytes = chosen->config->parameters.items[i].bytes_to_zero;
        if (bytes) GH_RETURN_IF_FAILED(zero(replay->stream, chosen->arguments.items[i].view, bytes));
    }
    return gh_stream_launch(replay->stream, chosen->kernel, &chosen->shape, chosen->arguments.items,
                            chosen->arguments.count);
}

gh_status gh_triton_replay_config(const gh_triton_replay *replay, const gh_triton_call *call, size_t index) {
    candidate chosen = candidate_for(call, index);
    gh_status status = load(replay, &chosen);
    if (!status) status = validate(replay, &chosen);
    if (!status) status = launch(replay, &chosen);
    status = blame(status, &chosen);
    free_candidate(&chosen);
    return status;
}

#define SKIPPED "skipped the candidate \"%s\": it needs "

// A new string with a warning, if the device is too small; else NULL.
static char *misfit(const gh_device *device, const candidate *chosen) {
    const gh_device_info *info = gh_device_describe(device);
    const gh_triton_kernel *kernel = &chosen->config->kernel;
    uint64_t shared = (uint64_t)kernel->shared_bytes + gh_kernel_static_shared_bytes(chosen->kernel);
    uint64_t threads = (uint64_t)kernel->num_warps * GH_WARP_THREADS;
    if (shared > info->max_shared_bytes) {
        return gh_format(SKIPPED "%" PRIu64 " bytes of shared memory, and the device has %u", chosen->label, shared,
                         info->max_shared_bytes);
    }
    if (threads <= info->max_threads) return NULL;
    return gh_format(SKIPPED "%" PRIu64 " threads in a block, and the device allows %u", chosen->label, threads,
                     info->max_threads);
}

static gh_status add_candidate(const gh_triton_replay *replay, const gh_triton_call *call, size_t index,
                               candidate_list *out) {
    gh_device *device = gh_stream_device(replay->stream);
    candidate chosen = candidate_for(call, index);
    gh_status status = load(replay, &chosen);
    char *reason = status ? NULL : misfit(device, &chosen);
    if (reason) gh_device_warn(device, reason);
    if (!status && !reason) status = validate(replay, &chosen);
    status = blame(status, &chosen);
    if (status || reason)
        free_candidate(&chosen);
    else
        GH_PUSH(out, chosen);
    free(reason);
    return status;
}

static void free_views(view_list *views) {
    GH_EACH (view, views) gh_view_release(view);
    GH_VEC_FREE(views);
}

// Waits, and adds each buffer's contents. What is not on the device cannot change, and gets an empty view.
static gh_status take_snapshots(const gh_triton_replay *replay, view_list *out) {
    GH_RETURN_IF_FAILED(gh_stream_sync(replay->stream));
    for (size_t i = 0; i < replay->buffer_count; i++) {
        gh_view snapshot = {0};
        if (is_on_device(replay, replay->buffers[i]))
            GH_RETURN_IF_FAILED(gh_view_snapshot(replay->buffers[i], &snapshot));
        GH_PUSH(out, snapshot);
    }
    return NULL;
}

static bool are_identical_and_defined(gh_view a, gh_view b) {
    bool a_is_defined, b_is_defined;
    const void *a_bytes = gh_array_peek(a, &a_is_defined), *b_bytes = gh_array_peek(b, &b_is_defined);
    return a_is_defined && b_is_defined && memcmp(a_bytes, b_bytes, gh_view_bytes(a)) == 0;
}

// An input is left alone, since writing it would race with other streams that only read it.
static gh_status restore(const gh_triton_replay *replay, const view_list *original, const view_list *present) {
    bool was_own_work = gh_set_own_work(true);
    gh_status status = NULL;
    for (size_t i = 0; i < original->count && !status; i++) {
        if (!original->items[i].count || are_identical_and_defined(original->items[i], present->items[i])) continue;
        status = gh_stream_copy(replay->stream, replay->buffers[i], original->items[i]);
    }
    gh_set_own_work(was_own_work);
    return status;
}

// Bytes that neither candidate wrote still hold the fill pattern, a NaN in every float type. So NaNs must compare
// equal.
static gh_status compare(const gh_triton_replay *replay, const view_list *actual, const view_list *expected) {
    gh_compare_options options = replay->tolerance;
    gh_report *doubt;
    options.equal_nan = true;
    options.doubt = &doubt;
    for (size_t i = 0; i < actual->count; i++) {
        if (!actual->items[i].count) continue;
        options.name = gh_view_identity(replay->buffers[i])->name;
        GH_RETURN_IF_FAILED(
            gh_compare_close(gh_elements_of(actual->items[i]), gh_elements_of(expected->items[i]), &options));
        GH_RETURN_IF_FAILED(gh_doubt(gh_view_runtime(actual->items[i]), doubt));
    }
    return NULL;
}

static gh_status run(const gh_triton_replay *replay, const candidate *chosen, view_list *out_results) {
    free_views(out_results);
    gh_status status = launch(replay, chosen);
    return blame(status ? status : take_snapshots(replay, out_results), chosen);
}

// A mismatch does not stop the others, which may have findings of their own.
static gh_status run_all(const gh_triton_replay *replay, const candidate_list *candidates) {
    view_list original = {0}, first = {0}, latest = {0};
    gh_status mismatch = NULL, status = take_snapshots(replay, &original);
    if (!status) status = run(replay, candidates->items, &first);
    for (size_t i = 1; i < candidates->count && !status; i++) {
        const candidate *chosen = &candidates->items[i];
        status = restore(replay, &original, i == 1 ? &first : &latest);
        if (!status) status = run(replay, chosen, &latest);
        if (status || mismatch) continue;
        mismatch = blame(compare(replay, &latest, &first), chosen);
        gh_report_prefix(mismatch, "the candidates \"%s\" and \"%s\" disagree: ", chosen->label,
                         candidates->items[0].label);
    }
    free_views(&original);
    free_views(&first);
    free_views(&latest);
    return gh_first_failure(status, mismatch);
}

gh_status gh_triton_replay_call(const gh_triton_replay *replay, const gh_triton_call *call) {
    gh_elements nothing = {GH_F32, "", 0};
    GH_RETURN_IF_FAILED(gh_compare_close(nothing, nothing, &replay->tolerance)); // refuses a bad tolerance
    if (!call->is_autotuned) return gh_triton_replay_config(replay, call, 0);
    candidate_list candidates = {0};
    gh_status status = NULL;
    for (size_t i = 0; i < call->configs.count && !status; i++) status = add_candidate(replay, call, i, &candidates);
    if (!status)
        status = candidates.count ? run_all(replay, &candidates)
                                  : gh_fail(GH_INVALID_LAUNCH, "no candidate of the autotuned call fits the device");
    GH_EACH (chosen, &candidates) free_candidate(chosen);
    GH_VEC_FREE(&candidates);
    return status;
}
