// A launch: check everything, gather what the kernel can reach, make the temporaries, and queue it.
#include "runtime/core/launch/launch.h"

#include "runtime/base/rng.h"
#include "runtime/core/doubts.h"
#include "runtime/core/launch/arguments.h"
#include "runtime/core/launch/checked.h"
#include "runtime/core/launch/kernel.h"
#include "runtime/core/launch/launch_shape.h"
#include "runtime/core/launch/lay_out.h"
#include "runtime/core/launch/observer.h"
#include "runtime/core/launch/provenance.h"
#include "runtime/core/launch/reach.h"
#include "runtime/core/launch/snapshot.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/operations/copy.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/rules/transfer_guard.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/pointees.h"

typedef struct launch_op {
    gh_op base;
    gh_kernel *kernel;
    gh_launch launch;
    gh_reach reach;
    gh_snapshot *snapshot;
    gh_checked_launch checked;
    uint8_t arguments[];
} launch_op;

static gh_status exchange_mirrors(gh_op *op, bool is_before) {
    int device = op->stream->device->ordinal;
    GH_EACH (used, &((launch_op *)op)->kernel->variables) {
        const gh_variable *variable = &used->variable;
        if (!variable->mirror || (!is_before && used->use.direct == PTX_READS)) continue;
        gh_endpoint home = {.device = device, .address = variable->home->memory.address};
        gh_endpoint mirror = {.device = device, .address = variable->address};
        uint64_t bytes = GH_MIN(variable->mirror->bytes, variable->home->identity->bytes);
        if (!bytes) continue;
        GH_RETURN_IF_FAILED(GH_BACKEND(gh_runtime_of(op), copy, op->stream->queue, is_before ? mirror : home,
                                       is_before ? home : mirror, bytes));
    }
    return NULL;
}

static void note_overlap(const gh_op *op, gh_launch *launch) {
    gh_stream *stream = op->stream;
    bool is_next = stream->latest_launch_tick + 1 == stream->moment.tick;
    bool is_known_over = gh_moment_tick_of(&op->queued_after, stream->moment.slot) >= stream->latest_launch_tick;
    if (launch->programmatic && is_next && !is_known_over) {
        launch->overlapped_kernel = stream->latest_launch.kernel;
        launch->overlapped_where = stream->latest_launch.where;
    }
    stream->latest_launch = op->label;
    stream->latest_launch_tick = stream->moment.tick;
}

static gh_status run_launch(gh_op *op) {
    GH_ASSERT(((launch_op *)op)->kernel->module->device == op->stream->device);
    launch_op *self = (launch_op *)op;
    gh_runtime *runtime = gh_runtime_of(op);
    gh_observed_launch observed = {op, self->kernel->module->program, gh_has_footprint(runtime)};
    gh_launch_observer observer = gh_observer_for(&observed);
    gh_launch launch = self->launch;
    launch.observer = &observer;
    launch.may_await_host = op->is_deferred;
    note_overlap(op, &launch);
    runtime->kernels_run++;
    gh_provenance_note_launch(runtime, self->kernel->module);
    GH_RETURN_IF_FAILED(exchange_mirrors(op, true));
    self->snapshot = gh_snapshot_take(op, self->kernel, &launch);
    GH_RETURN_IF_FAILED(gh_checked_begin(&self->checked, op, self->kernel, launch.seed, self->arguments));
    // It must not overlap the kernel that clears its tallies.
    if (self->checked.page) launch.programmatic = false;
    gh_status status = gh_annotate_failure(&observed, GH_BACKEND(runtime, launch, op->stream->queue, &launch));
    gh_snapshot_launched(&self->snapshot, status);
    if (status) return status;
    op->stream->launched = op;
    GH_RETURN_IF_FAILED(exchange_mirrors(op, false));
    GH_RETURN_IF_FAILED(gh_checked_end(&self->checked, op));
    return gh_kernel_is_fully_checked(self->kernel) ? NULL : gh_zones_check_uses(op);
}

static void destroy_launch(gh_op *op) {
    launch_op *self = (launch_op *)op;
    gh_checked_finish(&self->checked, op, self->kernel, &self->launch);
    gh_snapshot_finish(self->snapshot);
    gh_module_release(self->kernel->module);
}

static uint8_t *slot_of(launch_op *op, size_t index) {
    return op->arguments + op->kernel->parameters[index].slot.offset;
}

static bool needs_temporary(const launch_op *op, const gh_argument *argument) {
    return argument->kind == GH_ARGUMENT_VIEW && argument->view.storage->device != op->base.stream->device;
}

