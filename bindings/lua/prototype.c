// The text is cut into tokens, less those that do not affect a call. A declaration is then read as a bag of words,
// since C lets `unsigned`, `long` and `const` come in any order.
#include "bindings/lua/prototype.h"

typedef struct token {
    const char *text;
    size_t length;
} token;

typedef GH_VEC(token) tokens;

static const char word_bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

static bool is_word(const token *word) { return strspn(word->text, word_bytes) > 0; }

// `list` has a space before and after each entry.
static bool is_among(const token *word, const char *list) {
    for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1) {
        if (strcspn(at, " ") == word->length && memcmp(at, word->text, word->length) == 0) return true;
    }
    return false;
}

static bool is(const token *word, const char *text) {
    return strlen(text) == word->length && memcmp(text, word->text, word->length) == 0;
}

// Tokens

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n\\");
        const char *end = gh_starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (!end && !gh_starts_with(at, "//")) return at;
        at = end ? end + 2 : at + strcspn(at, "\n");
    }
}

// The end of the brackets that open at `at`; NULL if they are not closed.
static const char *skip_group(const char *at, char close) {
    char open = *at;
    for (size_t depth = 0; *at; at++) {
        depth += *at == open;
        if (*at == close && --depth == 0) return at + 1;
    }
    return NULL;
}

// A name takes in its scopes and template arguments: `ns::scale<float, 4>`.
static const char *skip_name(const char *at) {
    for (;;) {
        at += strspn(at, word_bytes);
        if (*skip_blanks(at) == '<' && !(at = skip_group(skip_blanks(at), '>'))) return NULL;
        if (!gh_starts_with(at, "::")) return at;
        at += 2;
    }
}

static const char *skip_token(const char *at) {
    if (strspn(at, word_bytes)) return skip_name(at);
    if (*at == '[') return skip_group(at, ']');
    if (*at == '"') return strchr(at + 1, '"') ? strchr(at + 1, '"') + 1 : NULL;
    return at + (gh_starts_with(at, "...") ? 3 : 1);
}

static gh_status cut(const char *at, tokens *out) {
    static const char idle[] =
        " extern \"C\" \"C++\" static inline volatile restrict __restrict __restrict__ struct class"
        " union noexcept __host__ __device__ __cdecl CUDARTAPI ";
    while (*(at = skip_blanks(at))) {
        if (gh_starts_with(at, "::")) at += 2;
        if (gh_starts_with(at, "std::")) at += strlen("std::");
        const char *end = *at ? skip_token(at) : at;
        token next = {at, end ? (size_t)(end - at) : 0};
        bool is_attribute = is_among(&next, " __attribute__ __declspec ") && *skip_blanks(end) == '(';
        if (is_attribute) end = skip_group(skip_blanks(end), ')');
        if (!end) return gh_fail(GH_INVALID_ARGUMENT, "a bracket or a quotation in `%.20s` is not closed", at);
        if (next.length && !is_attribute && !is_among(&next, idle) && !gh_starts_with(at, "[[")) GH_PUSH(out, next);
        at = end;
    }
    return NULL;
}

// Types

static const struct {
    const char *names;
    gh_c_form form;
    gh_type element;
} named_types[] = {
    {" void ", GH_C_VOID, GH_U8},
    {" bool _Bool ", GH_C_BOOL, GH_U8},
    {" float ", GH_C_NUMBER, GH_F32},
    {" double ", GH_C_NUMBER, GH_F64},
    {" int8_t ", GH_C_NUMBER, GH_I8},
    {" uint8_t ", GH_C_NUMBER, GH_U8},
    {" int16_t ", GH_C_NUMBER, GH_I16},
    {" uint16_t ushort ", GH_C_NUMBER, GH_U16},
    {" int32_t cudaError_t cudaError CUresult cudaMemcpyKind cudaDataType cudaDataType_t ", GH_C_NUMBER, GH_I32},
    {" uint32_t uint ", GH_C_NUMBER, GH_U32},
    {" int64_t ssize_t ptrdiff_t intptr_t ", GH_C_NUMBER, GH_I64},
    {" uint64_t size_t uintptr_t ulong ", GH_C_NUMBER, GH_U64},
    {" half __half ", GH_C_NUMBER, GH_F16},
    {" nv_bfloat16 __nv_bfloat16 ", GH_C_NUMBER, GH_BF16},
    {" __nv_fp8_e4m3 ", GH_C_NUMBER, GH_F8E4M3},
    {" __nv_fp8_e5m2 ", GH_C_NUMBER, GH_F8E5M2},
    {" cudaStream_t CUstream ", GH_C_STREAM, GH_PTR},
};

typedef struct declaration {
    int chars, shorts, ints, longs, signs, enums, stars;
    bool is_unsigned, is_const;
    const token *base; // a type with a name of one word
    const token *name;
    size_t known; // the row of `base` in named_types, from 1
} declaration;

