// A file is the magic, a version, the header's length, a Python dictionary as text, and then the elements.
#include "runtime/data/npy.h"

#include "runtime/base/files.h"
#include "runtime/data/number.h"
#include "runtime/data/shape.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2, DATA_ALIGNMENT = 64, LONGEST_QUOTE = 40 };

// NumPy's kind and size of each type that it has.
static const char *const dtypes[GH_TYPE_COUNT] = {
    [GH_I8] = "i1",  [GH_U8] = "u1",  [GH_I16] = "i2", [GH_U16] = "u2", [GH_I32] = "i4", [GH_U32] = "u4",
    [GH_I64] = "i8", [GH_U64] = "u8", [GH_F16] = "f2", [GH_F32] = "f4", [GH_F64] = "f8", [GH_PTR] = "u8",
};

// Parsing the header

typedef struct span {
    const char *at, *end;
} span;

static bool span_is(span text, const char *word) {
    return (size_t)(text.end - text.at) == strlen(word) && memcmp(text.at, word, strlen(word)) == 0;
}

static gh_report *quote_span(gh_report *report, span text) {
    gh_text quoted = {0};
    gh_text_add(&quoted, "\"");
    gh_text_add_printable(&quoted, text.at, GH_MIN((size_t)(text.end - text.at), LONGEST_QUOTE));
    report = gh_report_append(report, "%s\"", quoted.data);
    gh_text_free(&quoted);
    return report;
}

static gh_status expected(span rest, const char *what) {
    if (rest.at == rest.end) return gh_fail(GH_BAD_FORMAT, "damaged .npy header: expected %s at its end", what);
    const char *newline = memchr(rest.at, '\n', (size_t)(rest.end - rest.at));
    if (newline) rest.end = newline;
    return quote_span(gh_fail(GH_BAD_FORMAT, "damaged .npy header: expected %s at ", what), rest);
}

static bool next_is_one_of(const span *rest, const char *characters) {
    return rest->at < rest->end && *rest->at != '\0' && strchr(characters, *rest->at);
}

static void skip_space(span *rest) {
    while (next_is_one_of(rest, " \t\r\n")) rest->at++;
}

static bool accept(span *rest, const char *token) {
    skip_space(rest);
    size_t length = strlen(token);
    if ((size_t)(rest->end - rest->at) < length || memcmp(rest->at, token, length) != 0) return false;
    rest->at += length;
    return true;
}

// string: '...' | "..."
static gh_status parse_string(span *rest, span *out) {
    skip_space(rest);
    const char *close = NULL;
    if (next_is_one_of(rest, "'\"")) close = memchr(rest->at + 1, *rest->at, (size_t)(rest->end - rest->at - 1));
    if (!close) return expected(*rest, "a string");
    *out = (span){rest->at + 1, close};
    rest->at = close + 1;
    return NULL;
}

static const char *dtype_advice(span dtype) {
    if (span_is(dtype, "V2") || span_is(dtype, "V1") || span_is(dtype, "f1")) {
        return "the file does not say which type these bytes are; save bfloat16 and float8 with .astype('float32')";
    }
    if (next_is_one_of(&dtype, "c")) return "save complex numbers as pairs, with .view(a.real.dtype)";
    if (next_is_one_of(&dtype, "O")) return "the file holds pickled Python objects";
    return "only bool, integers, float16, float32 and float64 can be loaded";
}

// descr: a string of [byte order] kind size
static gh_status parse_descr(span *rest, gh_npy *npy) {
    if (accept(rest, "[")) return gh_fail(GH_UNSUPPORTED, "a structured dtype cannot be loaded; save each field alone");
    span descr = *rest;
    GH_RETURN_IF_FAILED(parse_string(rest, &descr));
    span dtype = descr;
    npy->big_endian = next_is_one_of(&dtype, ">");
    if (next_is_one_of(&dtype, "<>|=")) dtype.at++;
    for (npy->type = 0; npy->type < GH_TYPE_COUNT; npy->type++) {
        if (dtypes[npy->type] && span_is(dtype, dtypes[npy->type])) return NULL;
        if (npy->type == GH_U8 && span_is(dtype, "b1")) return NULL;
    }
    return gh_report_append(quote_span(gh_fail(GH_UNSUPPORTED, "dtype "), descr), ": %s", dtype_advice(dtype));
}

// fortran_order: True | False
static gh_status parse_fortran_order(span *rest, gh_npy *npy) {
    npy->fortran_order = accept(rest, "True");
    return npy->fortran_order || accept(rest, "False") ? NULL : expected(*rest, "True or False");
}