static gh_status check_temporary(const launch_op *op, size_t index, gh_view view) {
    const char *what = view.storage->device ? "another device's buffer" : "a host array";
    uint8_t use = gh_kernel_pointer_use(op->kernel, index, 0).direct;
    if (!(use & ~PTX_READS)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "the kernel %s to it, and %s would only be copied to a temporary; put it first",
                   use & PTX_ESCAPES ? "may write" : "writes", what);
}

static gh_status check_argument(launch_op *op, size_t index, const gh_argument *argument, gh_report **doubt) {
    GH_RETURN_IF_FAILED(gh_pack_argument(op->kernel, index, argument, slot_of(op, index), doubt));
    if (needs_temporary(op, argument)) GH_RETURN_IF_FAILED(check_temporary(op, index, argument->view));
    if (argument->kind == GH_ARGUMENT_VIEW && !argument->view.storage->is_freed_in_order) {
        return gh_view_require_live(argument->view);
    }
    if (argument->kind != GH_ARGUMENT_STRUCT) return NULL;
    GH_EACH (member, &argument->structure->buffers) {
        GH_RETURN_IF_FAILED(gh_require_local_buffer(op->base.stream, member->buffer, "a member"));
        if (!member->buffer.storage->is_freed_in_order) GH_RETURN_IF_FAILED(gh_view_require_live(member->buffer));
    }
    return NULL;
}

// Says which argument a failure and a doubt are about, and takes both. In strict mode the doubt is a failure too.
static gh_status report_argument(const gh_kernel *kernel, size_t index, gh_status status, gh_report *doubt) {
    if (status) return gh_about_argument(gh_first_failure(status, doubt), kernel, index);
    return gh_doubt(kernel->module->device->runtime, gh_about_argument(doubt, kernel, index));
}

static gh_status check_launch(launch_op *op, const gh_launch_shape *shape, const gh_argument *arguments, size_t count) {
    const gh_kernel *kernel = op->kernel;
    const gh_stream *stream = op->base.stream;
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    if (kernel->module->device != stream->device) {
        return gh_fail(GH_INVALID_ARGUMENT, "%s was loaded on device %d, but stream \"%s\" is on device %d",
                       kernel->name, kernel->module->device->ordinal, stream->name, stream->device->ordinal);
    }
    if (kernel->info.refusal) {
        return gh_annotate(&(gh_observed_launch){&op->base, kernel->module->program, false},
                           gh_report_copy(kernel->info.refusal));
    }
    GH_RETURN_IF_FAILED(gh_resolve_shape(kernel, shape, &op->launch));
    GH_RETURN_IF_FAILED(gh_check_argument_count(kernel, count));
    for (size_t i = 0; i < count; i++) {
        gh_report *doubt = NULL;
        gh_status status = check_argument(op, i, &arguments[i], &doubt);
        GH_RETURN_IF_FAILED(report_argument(kernel, i, status, doubt));
    }
    return NULL;
}

static launch_op *create_launch(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape) {
    static const gh_op_class class = {.action = "launch", .run = run_launch, .destroy = destroy_launch};
    launch_op *op = gh_op_create(&class, sizeof *op + kernel->argument_bytes, stream);
    op->base.label.kernel = kernel->name;
    op->base.label.config = gh_intern(shape->config);
    op->kernel = kernel;
    op->reach.op = &op->base;
    op->reach.kernel = kernel;
    op->reach.checks_slices = gh_kernel_is_checked(kernel);
    op->launch = (gh_launch){
        .function = kernel->info.function, .arguments = op->arguments, .is_strict = op->base.label.is_strict};
    gh_module_retain(kernel->module);
    return op;
}

static gh_status validate(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                          const gh_argument *arguments, size_t count) {
    GH_LOCKED(stream->device->runtime);
    launch_op *op = create_launch(stream, kernel, shape);
    gh_status status = check_launch(op, shape, arguments, count);
    gh_op_cancel(&op->base);
    return status;
}

// For a view whose address is at `offset` of argument `index`.
static void add_view(launch_op *op, size_t index, uint32_t offset, gh_view view, ptx_use use) {
    gh_reach_buffer(&op->reach, view, use);
    gh_passed_view passed = {op->kernel->parameters[index].slot.offset + offset, view, use.direct & PTX_ESCAPES};
    if (op->reach.checks_slices && use.direct) GH_PUSH(&op->checked.views, passed);
}

