// Fault injection: rules that make the scenario's operations go wrong.
#pragma once

#include "runtime/core/runtime.h"

typedef struct gh_rule gh_rule;

typedef enum gh_target {
    GH_TARGET_ALLOC,
    GH_TARGET_COPY,
    GH_TARGET_FILL,
    GH_TARGET_LAUNCH,
    GH_TARGET_CALLBACK,
    GH_TARGET_LOAD,
    GH_TARGET_STREAM,
    GH_TARGET_SYNC,
} gh_target;

typedef enum gh_effect { GH_EFFECT_ERROR, GH_EFFECT_DROP, GH_EFFECT_DELAY, GH_EFFECT_FLIP, GH_EFFECT_TRAP } gh_effect;

// Indexed by the enums, and ended by NULL.
extern const char *const gh_target_names[];
extern const char *const gh_effect_names[];

#define GH_ALWAYS UINT64_MAX

typedef struct gh_name_filter {
    bool (*matches)(void *context, const char *name); // NULL matches all; it must not call the runtime
    void (*release)(void *context);                   // may be NULL
    void *context;
} gh_name_filter;

typedef struct gh_rule_options {
    gh_target target;
    gh_name_filter filter;
    uint64_t nth;       // the first matching operation that may fire, from 1
    uint64_t times;     // how often it fires at most
    double probability; // that it fires when it may
    gh_effect effect;
    double milliseconds; // of a delay
    int64_t byte_offset; // of a flip, within the destination; negative for a seeded one
    int bit;             // likewise
    bool optional;       // otherwise never firing fails the test
} gh_rule_options;

// Takes the filter, even when it fails. The rule is in force until it is closed or its scope ends.
GH_MUST_USE gh_status gh_rule_create(gh_runtime *runtime, const gh_rule_options *options, gh_rule **out);
uint64_t gh_rule_fired(gh_rule *rule);
void gh_rule_close(gh_rule *rule);
void gh_rule_release(gh_rule *rule);

// Scopes nest: a file, a class, a test. Closing one ends the rules made in it; one that never fired is a finding.
void gh_open_rule_scope(gh_runtime *runtime);
void gh_close_rule_scope(gh_runtime *runtime);