// size: digits [L], the L from Python 2
static gh_status parse_size(span *rest, uint64_t *out) {
    static const char digits[] = "0123456789";
    skip_space(rest);
    span start = *rest;
    if (!next_is_one_of(rest, digits)) return expected(start, "a size");
    for (*out = 0; next_is_one_of(rest, digits); rest->at++) {
        uint64_t digit = (uint64_t)(*rest->at - '0');
        if (*out > (INT64_MAX - digit) / 10) return expected(start, "a size below 2^63");
        *out = *out * 10 + digit;
    }
    accept(rest, "L");
    return NULL;
}

// shape: ( [size {, size} [,]] )
static gh_status parse_shape(span *rest, gh_npy *npy) {
    if (!accept(rest, "(")) return expected(*rest, "a shape");
    for (npy->rank = 0; !accept(rest, ")");) {
        if (npy->rank == GH_NPY_MAX_RANK) {
            return gh_fail(GH_BAD_FORMAT, "the shape has more than the limit of %d dimensions", GH_NPY_MAX_RANK);
        }
        GH_RETURN_IF_FAILED(parse_size(rest, &npy->shape[npy->rank++]));
        if (!accept(rest, ",")) return accept(rest, ")") ? NULL : expected(*rest, "',' or ')'");
    }
    return NULL;
}

static const struct {
    const char *key;
    gh_status (*parse)(span *rest, gh_npy *npy);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_fortran_order}, {"shape", parse_shape}};

// field: string : value
static gh_status parse_field(span *rest, gh_npy *npy, bool seen[]) {
    span key = *rest;
    GH_RETURN_IF_FAILED(parse_string(rest, &key));
    if (!accept(rest, ":")) return expected(*rest, "':'");
    for (size_t i = 0; i < GH_COUNT(fields); i++) {
        if (!span_is(key, fields[i].key)) continue;
        seen[i] = true;
        return fields[i].parse(rest, npy);
    }
    return quote_span(gh_fail(GH_BAD_FORMAT, "damaged .npy header: unknown key "), key);
}

// header: { field {, field} [,] }
static gh_status parse_header(span rest, gh_npy *npy) {
    bool seen[GH_COUNT(fields)] = {0};
    if (!accept(&rest, "{")) return expected(rest, "'{'");
    for (bool separated = true; !accept(&rest, "}"); separated = accept(&rest, ",")) {
        if (!separated) return expected(rest, "',' or '}'");
        GH_RETURN_IF_FAILED(parse_field(&rest, npy, seen));
    }
    skip_space(&rest);
    if (rest.at != rest.end) return expected(rest, "only spaces");
    for (size_t i = 0; i < GH_COUNT(fields); i++) {
        if (!seen[i]) return gh_fail(GH_BAD_FORMAT, "damaged .npy header: no '%s'", fields[i].key);
    }
    return NULL;
}

// Reading

static gh_status check_magic(const char *file, size_t size) {
    if (size == 0) return gh_fail(GH_BAD_FORMAT, "not a .npy file: it is empty");
    if (memcmp(file, MAGIC, GH_MIN(size, MAGIC_SIZE)) == 0) return NULL;
    if (size >= 2 && memcmp(file, "PK", 2) == 0) {
        return gh_fail(GH_BAD_FORMAT, "not a .npy file but a zip archive; unzip a .npz to get its .npy files");
    }
    if (accept(&(span){file, file + size}, "version https://git-lfs")) {
        return gh_fail(GH_BAD_FORMAT, "not a .npy file but a Git LFS pointer; git lfs pull fetches the file");
    }
    return gh_fail(GH_BAD_FORMAT, "not a .npy file: it does not start with \\x93NUMPY");
}

static gh_status cut_in_header(void) { return gh_fail(GH_BAD_FORMAT, "the .npy file is cut short in its header"); }

static gh_status find_header(const char *file, size_t size, span *out) {
    GH_RETURN_IF_FAILED(check_magic(file, size));
    if (size < MAGIC_SIZE + VERSION_SIZE) return cut_in_header();
    int major = (uint8_t)file[MAGIC_SIZE], minor = (uint8_t)file[MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0) {
        return gh_fail(GH_UNSUPPORTED, ".npy format version %d.%d; only 1.0, 2.0 and 3.0 are known", major, minor);
    }
    size_t length = 0, length_size = major == 1 ? 2 : 4, start = MAGIC_SIZE + VERSION_SIZE + length_size;
    if (size < start) return cut_in_header();
    memcpy(&length, file + start - length_size, length_size);
    if (length > size - start) return cut_in_header();
    *out = (span){file + start, file + start + length};
    return NULL;
}

