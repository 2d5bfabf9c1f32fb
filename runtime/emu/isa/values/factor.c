#include "runtime/emu/isa/values/factor.h"
#include "runtime/emu/isa/values/containers.h"
#include "runtime/emu/isa/values/real.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { TILE_ROWS = 4, TILE_COLUMNS = 8, HALF = TILE_COLUMNS / 2 };

typedef double half_row __attribute__((vector_size(HALF * sizeof(double)), aligned(sizeof(double))));

static size_t stride_of(const emu_factor *factor) { return factor->lines + EMU_LINE_PADDING; }

void emu_factor_begin(emu_factor *factor, ptx_type type, unsigned lines, unsigned depth, unsigned pitch) {
    GH_ASSERT(lines % TILE_COLUMNS == 0 && lines <= EMU_MAX_LINES && depth * pitch <= 32 * EMU_MAX_LINE_WORDS);
    factor->type = type;
    factor->lines = lines;
    factor->depth = depth;
    factor->pitch = pitch;
    factor->is_negated = factor->is_sparse = false;
    emu_set_marks(factor->marks, lines, EMU_DEFINED);
}

#define EACH_LINE(i) EMU_INDEPENDENT_ITERATIONS for (size_t i = 0; i < lines; i++)

GH_INLINE void decode_words(ptx_type type, const uint32_t *words, unsigned shift, size_t lines, double *out) {
    switch (type) {
    case PTX_TF32: EACH_LINE(i) out[i] = gh_float_from_bits(words[i] & ~UINT32_C(0x1FFF)); break;
    case PTX_F16: EACH_LINE(i) out[i] = emu_half_value(words[i] >> shift, false); break;
    case PTX_BF16: EACH_LINE(i) out[i] = emu_half_value(words[i] >> shift, true); break;
    case PTX_E5M2: EACH_LINE(i) out[i] = emu_half_value(words[i] >> shift << 8, false); break;
    case PTX_E4M3: EACH_LINE(i) out[i] = gh_e4m3_to_float(words[i] >> shift); break;
    case PTX_E3M2: EACH_LINE(i) out[i] = gh_finite_to_float(words[i] >> shift, 3, 2); break;
    case PTX_E2M3: EACH_LINE(i) out[i] = gh_finite_to_float(words[i] >> shift, 2, 3); break;
    case PTX_E2M1: EACH_LINE(i) out[i] = gh_finite_to_float(words[i] >> shift, 2, 1); break;
    default: {
        uint32_t mask = (uint32_t)emu_low_bits(ptx_type_bits(type)), sign = ptx_type_is_signed(type) ? mask / 2 + 1 : 0;
        EACH_LINE(i) out[i] = (int32_t)(((words[i] >> shift & mask) ^ sign) - sign);
    }
    }
}

GH_VECTORISED(decode, (emu_factor * factor), (factor)) {
    unsigned per_word = 32 / factor->pitch, inset = emu_inset_of(factor->type, factor->pitch);
    size_t lines = factor->lines;
    for (unsigned k = 0; k < factor->depth; k++) {
        double *out = factor->values + k * stride_of(factor);
        decode_words(factor->type, factor->words[k / per_word], k % per_word * factor->pitch + inset, lines, out);
        if (factor->is_negated) EACH_LINE(i) out[i] = -out[i];
    }
}

#ifdef __x86_64__
// The commonest factor. The compiler does not find the processor's own conversion.
GH_FOR_AVX2 static void decode_pairs_of_f16(emu_factor *factor) {
    const __m128i sort = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    size_t lines = factor->lines, stride = stride_of(factor);
    for (size_t k = 0; k < factor->depth; k += 2) {
        double *out = factor->values + k * stride;
        for (size_t i = 0; i < lines; i += HALF) {
            __m256 both = _mm256_cvtph_ps(_mm_shuffle_epi8(*(const __m128i *)&factor->words[k / 2][i], sort));
            _mm256_storeu_pd(out + i, _mm256_cvtps_pd(_mm256_castps256_ps128(both)));
            _mm256_storeu_pd(out + stride + i, _mm256_cvtps_pd(_mm256_extractf128_ps(both, 1)));
        }
    }
}
#endif

void emu_factor_decode(emu_factor *factor, gh_vector_level level) {
#ifdef __x86_64__
    if (level >= GH_AVX2 && factor->type == PTX_F16 && factor->pitch == 16 && !factor->is_negated) {
        decode_pairs_of_f16(factor);
        return;
    }
#endif
    decode[level](factor);
}

bool emu_factor_place(emu_factor *a, unsigned row, unsigned group, unsigned metadata, emu_mark mark, bool is_ordered) {
    unsigned count = emu_factor_group(a), first = metadata % 4, second = metadata / 4;
    for (unsigned i = 0; i < count; i++) {
        unsigned quarter = 2 * i < count ? first : second;
        a->places[row][group * count + i] =
            (uint8_t)(2 * group * count + quarter * count / 2 + (count == 4 ? i % 2 : 0));
    }
    a->is_sparse = true;
    if (mark) a->marks[row] = mark;
    if (count == 1) return mark || metadata == 0x4 || metadata == 0xE;
    return mark || (is_ordered ? first < second : first != second);
}

