// Doubts: things that are often a bug and sometimes meant. A doubt is a warning, but in strict mode it fails the test.
#pragma once

#include "runtime/core/runtime.h"

// Work that is queued between these is strict, whenever it runs. They nest.
void gh_strict_begin(gh_runtime *runtime);
void gh_strict_end(gh_runtime *runtime);
bool gh_is_strict(gh_runtime *runtime);

// Takes a doubt about the current call. In strict mode it comes back as that call's failure. NULL passes through.
GH_MUST_USE gh_status gh_doubt(gh_runtime *runtime, gh_report *doubt);
// Takes the doubt, and shows it unless this test has had one of that kind at that line.
void gh_warn_of_doubt(gh_runtime *runtime, gh_report *doubt);
// Takes a doubt about queued work, which has no call to fail. If that work is strict, it is a finding.
void gh_doubt_work(gh_runtime *runtime, gh_report *doubt, bool is_strict);