gh_status gh_npy_parse(const void *bytes, size_t size, gh_npy *out) {
    span header = {0};
    *out = (gh_npy){0};
    GH_RETURN_IF_FAILED(find_header(bytes, size, &header));
    GH_RETURN_IF_FAILED(parse_header(header, out));
    if (!gh_shape_count(out->shape, out->rank, &out->count)) {
        return gh_fail(GH_BAD_FORMAT, "damaged .npy header: the shape holds more than 2^64 elements");
    }
    out->stored = (const uint8_t *)header.end;
    // NumPy too ignores what follows the elements: one file may hold several arrays in a row.
    size_t present = (size - (size_t)(header.end - (const char *)bytes)) / gh_type_size(out->type);
    if (present >= out->count) return NULL;
    return gh_fail(GH_BAD_FORMAT, "the .npy file is cut short: it holds %zu of its %zu elements", present, out->count);
}

// In Fortran order the first coordinate varies fastest; `position` counts the other way round.
static void gather_fortran_order(const gh_npy *npy, uint8_t *out) {
    size_t size = gh_type_size(npy->type), strides[GH_NPY_MAX_RANK], position[GH_NPY_MAX_RANK] = {0}, offset = 0;
    for (size_t axis = 0; axis < npy->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * npy->shape[axis - 1] : size;
    for (size_t i = 0; i < npy->count; i++) {
        memcpy(out + i * size, npy->stored + offset, size);
        for (size_t axis = npy->rank; axis-- > 0;) {
            offset += strides[axis];
            if (++position[axis] < npy->shape[axis]) break;
            offset -= strides[axis] * position[axis];
            position[axis] = 0;
        }
    }
}

static void swap_bytes(uint8_t *elements, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, elements + i * size, size);
        bits = __builtin_bswap64(bits) >> (64 - 8 * size);
        memcpy(elements + i * size, &bits, size);
    }
}

void gh_npy_extract(const gh_npy *npy, void *elements) {
    if (npy->count == 0) return;
    if (npy->fortran_order) {
        gather_fortran_order(npy, elements);
    } else {
        memcpy(elements, npy->stored, npy->count * gh_type_size(npy->type));
    }
    if (npy->big_endian) swap_bytes(elements, npy->count, gh_type_size(npy->type));
}

// Writing

// Version 1.0 has room for the header of any shape within GH_NPY_MAX_RANK.
static gh_status write_file(const char *path, gh_type type, gh_bytes data, const uint64_t *shape, size_t rank) {
    enum { PREFIX_SIZE = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t) };
    gh_text header = {0};
    gh_text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': ", gh_type_size(type) == 1 ? '|' : '<',
                   dtypes[type]);
    gh_shape_describe(shape, rank, &header);
    gh_text_add(&header, ", }");
    while ((PREFIX_SIZE + header.length + 1) % DATA_ALIGNMENT != 0) gh_text_add(&header, " ");
    gh_text_add(&header, "\n");
    uint16_t length = (uint16_t)header.length;
    gh_bytes parts[] = {
        {MAGIC, MAGIC_SIZE}, {"\1\0", VERSION_SIZE}, {&length, sizeof length}, {header.data, length}, data};
    gh_status status = gh_file_write(path, parts, GH_COUNT(parts));
    gh_text_free(&header);
    return status;
}

static gh_status write_as_f32(const char *path, gh_type type, const char *elements, size_t count, const uint64_t *shape,
                              size_t rank) {
    float *widened = gh_try_alloc(count, sizeof *widened);
    if (!widened) return gh_fail(GH_OUT_OF_MEMORY, "no host memory to widen %zu elements for %s", count, path);
    for (size_t i = 0; i < count; i++) widened[i] = (float)gh_number_load(type, elements + i * gh_type_size(type)).real;
    gh_status status = write_file(path, GH_F32, (gh_bytes){widened, count * sizeof *widened}, shape, rank);
    free(widened);
    return status;
}

gh_status gh_npy_save(const char *path, gh_type type, const void *elements, size_t count, const uint64_t *shape,
                      size_t rank) {
    uint64_t flat = count;
    if (!shape) {
        shape = &flat;
        rank = 1;
    }
    if (rank > GH_NPY_MAX_RANK) {
        return gh_fail(GH_INVALID_ARGUMENT, "the shape has %zu dimensions, and NumPy's limit is %d", rank,
                       GH_NPY_MAX_RANK);
    }
    GH_RETURN_IF_FAILED(gh_shape_check(shape, rank, count));
    if (!dtypes[type]) return write_as_f32(path, type, elements, count, shape, rank);
    return write_file(path, type, (gh_bytes){elements, count * gh_type_size(type)}, shape, rank);
}