// Passes a temporary buffer as argument `index`. The launch holds its only reference.
static gh_status add_own_buffer(launch_op *op, size_t index, gh_view like, const char *name, const gh_view *contents) {
    gh_stream *stream = op->base.stream;
    gh_view buffer;
    bool own_work = gh_set_own_work(true);
    gh_status status =
        gh_buffer_alloc(stream->device->default_allocator, like.type, (int64_t)like.count, name, &buffer);
    gh_set_own_work(own_work);
    if (status) return status;
    if (contents) {
        status = gh_enqueue_copy(stream, buffer, *contents);
        gh_pointees_replace(buffer, contents);
    }
    uint64_t address = gh_buffer_address(buffer);
    memcpy(slot_of(op, index), &address, sizeof address);
    gh_reach_buffer(&op->reach, buffer, gh_kernel_pointer_use(op->kernel, index, 0));
    gh_view_release(&buffer);
    return status;
}

static bool is_in_pointer(const gh_argument *argument, uint32_t offset) {
    if (argument->kind != GH_ARGUMENT_STRUCT) return false;
    GH_EACH (member, &argument->structure->buffers) {
        if (offset - member->offset < sizeof(uint64_t)) return true;
    }
    return false;
}

// The analysis follows only aligned words, so the kernel may do anything with a pointer in a packed struct.
static const ptx_use anything = {.direct = PTX_ACCESSES | PTX_ESCAPES, .indirect = PTX_ACCESSES | PTX_ESCAPES};

static void add_members(launch_op *op, size_t index, const gh_struct *structure) {
    GH_EACH (member, &structure->buffers) {
        bool is_aligned = member->offset % sizeof(uint64_t) == 0;
        add_view(op, index, member->offset, member->buffer,
                 is_aligned ? gh_kernel_pointer_use(op->kernel, index, member->offset) : anything);
    }
}

// A scalar or a string of bytes may hold a buffer's address as a plain number.
static void add_words(launch_op *op, size_t index, const gh_argument *argument) {
    uint32_t size = op->kernel->parameters[index].slot.size;
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        ptx_use use = gh_kernel_pointer_use(op->kernel, index, offset);
        uint64_t address;
        memcpy(&address, slot_of(op, index) + offset, sizeof address);
        if (address && use.direct && !is_in_pointer(argument, offset)) gh_reach_address(&op->reach, address, use);
    }
}

// Nothing says where a packed struct of a program's has its pointers.
static void add_unaligned_words(launch_op *op, size_t index) {
    const ptx_function *function = op->kernel->declared->function;
    if (function && function->parameters[index]->align >= sizeof(uint64_t)) return;
    for (uint32_t offset = 1; offset + sizeof(uint64_t) <= op->kernel->parameters[index].slot.size; offset++) {
        uint64_t address;
        memcpy(&address, slot_of(op, index) + offset, sizeof address);
        if (address && offset % sizeof address) gh_reach_address(&op->reach, address, anything);
    }
}

// A program allocates bytes. Reports count in the elements of the first parameter that points to their start.
static void adopt_element_type(launch_op *op, size_t index) {
    const gh_parameter *parameter = &op->kernel->parameters[index];
    if (parameter->form != GH_FORM_POINTER || parameter->element == GH_U8) return;
    uint64_t address;
    memcpy(&address, slot_of(op, index), sizeof address);
    gh_view view = gh_address_lookup(gh_runtime_of(&op->base), address);
    if (!view.storage || !view.storage->owned || view.offset) return;
    gh_identity *identity = view.storage->identity;
    if (identity->type == GH_U8 && identity->bytes % gh_type_size(parameter->element) == 0)
        identity->type = parameter->element;
}

static gh_status add_argument(launch_op *op, size_t index, const gh_argument *argument) {
    if (argument->kind == GH_ARGUMENT_RAW) {
        adopt_element_type(op, index);
        add_unaligned_words(op, index);
    }
    if (argument->kind == GH_ARGUMENT_NUMBER) return NULL;
    if (argument->kind == GH_ARGUMENT_STRUCT) add_members(op, index, argument->structure);
    if (argument->kind != GH_ARGUMENT_VIEW) {
        add_words(op, index, argument);
        return NULL;
    }
    gh_view view = argument->view;
    gh_warn_about_element_type(op->kernel, index, view);
    if (needs_temporary(op, argument) && !view.storage->is_freed) {
        return add_own_buffer(op, index, view, view.storage->identity->name, &view);
    }
    add_view(op, index, 0, view, gh_kernel_pointer_use(op->kernel, index, 0));
    return NULL;
}

