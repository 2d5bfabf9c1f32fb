// The arithmetic of the products that are large, sparse or scaled: wgmma's, tcgen05's and some of mma's.
//
// A factor is A or B, seen as lines that run along k: A's rows, or B's columns. Whoever knows where it lies fills in
// its words; they are then decoded into doubles, which hold every element, scaled or not, and every product exactly.
// A sum is rounded once for each instruction, as mma's is.
//
// An undefined element makes its whole line undefined, and with it that row or column of the result.
#pragma once

#include "runtime/emu/memory/origins.h"
#include "runtime/emu/operation.h"

enum {
    EMU_MAX_LINES = 256,
    EMU_MAX_ROWS = 128,
    EMU_WARP_ROWS = 16,
    EMU_MAX_DEPTH = 256,
    EMU_MAX_LINE_WORDS = 64,
    EMU_LINE_PADDING = 8, // keeps the words of one line out of one set of the cache
};

typedef struct emu_factor {
    ptx_type type;
    unsigned lines, depth; // `lines` is a multiple of 8
    unsigned pitch;        // the bits from one element to the next; 32 if each has a word to itself
    bool is_negated;
    bool is_sparse; // only A: it holds half of the elements, and `places` has the k of each
    emu_mark marks[EMU_MAX_LINES];
    uint8_t places[EMU_MAX_ROWS][EMU_MAX_DEPTH / 4];
    _Alignas(64) uint32_t words[EMU_MAX_LINE_WORDS][EMU_MAX_LINES + EMU_LINE_PADDING];
    _Alignas(64) double values[EMU_MAX_DEPTH * (EMU_MAX_LINES + EMU_LINE_PADDING)];
} emu_factor;

// D. Each element has a word, and an f16 lies in its low half.
typedef struct emu_sums {
    ptx_type type;
    bool saturates;
    double weight;                // of the old values; at 0 they are not read
    unsigned first_line, columns; // the part of B that takes part
    uint32_t *rows[EMU_MAX_ROWS];
    emu_mark *marks[EMU_MAX_ROWS]; // of each row's elements
} emu_sums;

// A host thread's room for one product at a time.
typedef struct emu_workspace {
    emu_factor a, b;
    _Alignas(64) uint32_t sums[EMU_WARP_ROWS][EMU_MAX_LINES + EMU_LINE_PADDING];
    emu_mark marks[EMU_WARP_ROWS][EMU_MAX_LINES];
} emu_workspace;

// Starts a dense factor, all defined, whose words are yet to be filled in.
void emu_factor_begin(emu_factor *factor, ptx_type type, unsigned lines, unsigned depth, unsigned pitch);
void emu_factor_decode(emu_factor *factor, gh_vector_level level);
// A sparse A holds two of every four elements, pairs of 4-bit ones, or halves of tf32 ones. Each such group has four
// bits of metadata. This is how many of the elements that it holds lie in one.
static inline unsigned emu_factor_group(const emu_factor *a) { return a->type == PTX_TF32 ? 1 : a->pitch == 4 ? 4 : 2; }

// Makes A sparse, and places one group of a row. Returns false for metadata that is defined, and is not valid.
bool emu_factor_place(emu_factor *a, unsigned row, unsigned group, unsigned metadata, emu_mark mark, bool is_ordered);
// Multiplies the decoded elements [first, first + count) of a line.
void emu_factor_scale(emu_factor *factor, unsigned line, unsigned first, unsigned count, double scale);

// D = A * B + weight * D, for decoded factors. It leaves the marks alone.
void emu_multiply_factors(const emu_factor *a, const emu_factor *b, const emu_sums *d, gh_vector_level level);
bool emu_factor_has_marks(const emu_factor *factor);
// The same for the marks.
void emu_multiply_marks(const emu_factor *a, const emu_factor *b, const emu_sums *d);
