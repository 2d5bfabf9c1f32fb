// A launch from start to end: setting it up, spreading it over host threads, and reporting what it found.
#pragma once

#include "runtime/emu/run/run.h"

GH_MUST_USE gh_status emu_launch_run(emu_machine *machine, const gh_queue *queue, const gh_launch *request);
