#include "spec/runtime/emu/instructions/inputs.h"

#include "runtime/base/rng.h"

unsigned element_count(char type) { return type < 'a' ? 2 : 1; }

char element_type(char type) { return (char)(type | 0x20); }

static uint64_t below(uint64_t *seed, uint64_t limit) { return gh_rng_next(seed) % limit; }

// Runs of ones and zeros reach the carries, ties and limits that even bits do not.
static uint64_t bit_pattern(uint64_t *seed, unsigned bits) {
    uint64_t one = UINT64_C(1) << below(seed, bits), another = UINT64_C(1) << below(seed, bits);
    const uint64_t choices[] = {0,
                                1,
                                one,
                                one - 1,
                                one + another,
                                one - another,
                                gh_rng_next(seed) & (one - 1),
                                gh_rng_next(seed) & -one,
                                gh_rng_next(seed)};
    uint64_t chosen = choices[below(seed, GH_COUNT(choices))];
    return (below(seed, 4) ? chosen : ~chosen) & UINT64_MAX >> (64 - bits);
}

static uint64_t make_float(uint64_t *seed, unsigned bits, unsigned fraction_bits) {
    uint64_t top = (UINT64_C(1) << (bits - fraction_bits - 1)) - 1, one = top / 2;
    const uint64_t exponents[] = {0,
                                  1,
                                  top,
                                  top - 1,
                                  one,
                                  one - 4 + below(seed, 9),
                                  one - 4 + below(seed, 9),
                                  one - 26 + below(seed, 53),
                                  one + below(seed, 66),
                                  below(seed, top)};
    uint64_t exponent = exponents[below(seed, GH_COUNT(exponents))] & top;
    return below(seed, 2) << (bits - 1) | exponent << fraction_bits |
           (below(seed, 6) ? bit_pattern(seed, fraction_bits) : 0);
}

static uint64_t make_element(uint64_t *seed, char type) {
    switch (type) {
    case 'p': return below(seed, 2);
    case 'h': return make_float(seed, 16, 10);
    case 'g': return make_float(seed, 16, 7);
    case 'f': return make_float(seed, 32, 23);
    case 'd': return make_float(seed, 64, 52);
    default: return below(seed, 5) ? bit_pattern(seed, 8 * rig_size(type)) : below(seed, 70);
    }
}

static uint64_t make_operand(uint64_t *seed, char type) {
    uint64_t low = make_element(seed, element_type(type));
    return element_count(type) == 1 ? low : make_element(seed, element_type(type)) << 4 * rig_size(type) | low;
}

void make_inputs(const char *types, rig_row *rows, size_t count) {
    uint64_t seed = 1;
    for (rig_row *row = rows; row < rows + count; row++) {
        *row = (rig_row){0};
        for (size_t i = 1; types[i]; i++) {
            bool is_near = i > 1 && types[i] == types[i - 1] && !below(&seed, 8);
            row->values[i] = is_near ? row->values[i - 1] ^ below(&seed, 2) : make_operand(&seed, types[i]);
        }
    }
}
