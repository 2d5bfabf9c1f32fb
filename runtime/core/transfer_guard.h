// The transfer guard: allows, logs or refuses copies between the host and devices, by JAX's rules.
#pragma once

#include "runtime/core/runtime.h"

typedef enum gh_transfer_level {
    GH_LEVEL_UNSET, // in a setting: leave this direction to the next one out
    GH_LEVEL_ALLOW,
    GH_LEVEL_LOG,
    GH_LEVEL_DISALLOW,
    GH_LEVEL_LOG_EXPLICIT,
    GH_LEVEL_DISALLOW_EXPLICIT,
} gh_transfer_level;

typedef enum gh_direction { GH_HOST_TO_DEVICE, GH_DEVICE_TO_DEVICE, GH_DEVICE_TO_HOST, GH_DIRECTIONS } gh_direction;

// Both end in NULL. The names of the levels start at GH_LEVEL_ALLOW.
extern const char *const gh_transfer_level_names[];
extern const char *const gh_direction_names[];

typedef struct gh_transfer_policy {
    gh_transfer_level levels[GH_DIRECTIONS];
} gh_transfer_policy;

typedef struct gh_transfer {
    gh_direction direction;
    bool is_explicit;
    uint64_t bytes;
    const char *where;
} gh_transfer;

typedef GH_VEC(gh_transfer) gh_transfer_list;

// GH_LEVEL_ALLOW, GH_LEVEL_LOG or GH_LEVEL_DISALLOW.
gh_transfer_level gh_transfer_action(gh_transfer_level level, bool is_explicit);
// `outer`, with the directions that `inner` sets replaced.
gh_transfer_policy gh_transfer_policy_merge(gh_transfer_policy outer, gh_transfer_policy inner);
// Changes the global value in the directions that `setting` sets.
void gh_transfer_policy_set_global(gh_runtime *runtime, gh_transfer_policy setting);
gh_transfer_policy gh_transfer_policy_global(gh_runtime *runtime);
// Replaces the calling thread's override, and returns the one before.
gh_transfer_policy gh_transfer_policy_override(gh_transfer_policy setting);
// Hands over the logged transfers, oldest first.
gh_transfer_list gh_transfer_take_log(gh_runtime *runtime);
