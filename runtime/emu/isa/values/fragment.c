// The layouts are those that the manual gives for mma, continued to the larger shapes of wmma.
//
// Lane 4g + t holds row g of A, column g of B, and row g of C. One register of A or B covers 8 such rows or columns and
// four lanes' worth of k; C comes in tiles of 8 by 8, of which a lane holds columns 2t and 2t + 1.
#include "runtime/emu/isa/values/fragment.h"
#include "runtime/emu/lanes.h"

static bool has_shape(const emu_fragment *f, unsigned m, unsigned n, unsigned k) {
    return f->m == m && f->n == n && f->k == k;
}

static bool exists(const emu_fragment *f) {
    bool usual = has_shape(f, 16, 16, 16) || has_shape(f, 8, 32, 16) || has_shape(f, 32, 8, 16),
         sums = f->matrix == 'c';
    switch (f->type) {
    case PTX_F16: return usual;
    case PTX_BF16:
    case PTX_S8:
    case PTX_U8: return usual && !sums;
    case PTX_TF32: return has_shape(f, 16, 16, 8) && !sums;
    case PTX_S4:
    case PTX_U4: return has_shape(f, 8, 8, 32) && !sums;
    case PTX_B1: return has_shape(f, 8, 8, 128) && !sums;
    case PTX_F32: return (usual || has_shape(f, 16, 16, 8)) && sums;
    case PTX_S32: return (usual || has_shape(f, 8, 8, 32) || has_shape(f, 8, 8, 128)) && sums;
    case PTX_F64: return has_shape(f, 8, 8, 4);
    default: return false;
    }
}

unsigned emu_fragment_packing(ptx_type type) { return type == PTX_F64 ? 1 : 32 / ptx_type_bits(type); }

unsigned emu_fragment_elements(const emu_fragment *f) {
    return (unsigned)(f->matrix == 'b' ? f->k : f->m) * (f->matrix == 'a' ? f->k : f->n) / EMU_LANES;
}

unsigned emu_fragment_registers(const emu_fragment *f) {
    if (!exists(f)) return 0;
    if (f->type == PTX_F16 && f->matrix != 'c') return 8; // whatever the shape, by repeating the elements
    return emu_fragment_elements(f) / emu_fragment_packing(f->type);
}

void emu_fragment_place(const emu_fragment *f, unsigned lane, unsigned element, unsigned *row, unsigned *column) {
    unsigned group = lane / 4, member = lane % 4, row_tiles = f->m / 8;
    element %= emu_fragment_elements(f);
    if (f->matrix == 'c') {
        *row = element / 2 % row_tiles * 8 + group;
        *column = element / 2 / row_tiles * 8 + member * 2 + element % 2;
        return;
    }
    unsigned packing = emu_fragment_packing(f->type), reg = element / packing;
    unsigned step = 4 * packing, steps = f->k / step, within_step = member * packing + element % packing;
    if (f->matrix == 'a') {
        *row = reg % row_tiles * 8 + group;
        *column = reg / row_tiles * step + within_step;
    } else {
        *row = reg % steps * step + within_step;
        *column = reg / steps * 8 + group;
    }
}
