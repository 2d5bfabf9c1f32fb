// What the instructions of wgmma and tcgen05 share.
#pragma once

#include "runtime/emu/access/bulk.h"
#include "runtime/emu/isa/effects/matrix_descriptor.h"

// Some lines of a matrix in the shared memory of the cluster's block number `rank`.
typedef struct emu_shared_lines {
    emu_matrix_layout layout;
    unsigned rank, first_line, lines;
    unsigned depth, bits; // an element's bits include its padding
} emu_shared_lines;

typedef struct emu_gathered {
    emu_chunks chunks;
    _Alignas(64) uint8_t bytes[EMU_MAX_CHUNKS * EMU_CHUNK_BYTES];
    emu_mark *marks; // `storage`, or NULL if all are defined
    emu_mark storage[EMU_MAX_CHUNKS * EMU_CHUNK_BYTES];
} emu_gathered;

emu_workspace *emu_workspace_of(emu_worker *worker);

// These return false if they ended the launch. The second fills in the factor's lines from `line` on.
bool emu_gather_lines(emu_operation *operation, const emu_shared_lines *from, emu_gathered *out);
bool emu_read_factor(emu_operation *operation, const emu_shared_lines *from, emu_factor *factor, unsigned line);

// The value of an operand that must be defined, and the same in the whole warp. `what` is a literal: "a descriptor".
uint64_t emu_uniform_operand(emu_warp *warp, const emu_instruction *instruction, emu_operand operand, const char *what);
// A finding of GH_INVALID_OPERATION, with a literal for its message. The kernel goes on.
void emu_report_misuse(emu_warp *warp, const emu_instruction *instruction, unsigned lane, const char *message);

// The mark for a lane of a register, of which only `bits` matter.
static inline emu_mark emu_mark_of_lane(const emu_frame *frame, emu_operand operand, unsigned lane, uint64_t bits) {
    return emu_undefined_bits(frame, operand, lane) & bits ? (emu_mark)emu_origin_of(frame, operand, lane).mark : 0;
}

// Gives a defined lane undefined halves, for the marks that are not EMU_DEFINED.
void emu_undefine_halves(emu_frame *frame, emu_operand operand, unsigned lane, emu_mark low, emu_mark high);

// Rejects the kernel unless its target is in that range, with the suffix `a` or `f`.
void emu_require_target(emu_decoder *decoder, unsigned oldest, unsigned newest, const char *names);
