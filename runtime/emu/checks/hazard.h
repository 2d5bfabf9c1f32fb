// The findings about asynchronous operations, and the rule on proxy fences, which shared and global memory have in
// common.
#pragma once

#include "runtime/emu/checks/checks.h"

// One of the two sides: `name` is a literal, such as "read" or "bulk copy".
typedef struct emu_party {
    emu_witness by;
    const char *name;
} emu_party;

// Some bytes of a buffer or variable.
typedef struct emu_bytes {
    const gh_identity *identity;
    ptx_space space;
    int64_t offset;
    uint32_t size;
} emu_bytes;

// The bytes at a place in a block's storage.
emu_bytes emu_shared_bytes_at(const emu_block *block, uint32_t at, uint32_t size);
// A data race, worded "a NAME that touches the BYTES" and "races with this NAME, REMARK". `remark` is a literal.
void emu_report_hazard(emu_worker *worker, emu_bytes bytes, emu_party party, emu_party other, const char *remark);
// For an access or operation that meets an operation which it does not know to be complete.
void emu_report_unfinished(emu_worker *worker, emu_bytes bytes, emu_party party, emu_party operation, bool it_writes);

// An ordinary access that an operation conflicts with.
typedef struct emu_earlier {
    emu_witness by;
    uint64_t time;
    emu_access_kind kind;
    bool is_collective; // its whole warp made it, as with ldmatrix
} emu_earlier;

typedef enum emu_hazard { EMU_NO_HAZARD, EMU_UNORDERED, EMU_UNFENCED } emu_hazard;

emu_hazard emu_hazard_of(const emu_operation *operation, const emu_earlier *earlier, ptx_space space);
void emu_report_earlier(const emu_operation *operation, emu_bytes bytes, const emu_earlier *earlier, emu_hazard hazard);
