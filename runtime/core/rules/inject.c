// Rules: which operations go wrong. effects.c has how.
#include "runtime/core/rules/inject.h"

#include <inttypes.h>

#include "runtime/base/rng.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/state/timeline.h"

const char *const gh_target_names[] = {"alloc", "copy", "fill", "launch", "callback", "load", "stream", "sync", NULL};
const char *const gh_effect_names[] = {"error", "drop", "delay", "flip", "trap", NULL};

struct gh_rule {
    size_t references;
    gh_runtime *runtime;
    gh_rule_options options;
    const char *where;
    unsigned scope_depth;
    bool is_open;
    uint64_t seen, fired, random;
};

static gh_status check_options(const gh_rule_options *options) {
    gh_target target = options->target;
    bool has_destination = target == GH_TARGET_COPY || target == GH_TARGET_FILL || target == GH_TARGET_LAUNCH;
    if (options->effect == GH_EFFECT_FLIP && !has_destination) {
        return gh_fail(GH_INVALID_ARGUMENT, "effect \"flip\" needs an op with a destination: copy, fill or launch");
    }
    if (options->effect == GH_EFFECT_DROP && !has_destination && target != GH_TARGET_CALLBACK &&
        target != GH_TARGET_SYNC) {
        return gh_fail(
            GH_INVALID_ARGUMENT,
            "op \"%s\" returns an object, so it cannot be dropped; copy, fill, launch, callback and sync can",
            gh_target_names[target]);
    }
    return NULL;
}

static void release_filter(const gh_name_filter *filter) {
    if (filter->release) filter->release(filter->context);
}

gh_status gh_rule_create(gh_runtime *runtime, const gh_rule_options *options, gh_rule **out) {
    GH_LOCKED(runtime);
    gh_status status = check_options(options);
    if (status) {
        release_filter(&options->filter);
        return status;
    }
    gh_rule *rule = *out = GH_NEW(gh_rule);
    *rule = (gh_rule){.references = 2, .runtime = runtime, .options = *options, .where = gh_caller(), .is_open = true};
    rule->scope_depth = runtime->scope_depth;
    rule->random = gh_rng_next(&runtime->rule_seed);
    GH_PUSH(&runtime->rules, rule);
    return NULL;
}

uint64_t gh_rule_fired(gh_rule *rule) {
    GH_LOCKED(rule->runtime);
    return rule->fired;
}

void gh_rule_release(gh_rule *rule) {
    if (!rule) return;
    GH_LOCKED(rule->runtime);
    GH_ASSERT(rule->references > 0);
    if (--rule->references) return;
    release_filter(&rule->options.filter);
    free(rule);
}

static bool is_idle(const gh_rule *rule) { return !rule->fired && !rule->options.optional; }

void gh_rule_close(gh_rule *rule) {
    gh_runtime *runtime = rule->runtime;
    GH_LOCKED(runtime);
    if (!rule->is_open) return;
    rule->is_open = false;
    if (is_idle(rule)) return;
    size_t kept = 0;
    GH_EACH (entry, &runtime->rules) {
        if (*entry != rule) runtime->rules.items[kept++] = *entry;
    }
    runtime->rules.count = kept;
    gh_rule_release(rule);
}

static void end_rule(gh_rule *rule) {
    if (is_idle(rule)) {
        gh_report *report = gh_fail(
            GH_NOT_FOUND, "a rule for op \"%s\" never fired (%" PRIu64 " matched); `optional = true` accepts that",
            gh_target_names[rule->options.target], rule->seen);
        report->where = rule->where;
        gh_record_finding(rule->runtime, report);
    }
    rule->is_open = false;
    gh_rule_release(rule);
}

void gh_end_rules(gh_runtime *runtime, unsigned scope_depth) {
    size_t kept = 0;
    GH_EACH (rule, &runtime->rules) {
        if ((*rule)->is_open && (*rule)->scope_depth < scope_depth) {
            runtime->rules.items[kept++] = *rule;
        } else {
            end_rule(*rule);
        }
    }
    runtime->rules.count = kept;
}

void gh_open_rule_scope(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    runtime->scope_depth++;
}

void gh_close_rule_scope(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_end_rules(runtime, runtime->scope_depth--);
}

static bool matches(const gh_rule *rule, const gh_candidate *candidate) {
    const gh_name_filter *filter = &rule->options.filter;
    if (!rule->is_open || rule->options.target != candidate->target) return false;
    if (!filter->matches) return true;
    return filter->matches(filter->context, candidate->names[0]) ||
           (candidate->names[1] && filter->matches(filter->context, candidate->names[1]));
}

static bool is_due(gh_rule *rule, const gh_candidate *candidate) {
    const gh_rule_options *options = &rule->options;
    if (rule->seen < options->nth || rule->fired >= options->times) return false;
    if (options->effect == GH_EFFECT_FLIP && !candidate->destination.count) return false;
    return gh_rng_fraction(&rule->random) < options->probability;
}

// The oldest rule that is due fires. Any other stays due, and so can fire for the next operation.
gh_injection gh_decide_injection(gh_runtime *runtime, const gh_candidate *candidate) {
    gh_injection injection = {0};
    GH_EACH (entry, &runtime->rules) {
        gh_rule *rule = *entry;
        if (!matches(rule, candidate)) continue;
        rule->seen++;
        if (injection.rule || !is_due(rule, candidate)) continue;
        rule->fired++;
        GH_ASSERT(rule->fired <= rule->options.times);
        injection = (gh_injection){&rule->options, rule->where, gh_rng_next(&rule->random)};
    }
    return injection;
}

unsigned gh_open_rule_targets(const gh_runtime *runtime) {
    unsigned targets = 0;
    GH_EACH (rule, &runtime->rules) targets |= (unsigned)(*rule)->is_open << (*rule)->options.target;
    return targets;
}

static gh_injection (*delegate)(const gh_candidate *candidate);

void gh_delegate_rules(gh_injection (*decide)(const gh_candidate *candidate)) { delegate = decide; }

gh_injection gh_consult_rules(gh_runtime *runtime, const gh_candidate *candidate) {
    if (gh_is_own_work()) return (gh_injection){0};
    gh_injection injection = delegate ? delegate(candidate) : gh_decide_injection(runtime, candidate);
    if (injection.rule) {
        gh_trace_mark(runtime, "injected", gh_effect_names[injection.rule->effect], gh_target_names[candidate->target]);
    }
    return injection;
}
