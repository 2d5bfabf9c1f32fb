// A gate holds a stream's later work on the host. It makes no call to the backend.
#include "runtime/core/operations/operations.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/wait.h"

struct gh_gate {
    size_t references;
    gh_runtime *runtime;
    bool is_open;
    gh_moment opened_after;
};

typedef struct gate_op {
    gh_op base;
    gh_gate *gate;
} gate_op;

static gh_gate *gate_of(gh_op *op) { return ((gate_op *)op)->gate; }

static gh_readiness gate_readiness(gh_op *op) { return gate_of(op)->is_open ? GH_READY : GH_STUCK; }

static gh_status pass_gate(gh_op *op) {
    gh_moment_join(&op->stream->moment, &gate_of(op)->opened_after);
    return NULL;
}

static void destroy_gate_op(gh_op *op) { gh_gate_release(gate_of(op)); }

static const gh_op_class gate_class = {
    .action = "gate",
    .is_gate = true,
    .readiness = gate_readiness,
    .run = pass_gate,
    .destroy = destroy_gate_op,
};

gh_status gh_stream_gate(gh_stream *stream, gh_gate **out) {
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    gate_op *op = gh_op_create(&gate_class, sizeof *op, stream);
    gh_gate *gate = op->gate = GH_NEW(gh_gate);
    *gate = (gh_gate){.references = 2, .runtime = runtime};
    gh_status status = gh_enqueue(&op->base);
    if (status) gh_gate_release(gate);
    *out = status ? NULL : gate;
    return status;
}

gh_status gh_gate_open(gh_gate *gate) {
    gh_runtime *runtime = gate->runtime;
    GH_LOCKED(runtime);
    if (gate->is_open) return NULL;
    if (runtime->is_at_stop) return gh_require_device(runtime);
    GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    gate->is_open = true;
    gh_publish_moment(runtime, &gate->opened_after);
    gh_pump(runtime, false);
    gh_status interruption = runtime->interruption;
    runtime->interruption = NULL;
    return interruption;
}

bool gh_gate_is_open(gh_gate *gate) {
    GH_LOCKED(gate->runtime);
    return gate->is_open;
}

void gh_gate_release(gh_gate *gate) {
    if (!gate) return;
    GH_LOCKED(gate->runtime);
    GH_ASSERT(gate->references > 0);
    if (--gate->references) return;
    gh_moment_free(&gate->opened_after);
    free(gate);
}
