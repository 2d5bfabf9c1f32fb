// Captures: launches saved as scenarios that run alone, with their code and the data that they started from.
#pragma once

#include "runtime/core/inject.h"

// Of a capture's files. A reader takes every version up to its own.
enum { GH_CAPTURE_VERSION = 1 };

// Makes the folder and those above it, and fails unless it can be written.
GH_MUST_USE gh_status gh_capture_check_folder(const char *folder);
// From now on, saves in a new folder below `folder` each launch that has a finding or a fault, or whose kernel matches.
// Each is announced through the `warning` hook. Takes the filter, even when it fails; all zeros matches no kernel.
GH_MUST_USE gh_status gh_capture_start(gh_runtime *runtime, const char *folder, gh_name_filter kernels);
// Launches that are still in flight are not saved. Does nothing unless a capture was started.
void gh_capture_stop(gh_runtime *runtime);

// What a launch depends on beside its code and data. 0 leaves either as it would be.
typedef struct gh_replay_setting {
    uint64_t seed; // of every launch
    int arch;      // 80 for sm_80; hardware keeps its own
} gh_replay_setting;

// Exchanges the setting with the one in force.
GH_MUST_USE gh_status gh_replay_exchange(gh_runtime *runtime, gh_replay_setting *setting);
