// The gpuharness program. Its mechanisms are in this folder, and its policy is in the Lua modules below it.
#pragma once

enum { GH_EXIT_PASSED = 0, GH_EXIT_CANNOT_RUN = 2 };

int gh_program_main(int argc, char **argv);

// Commands written in C. Each is given the arguments from its own name on, and returns the exit status.

// `--worker CHANNEL CAPTURE`: serves a supervisor, on those two descriptors.
int gh_worker_main(int argc, char **argv);