void emu_factor_scale(emu_factor *factor, unsigned line, unsigned first, unsigned count, double scale) {
    for (unsigned k = first; k < first + count; k++) factor->values[k * stride_of(factor) + line] *= scale;
}

GH_INLINE void load_sums(const emu_sums *d, const uint32_t *words, double *out) {
    size_t lines = d->columns;
    double weight = d->weight;
    if (weight == 0) {
        EACH_LINE(i) out[i] = 0;
    } else if (d->type == PTX_F32) {
        EACH_LINE(i) out[i] = weight * gh_float_from_bits(words[i]);
    } else if (d->type == PTX_F16) {
        EACH_LINE(i) out[i] = weight * emu_half_value(words[i], false);
    } else {
        EACH_LINE(i) out[i] = (int32_t)words[i];
    }
}

GH_INLINE void store_sums(const emu_sums *d, const double *sums, uint32_t *out) {
    size_t lines = d->columns;
    if (d->type == PTX_F32) {
        EACH_LINE(i) out[i] = emu_f32_result((float)sums[i], false);
    } else if (d->type == PTX_F16) {
        EACH_LINE(i) out[i] = gh_minifloat_encode(GH_F16, sums[i], GH_ROUND_NEAREST_EVEN, false);
    } else {
        EACH_LINE(i) out[i] = (uint32_t)(d->saturates ? emu_clamp((int64_t)sums[i], 32, true) : (int64_t)sums[i]);
    }
}

// The tile stays in the processor's registers.
GH_INLINE void add_tile(const emu_factor *a, const emu_factor *b, unsigned row, const double *b_values, double *sums) {
    half_row tile[TILE_ROWS][2];
    const double *a_values = a->values + row;
    _Pragma("GCC unroll 4") for (size_t i = 0; i < TILE_ROWS; i++) {
        tile[i][0] = *(const half_row *)(sums + i * EMU_MAX_LINES);
        tile[i][1] = *(const half_row *)(sums + i * EMU_MAX_LINES + HALF);
    }
    for (unsigned k = 0; k < a->depth; k++, a_values += stride_of(a), b_values += stride_of(b)) {
        half_row left = *(const half_row *)b_values, right = *(const half_row *)(b_values + HALF);
        _Pragma("GCC unroll 4") for (size_t i = 0; i < TILE_ROWS; i++) {
            tile[i][0] += a_values[i] * left;
            tile[i][1] += a_values[i] * right;
        }
    }
    _Pragma("GCC unroll 4") for (size_t i = 0; i < TILE_ROWS; i++) {
        *(half_row *)(sums + i * EMU_MAX_LINES) = tile[i][0];
        *(half_row *)(sums + i * EMU_MAX_LINES + HALF) = tile[i][1];
    }
}

// The elements of B that meet a gap in A take no part, even if they are infinite.
GH_INLINE void add_sparse_row(const emu_factor *a, const emu_factor *b, unsigned row, const emu_sums *d, double *sums) {
    size_t lines = d->columns;
    for (unsigned k = 0; k < a->depth; k++) {
        const double x = a->values[k * stride_of(a) + row];
        const double *y = b->values + a->places[row][k] * stride_of(b) + d->first_line;
        EACH_LINE(i) sums[i] += x * y[i];
    }
}

GH_VECTORISED(multiply, (const emu_factor *a, const emu_factor *b, const emu_sums *d), (a, b, d)) {
    _Alignas(64) double sums[TILE_ROWS * EMU_MAX_LINES];
    for (unsigned row = 0; row < a->lines; row += TILE_ROWS) {
        for (unsigned i = 0; i < TILE_ROWS; i++) {
            load_sums(d, d->rows[row + i], sums + i * EMU_MAX_LINES);
            if (a->is_sparse) add_sparse_row(a, b, row + i, d, sums + i * EMU_MAX_LINES);
        }
        for (unsigned column = 0; !a->is_sparse && column < d->columns; column += TILE_COLUMNS)
            add_tile(a, b, row, b->values + d->first_line + column, sums + column);
        for (unsigned i = 0; i < TILE_ROWS; i++) store_sums(d, sums + i * EMU_MAX_LINES, d->rows[row + i]);
    }
}

void emu_multiply_factors(const emu_factor *a, const emu_factor *b, const emu_sums *d, gh_vector_level level) {
    GH_ASSERT(b->depth == a->depth << a->is_sparse && d->first_line + d->columns <= b->lines);
    GH_ASSERT(d->columns % TILE_COLUMNS == 0 && a->lines <= EMU_MAX_ROWS);
    multiply[level](a, b, d);
}

bool emu_factor_has_marks(const emu_factor *factor) { return emu_count_undefined(factor->marks, factor->lines); }

void emu_multiply_marks(const emu_factor *a, const emu_factor *b, const emu_sums *d) {
    const emu_mark *columns = b->marks + d->first_line;
    for (unsigned row = 0; row < a->lines; row++) {
        emu_mark *marks = d->marks[row];
        for (unsigned i = 0; i < d->columns; i++) {
            if (d->weight == 0 || !marks[i]) marks[i] = a->marks[row] ? a->marks[row] : columns[i];
        }
    }
}