static gh_status add_scratch(launch_op *op, size_t index) {
    const uint32_t *grid = op->launch.grid;
    uint64_t bytes = op->kernel->preset.scratch_bytes;
    if (!bytes || !op->kernel->preset.hidden_pointers) return NULL;
    if (__builtin_mul_overflow(bytes, (uint64_t)grid[0] * grid[1] * grid[2], &bytes) || bytes > INT64_MAX) {
        return gh_fail(GH_OUT_OF_MEMORY, "the scratch memory for this grid does not fit 63 bits");
    }
    return add_own_buffer(op, index, (gh_view){.count = bytes, .type = GH_U8}, "scratch", NULL);
}

static uint64_t hash_scalars(launch_op *op, const gh_argument *arguments, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].kind == GH_ARGUMENT_RAW && op->kernel->parameters[i].form == GH_FORM_POINTER) continue;
        for (uint32_t at = 0; at < op->kernel->parameters[i].slot.size; at++) {
            bool is_pointer = arguments[i].kind == GH_ARGUMENT_VIEW || is_in_pointer(&arguments[i], at);
            if (!is_pointer) hash = gh_scramble(hash + GH_RNG_STEP) ^ slot_of(op, i)[at];
        }
    }
    return hash;
}

static gh_status gather(launch_op *op, const gh_argument *arguments, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!needs_temporary(op, &arguments[i])) continue;
        gh_status refusal = gh_check_transfer(arguments[i].view, op->base.stream->device, false);
        GH_RETURN_IF_FAILED(gh_about_argument(refusal, op->kernel, i));
    }
    op->base.scalars = hash_scalars(op, arguments, count);
    for (size_t i = 0; i < count; i++) GH_RETURN_IF_FAILED(add_argument(op, i, &arguments[i]));
    GH_EACH (used, &op->kernel->variables) gh_reach_buffer(&op->reach, gh_whole_view(used->variable.home), used->use);
    return add_scratch(op, count);
}

static gh_status queue_launch(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                              const gh_argument *arguments, size_t count) {
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    launch_op *op = create_launch(stream, kernel, shape);
    gh_status status = check_launch(op, shape, arguments, count);
    if (!status) status = gather(op, arguments, count);
    if (status || op->reach.is_left_out) {
        if (!status) op->snapshot = gh_snapshot_take(&op->base, kernel, &op->launch);
        gh_op_cancel(&op->base);
        return status;
    }
    op->launch.seed = runtime->pinned_seed ? runtime->pinned_seed : gh_rng_next(&runtime->schedule_seed);
    return gh_enqueue_under_rules(&op->base, &(gh_candidate){GH_TARGET_LAUNCH, {kernel->name}, op->reach.first_output});
}

typedef gh_status launch_step(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                              const gh_argument *arguments, size_t count);

// Fields for a parameter that is no struct stay as they are, for check_launch to refuse.
static bool needs_layout(const gh_kernel *kernel, const gh_argument *arguments, size_t index) {
    return arguments[index].kind == GH_ARGUMENT_FIELDS && kernel->parameters[index].form == GH_FORM_BYTES;
}

// Lays out each argument that has members by name as a struct, and then calls `step`. Finding a layout may compile, so
// this runs before the lock is taken.
static gh_status with_structs(launch_step *step, gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                              const gh_argument *arguments, size_t count) {
    size_t wanted, first = 0;
    gh_kernel_parameters(kernel, &wanted);
    while (count == wanted && first < count && !needs_layout(kernel, arguments, first)) first++;
    if (count != wanted || first == count) return step(stream, kernel, shape, arguments, count);
    gh_argument *laid_out = gh_copy_bytes(arguments, count * sizeof *arguments);
    gh_struct *structs = gh_alloc(count, sizeof *structs);
    gh_status status = NULL;
    for (size_t i = first; i < count && !status; i++) {
        if (!needs_layout(kernel, arguments, i)) continue;
        gh_report *doubt = NULL;
        status = gh_lay_out(kernel, i, &arguments[i], &structs[i], &doubt);
        status = report_argument(kernel, i, status, doubt);
        laid_out[i] = (gh_argument){GH_ARGUMENT_STRUCT, .structure = &structs[i]};
    }
    if (!status) status = step(stream, kernel, shape, laid_out, count);
    for (size_t i = first; i < count; i++) gh_struct_free(&structs[i]);
    free(structs);
    free(laid_out);
    return status;
}

gh_status gh_launch_validate(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                             const gh_argument *arguments, size_t count) {
    return with_structs(validate, stream, kernel, shape, arguments, count);
}

gh_status gh_stream_launch(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                           const gh_argument *arguments, size_t count) {
    return with_structs(queue_launch, stream, kernel, shape, arguments, count);
}
