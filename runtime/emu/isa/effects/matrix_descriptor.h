// Matrices in shared memory, as the descriptors of wgmma and tcgen05 lay them out.
//
// Such a matrix is made of chunks of 16 bytes. Eight rows of `span` bytes form an atom, and two strides lead from atom
// to atom. The swizzle then exchanges chunks, by the bits of the address itself.
#pragma once

#include "runtime/emu/access/bulk.h"
#include "runtime/emu/isa/values/factor.h"

enum { EMU_MAX_CHUNKS = 4 * EMU_MAX_LINES };

typedef struct emu_matrix_layout {
    uint32_t start, leading, stride; // in bytes
    uint32_t span;                   // of the swizzle; 16 for none
    uint32_t base_offset;
    bool moves_pairs;   // the swizzle exchanges pairs of chunks, and an atom has four rows
    bool is_transposed; // a chunk runs across lines, and not along k
} emu_matrix_layout;

// The chunks of some lines of a factor. In a transposed matrix they are listed by k, and otherwise by line.
typedef struct emu_chunks {
    unsigned first_line, lines;
    unsigned count;
    uint32_t addresses[EMU_MAX_CHUNKS];
} emu_chunks;

emu_matrix_layout emu_wgmma_layout(uint64_t descriptor, bool is_transposed);
// GH_INVALID_OPERATION for a descriptor that breaks the manual's rules, and GH_UNSUPPORTED for an absolute stride.
GH_MUST_USE gh_status emu_tcgen05_layout(uint64_t descriptor, bool is_transposed, emu_matrix_layout *out);

// Starts a factor that lies in such a matrix, where an element takes `bits` bits, padding included.
void emu_factor_begin_in(emu_factor *factor, const emu_matrix_layout *layout, ptx_type type, unsigned lines,
                         unsigned depth, unsigned bits);
// Lists the chunks of `out->lines` lines from `out->first_line` on. GH_UNSUPPORTED if the manual gives no layout.
GH_MUST_USE gh_status emu_list_chunks(const emu_matrix_layout *layout, unsigned depth, unsigned bits, emu_chunks *out);
// Fills in lines of the factor from `line` on, with the bytes of those chunks, one after another and aligned
// as one. `marks` may be NULL.
void emu_factor_fill(emu_factor *factor, unsigned line, const emu_matrix_layout *layout, const emu_chunks *chunks,
                     uint8_t *bytes, emu_mark *marks);
