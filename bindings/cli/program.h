// The gpuharness program. Mechanisms are written in C and policy in Lua, side by side in the folders below this one.
//
// It is two kinds of process. The one that the user starts reads the flags (commands/) and becomes the supervisor
// (supervisor/). That starts the same executable again as one or more workers (worker/), sends them jobs over a socket,
// and hands their results to the reporters (reports/). common/ is what both need.
//
// Invariants:
// - Only a worker opens a device or runs a user's Lua, so a fault, a hang or a crash costs one test and not the run.
// - Only the supervisor writes reports and decides the exit status.
#pragma once

int gh_program_main(int argc, char **argv);
