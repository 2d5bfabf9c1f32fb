// One finding for each kind, line and buffer, however many threads hit it.
#pragma once

#include "runtime/emu/checks/checks.h"

typedef struct emu_finding {
    gh_kind kind;
    bool is_doubt;
    emu_witness by;
    const gh_identity *identity; // may be NULL
    ptx_space space;
    int64_t offset;
    uint32_t size;
    uint64_t count;
    // For the check's own use, when it words the one that was kept.
    gh_report *(*word)(const emu_launch *launch, const struct emu_finding *finding);
    emu_witness other;
    const char *action, *other_action, *remark;
    emu_origin origin;
    // Kept by findings.c.
    unsigned varies;
    int64_t pending_word;    // counted from 1, while a doubt waits to learn whether that word is a flag
    uint64_t first_position; // of the earliest block that had it
} emu_finding;

enum { EMU_MAX_FINDINGS = 50000 };

// Of those that count as one, it keeps the lowest offset, then the lowest block and thread.
void emu_findings_add(emu_findings *findings, const emu_finding *finding);
// Leaves `from` empty.
void emu_findings_merge(emu_findings *into, emu_findings *from);
// Tells the launch's observer of the first EMU_MAX_FINDINGS and of any overflow, and leaves `findings` empty.
void emu_findings_report(emu_findings *findings, emu_launch *launch);