static size_t row_of(const token *word) {
    for (size_t i = 0; i < GH_COUNT(named_types); i++) {
        if (is_among(word, named_types[i].names)) return i + 1;
    }
    return 0;
}

static int integer_words(const declaration *words) {
    return words->chars + words->shorts + words->ints + words->longs + words->signs;
}

static bool add_keyword(declaration *words, const token *word) {
    if (!is_among(word, " char short int long signed unsigned enum ") || words->stars || words->name) return false;
    words->chars += is(word, "char");
    words->shorts += is(word, "short");
    words->ints += is(word, "int");
    words->longs += is(word, "long");
    words->signs += is_among(word, " signed unsigned ");
    words->enums += is(word, "enum");
    words->is_unsigned |= is(word, "unsigned");
    return true;
}

static bool add_token(declaration *words, const token *next) {
    bool has_type = words->base || integer_words(words);
    if (is(next, "const")) {
        words->is_const |= !words->stars;
    } else if (*next->text == '[' || is_among(next, " * & ")) {
        // `float x[4][4]` points to floats.
        words->stars += !(*next->text == '[' && has_type && *next[-1].text == '[');
        return has_type && (*next->text == '[' || !words->name);
    } else if (!is_word(next) || words->name) {
        return false;
    } else if (add_keyword(words, next)) {
        return !words->base;
    } else if (!has_type) {
        words->base = next;
        words->known = row_of(next);
    } else {
        words->name = next;
        return !is_among(next, " char short int long signed unsigned float double void bool ");
    }
    return true;
}

static bool find_integer(const declaration *words, gh_type *out) {
    static const gh_type types[][2] = {{GH_I8, GH_U8}, {GH_I16, GH_U16}, {GH_I32, GH_U32}, {GH_I64, GH_U64}};
    *out = types[words->chars ? 0 : words->shorts ? 1 : words->longs ? 3 : 2][words->is_unsigned];
    return words->chars + words->shorts + (words->longs > 0) <= 1 && words->chars + words->ints <= 1 &&
           words->longs <= 2 && words->signs <= 1;
}

static char *text_of(const token *begin, const token *end) {
    gh_text text = {0};
    for (const token *next = begin; next < end; next++) {
        bool is_apart = next > begin && *next->text != '[' && !is_among(next - 1, " * & ");
        gh_text_printf(&text, "%s%.*s", is_apart ? " " : "", (int)next->length, next->text);
    }
    return gh_text_take(&text);
}

static gh_status read_type(const token *begin, const token *end, gh_c_type *out) {
    out->text = text_of(begin, end);
    declaration words = {0};
    for (const token *next = begin; next < end; next++) {
        if (is(next, "double") && words.longs) return gh_fail(GH_UNSUPPORTED, "`long double` cannot be passed");
        if (add_token(&words, next)) continue;
        return gh_fail(GH_INVALID_ARGUMENT, "`%.*s` is out of place in `%s`", (int)next->length, next->text, out->text);
    }
    out->form = words.known ? named_types[words.known - 1].form : GH_C_NUMBER;
    out->element = words.known ? named_types[words.known - 1].element : words.enums ? GH_I32 : GH_U8;
    if (!words.base && (!integer_words(&words) || !find_integer(&words, &out->element))) {
        return gh_fail(GH_INVALID_ARGUMENT, "`%s` is no type", out->text);
    }
    if (words.stars) {
        out->form = words.stars == 1 && words.base && is(words.base, "CUstream_st") ? GH_C_STREAM : GH_C_POINTER;
        out->is_const = words.is_const && words.stars == 1;
        out->is_text = words.stars == 1 && words.chars && !words.signs;
        if (out->is_text) out->element = GH_U8;
        if (words.stars > 1 || out->form == GH_C_STREAM) out->element = GH_PTR;
    } else if (words.base && !words.known && !words.enums) {
        out->form = GH_C_UNKNOWN;
    }
    return NULL;
}

// The prototype

// A default value ends at a comma outside its own brackets.
static const token *end_of_parameter(const token *next, const token *end) {
    for (int depth = 0; next < end && (depth || !is_among(next, " , ) ")); next++) {
        depth += is_among(next, " ( { ") - is_among(next, " ) } ");
    }
    return next;
}

