// What a program's processes and the harness say to each other. The files named here are in program/.
//
// The harness (run.c) listens on a Unix socket, whose abstract name is in the environment. So any descendant can
// connect, whatever became of its descriptors. Each process that calls CUDA (guest.c) opens a runtime of its own, with
// settings that it is sent. It sends findings as they arise, and the harness (listener.c) merges them into its own
// runtime, where allowances and expectations judge them as they do any other. Rules stay in the harness, and a process
// asks about each operation that one could match. So counts run on across processes, in the order of the questions.
//
// A message is a record (compile/record.h) after its length, and starts with its type.
//
// Invariants:
// - A process has sent a finding before the call that caused it returns. So no way of ending loses one.
// - The harness trusts nothing that it reads: the program shares its memory with the sender.
// - No process that the program started outlives gh_run_program, or the harness (keeper.c).
#pragma once

#include <signal.h>

#define GH_SESSION_VARIABLE "GPUHARNESS_SESSION"
// The folder of the libraries, for the loader's module.
#define GH_LIBRARIES_VARIABLE "GPUHARNESS_SESSION_LIBRARIES"
// "emu" or "cuda", for the loader's module.
#define GH_BACKEND_VARIABLE "GPUHARNESS_SESSION_BACKEND"
// Asks a process to stop its kernel and say where that was.
#define GH_STOP_SIGNAL (SIGRTMAX - 3)

enum {
    GH_PROTOCOL_VERSION = 1,
    GH_MAX_MESSAGE_BYTES = 16 << 20,
};

// The first two keep their numbers and forms in every version.
typedef enum gh_message_type {
    GH_MESSAGE_HELLO,       // the version; answered with the settings
    GH_MESSAGE_REFUSAL,     // why the process cannot be checked
    GH_MESSAGE_REPORT,      // a finding or a fault
    GH_MESSAGE_LEAK,        // a report
    GH_MESSAGE_CANDIDATE,   // an operation; answered with what a rule does to it
    GH_MESSAGE_KERNEL,      // a name; answered with whether to capture its clean launches
    GH_MESSAGE_WARNING,     // its text
    GH_MESSAGE_TRANSFER,    // one that the transfer guard has logged
    GH_MESSAGE_TRACE,       // an event of the timeline
    GH_MESSAGE_COMPILING,   // whether a compiler starts or ends
    GH_MESSAGE_UNASSEMBLED, // a name and a reason
    GH_MESSAGE_NO_LINES,    // a caller had no debug information
    GH_MESSAGE_UNCHECKED,   // whether a GPU has launches whose zones are yet to be checked
    GH_MESSAGE_STOP,        // a kernel has stopped for the debugger; see stops.h
    GH_MESSAGE_END,         // the last checks are done; bit 0: a race was only a warning; bit 1: it queued work
} gh_message_type;
