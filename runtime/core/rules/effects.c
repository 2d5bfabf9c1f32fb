// What a rule that has fired does to an operation.
#include "runtime/core/rules/effects.h"

#include <inttypes.h>

#include "runtime/base/interrupt.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/findings.h"

gh_report *gh_injected_error(const gh_candidate *candidate, const gh_injection *injection) {
    gh_report *report = gh_fail(candidate->target == GH_TARGET_ALLOC ? GH_OUT_OF_MEMORY : GH_INJECTED,
                                "the rule at %s made this %s (\"%s\") fail", gh_where_text(injection->where),
                                gh_target_names[candidate->target], candidate->names[0]);
    if (candidate->target == GH_TARGET_LAUNCH) report->kernel = gh_copy_string(candidate->names[0]);
    report->injected = true;
    return report;
}

typedef struct delay_op {
    gh_op base;
    double seconds, until;
} delay_op;

static gh_readiness delay_readiness(gh_op *op) {
    delay_op *delay = (delay_op *)op;
    if (delay->until == 0) delay->until = gh_now() + delay->seconds;
    return gh_now() >= delay->until ? GH_READY : GH_SOON;
}

static gh_status enqueue_delay(gh_stream *stream, double milliseconds) {
    static const gh_op_class class = {.action = "delay", .on_host = true, .readiness = delay_readiness};
    delay_op *op = gh_op_create(&class, sizeof *op, stream);
    op->seconds = milliseconds / 1000;
    return gh_enqueue(&op->base);
}

static gh_status sleep_for(gh_runtime *runtime, double milliseconds) {
    double until = gh_now() + milliseconds / 1000;
    for (unsigned turns = 0; gh_now() < until; gh_pause(runtime, &turns)) {
        if (gh_interrupted()) return gh_fail(GH_INTERRUPTED, "stopped during an injected delay");
    }
    return NULL;
}

static gh_status run_trap(gh_op *op) {
    gh_status status = gh_launch_own(op->stream, &(gh_own_launch){.kernel = GH_OWN_TRAP});
    return gh_attribute(status, &op->label);
}

static gh_status enqueue_trap(gh_stream *stream) {
    static const gh_op_class class = {.action = "trap", .run = run_trap};
    // The results of earlier zone checks would be lost with the device.
    GH_RETURN_IF_FAILED(gh_collect_findings(stream->device->runtime));
    gh_op *op = gh_op_create(&class, sizeof *op, stream);
    op->label.kernel = "injected trap";
    return gh_enqueue(op);
}

typedef struct flip_op {
    gh_op base;
    uint32_t bit;
} flip_op;

static gh_status run_flip(gh_op *op) {
    gh_view byte = op->uses.items[0].view;
    uint32_t bit = ((flip_op *)op)->bit;
    if (byte.storage->host) {
        byte.storage->host[byte.offset] ^= (uint8_t)(1U << bit);
        return NULL;
    }
    uint64_t address = gh_buffer_address(byte);
    return gh_launch_own(op->stream, &(gh_own_launch){.kernel = GH_OWN_FLIP_BIT, .arguments = {&address, &bit}});
}

static gh_status create_flip(gh_stream *stream, gh_view destination, const gh_injection *injection, gh_op **out) {
    static const gh_op_class on_device = {.action = "bit flip", .run = run_flip};
    static const gh_op_class on_host = {.action = "bit flip", .on_host = true, .run = run_flip};
    const gh_rule_options *rule = injection->rule;
    uint64_t bytes = gh_view_bytes(destination);
    uint64_t offset = rule->byte_offset < 0 ? (injection->random >> 3) % bytes : (uint64_t)rule->byte_offset;
    if (offset >= bytes) {
        return gh_fail(GH_INVALID_ARGUMENT,
                       "the rule at %s flips byte %" PRIu64 " of \"%s\", but only %" PRIu64 " are written",
                       gh_where_text(injection->where), offset, destination.storage->identity->name, bytes);
    }
    if (destination.storage->device && destination.storage->device != stream->device) {
        return gh_fail(GH_UNSUPPORTED,
                       "a bit of another device's buffer cannot be flipped; copy on that device's stream");
    }
    flip_op *op = gh_op_create(destination.storage->host ? &on_host : &on_device, sizeof *op, stream);
    op->bit = rule->bit < 0 ? injection->random % 8 : (uint32_t)rule->bit;
    gh_op_use(&op->base, (gh_view){destination.storage, destination.offset + offset, 1, GH_U8, NULL}, 0, GH_EXACT);
    *out = &op->base;
    return NULL;
}

gh_status gh_enqueue_with_effect(gh_op *op, const gh_candidate *candidate, const gh_injection *injection) {
    if (!injection->rule) return gh_enqueue(op);
    gh_status status = NULL;
    gh_op *flip = NULL;
    switch (injection->rule->effect) {
    case GH_EFFECT_ERROR: status = gh_injected_error(candidate, injection); break;
    case GH_EFFECT_DELAY: status = enqueue_delay(op->stream, injection->rule->milliseconds); break;
    case GH_EFFECT_TRAP: status = enqueue_trap(op->stream); break;
    case GH_EFFECT_FLIP: status = create_flip(op->stream, candidate->destination, injection, &flip); break;
    case GH_EFFECT_DROP: break;
    }
    if (status || injection->rule->effect == GH_EFFECT_DROP) {
        gh_op_cancel(op);
        return status;
    }
    status = gh_enqueue(op);
    return flip ? gh_first_failure(status, gh_enqueue(flip)) : status;
}

gh_status gh_enqueue_under_rules(gh_op *op, const gh_candidate *candidate) {
    gh_injection injection = gh_consult_rules(gh_runtime_of(op), candidate);
    return gh_enqueue_with_effect(op, candidate, &injection);
}

gh_status gh_apply_rules(gh_stream *stream, gh_target target, const char *name, bool *out_dropped) {
    gh_candidate candidate = {.target = target, .names = {name}};
    gh_injection injection = gh_consult_rules(stream->device->runtime, &candidate);
    if (out_dropped) *out_dropped = injection.rule && injection.rule->effect == GH_EFFECT_DROP;
    if (!injection.rule) return NULL;
    switch (injection.rule->effect) {
    case GH_EFFECT_ERROR: return gh_injected_error(&candidate, &injection);
    case GH_EFFECT_DELAY: return sleep_for(stream->device->runtime, injection.rule->milliseconds);
    case GH_EFFECT_TRAP: return enqueue_trap(stream);
    default: return NULL;
    }
}