static gh_status add_parameter(const token *begin, const token *end, gh_prototype *out) {
    const token *last = begin;
    while (last < end && !is_among(last, " = ( ... ")) last++;
    if (last < end && !is(last, "=")) {
        return gh_fail(GH_UNSUPPORTED, "%s cannot be passed", is(last, "(") ? "a pointer to a function" : "`...`");
    }
    if (last == begin) return gh_fail(GH_INVALID_ARGUMENT, "it is empty");
    GH_PUSH(&out->parameters, (gh_c_type){0});
    gh_c_type *parameter = &out->parameters.items[out->parameters.count - 1];
    GH_RETURN_IF_FAILED(read_type(begin, last, parameter));
    return parameter->form == GH_C_VOID ? gh_fail(GH_INVALID_ARGUMENT, "it cannot be `void`") : NULL;
}

// From the opening parenthesis.
static gh_status read_parameters(const token *next, const token *end, gh_prototype *out) {
    if (end - next > 2 && is(next + 1, "void") && is(next + 2, ")")) next += 2;
    if (end - next > 1 && is(next, "(") && is(next + 1, ")")) next++;
    while (!is(next, ")")) {
        const token *last = end_of_parameter(next + 1, end);
        size_t number = out->parameters.count + 1;
        if (last == end) return gh_fail(GH_INVALID_ARGUMENT, "the parameters lack their `)`");
        if (number > GH_MAX_PROTOTYPE_PARAMETERS) {
            return gh_fail(GH_UNSUPPORTED, "a function is limited to %d parameters", GH_MAX_PROTOTYPE_PARAMETERS);
        }
        GH_RETURN_IF_FAILED(gh_report_prefix(add_parameter(next + 1, last, out), "parameter %zu: ", number));
        next = last;
    }
    next += 1 + (next + 1 < end && is_among(next + 1, " ; { "));
    if (next == end) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "`%.*s` follows the parameters", (int)next->length, next->text);
}

// An export macro, such as MYLIB_API, is an unknown word before another word of the type.
static bool is_macro(const token *word, const token *end) {
    if (!is_word(word) || row_of(word) || is_among(word, " const char short int long signed unsigned enum "))
        return false;
    do {
        word++;
    } while (word < end && is(word, "const"));
    return word < end && is_word(word);
}

static gh_status read_prototype(const token *begin, const token *end, gh_prototype *out) {
    const token *open = begin;
    while (open < end && !is(open, "(")) open++;
    if (open == end || open - begin < 2 || !is_word(open - 1)) {
        return gh_fail(GH_INVALID_ARGUMENT,
                       "it needs a result, a name and parameters, as `int scale(float *, int)` has");
    }
    if (is(begin, "__global__"))
        return gh_fail(GH_INVALID_ARGUMENT, "that is a kernel; dev:load finds those in a library");
    const token *name = open - 1;
    out->name = text_of(name, open);
    while (is_macro(begin, name)) begin++;
    GH_RETURN_IF_FAILED(gh_report_prefix(read_type(begin, name, &out->result), "the result: "));
    return read_parameters(open, end, out);
}

gh_status gh_prototype_parse(const char *text, gh_prototype *out) {
    if (strlen(text) > GH_MAX_PROTOTYPE_BYTES) {
        return gh_fail(GH_UNSUPPORTED, "a prototype is limited to %d bytes", GH_MAX_PROTOTYPE_BYTES);
    }
    tokens all = {0};
    GH_RESERVE(&all, 1);
    gh_status status = cut(text, &all);
    if (!status) status = read_prototype(all.items, all.items + all.count, out);
    GH_VEC_FREE(&all);
    return gh_report_prefix(status, "in the prototype, ");
}

static gh_status require_known(const gh_c_type *type) {
    if (type->form != GH_C_UNKNOWN) return NULL;
    return gh_fail(GH_UNSUPPORTED,
                   "in the prototype, the type in `%s` is not known; write what it stands for, such as `int` for an "
                   "enum or `void *` for a handle. A struct can be passed only by pointer",
                   type->text);
}

gh_status gh_prototype_require_known(const gh_prototype *prototype) {
    GH_EACH (parameter, &prototype->parameters) GH_RETURN_IF_FAILED(require_known(parameter));
    return require_known(&prototype->result);
}

void gh_prototype_free(gh_prototype *prototype) {
    GH_EACH (parameter, &prototype->parameters) free(parameter->text);
    GH_VEC_FREE(&prototype->parameters);
    free(prototype->result.text);
    free(prototype->name);
    *prototype = (gh_prototype){0};
}

bool gh_prototypes_agree(const gh_prototype *a, const gh_prototype *b) {
    if (a->parameters.count != b->parameters.count) return false;
    for (size_t i = 0; i < a->parameters.count; i++) {
        const gh_c_type *first = &a->parameters.items[i], *second = &b->parameters.items[i];
        if (first->form == GH_C_UNKNOWN && second->form == GH_C_NUMBER) continue;
        bool takes_any = first->form == GH_C_POINTER && (first->element == GH_U8 || second->element == GH_U8);
        if (first->form != second->form || (first->element != second->element && !takes_any)) return false;
    }
    return true;
}
