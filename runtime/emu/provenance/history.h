// What has been done to device memory, kept so that it can be done again to explain a value. This is the main header
// of its folder.
//
// Runs repeat exactly, so nothing is recorded of a store. The history lists the latest operations, numbered by *era*,
// and notes for each page the eras of its first and last change. It keeps a page's old bytes, as a *version*, only if
// running operations again could not bring them back: they came from the host, or from before a *checkpoint*. Both the
// list and the versions are bounded, and the oldest go first. What cannot be recalled is *lost*.
//
// explain.c looks for a stretch of the list that answers a question, replay.c runs it on a scratch machine, and
// nonfinite.c follows NaNs and infinities through that run.
//
// Invariants:
// - Whatever changes the data of a recorded allocation is an entry, and stamps the page first (memory/watcher.h).
// - Which versions are kept decides only whether there is an answer, never what it is.
// - A freed allocation keeps its record for as long as its free is listed.
#pragma once

#include "runtime/emu/machine/machine.h"

typedef enum emu_deed { EMU_LAUNCHED, EMU_UPLOADED, EMU_COPIED, EMU_POISONED, EMU_FREED } emu_deed;

typedef struct emu_entry {
    struct emu_entry *earlier, *later;
    uint32_t era;
    uint32_t chapter; // counts the calls of emu_history_keep, and so tells tests apart
    emu_deed deed;
    bool follows_checkpoint;
    size_t cost; // in bytes
    gh_work work;
    const char *obstacle; // why it cannot be done again, or NULL
    union {
        struct {
            uint64_t to, from, bytes; // `from` only in a copy
            bool has_data;            // a small upload
        };
        struct {
            gh_launch request; // without its arguments and observer
            bool is_checked;
            int arch;
            uint64_t earlier_launches;
        };
        emu_allocation *freed;
    };
    uint8_t data[]; // a launch's arguments, or a small upload's bytes
} emu_entry;

// What a page held at some time.
typedef struct emu_recalled {
    enum { EMU_BLANK, EMU_KNOWN, EMU_LOST } state;
    const uint8_t *bytes; // if it is known
} emu_recalled;

typedef struct emu_changes {
    bool are_recorded;
    bool is_preset;       // it is a module's variable, which starts with a value
    uint32_t first, last; // eras; 0 if there has been none
} emu_changes;

// The backend's `keep_history`.
void emu_history_keep(gh_backend *backend, int64_t bytes);
// Stops recording for good. The other functions do nothing for a machine that has no history.
void emu_history_free(emu_machine *machine);

// One of these three goes before each operation, and emu_history_end after it.
void emu_history_begin_launch(emu_machine *machine, const gh_launch *request);
void emu_history_begin_copy(emu_machine *machine, gh_endpoint to, gh_endpoint from, uint64_t bytes);
void emu_history_begin_poison(emu_machine *machine, uint64_t address, uint64_t bytes);
void emu_history_end(emu_machine *machine, const gh_report *failure);
// Something outside the running launch has had a say in its course. `reason` is a static clause.
void emu_history_distrust(emu_machine *machine, const char *reason);
// Before the image is destroyed.
void emu_history_forget_image(emu_machine *machine, const gh_image *image);

// NULL if nothing is listed.
const emu_entry *emu_history_latest(const emu_machine *machine);
// Whether an operation has begun and not ended.
bool emu_history_is_busy(const emu_machine *machine);
// Of the page that holds `offset`.
emu_changes emu_history_changes(const emu_allocation *allocation, int64_t offset);
// That page just before the operation of `era`, which must not be older than the list.
emu_recalled emu_history_recall(const emu_allocation *allocation, int64_t offset, uint32_t era);
// Whether the allocation had not been freed before that operation.
bool emu_history_was_live(const emu_allocation *allocation, uint32_t era);
// Steps through the allocations, live or lately freed, but not their slices. `*window` starts at 0. NULL after the
// last.
emu_allocation *emu_next_allocation(const emu_memory *memory, uint64_t *window);
