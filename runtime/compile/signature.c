#include "runtime/compile/signature.h"

#include "runtime/compile/lexing.h"
#include "runtime/ptx/demangle.h"
#include "runtime/ptx/ptx.h"

typedef struct type_word {
    const char *word;
    gh_parameter_class kind;
} type_word;

// If a type has several of these words, as `unsigned char` does, the earliest row decides.
static const type_word type_words[] = {
    {"bool", GH_PARAMETER_BOOL},         {"float", GH_PARAMETER_FLOAT},       {"double", GH_PARAMETER_FLOAT},
    {"unsigned", GH_PARAMETER_UNSIGNED}, {"signed", GH_PARAMETER_SIGNED},     {"char", GH_PARAMETER_SIGNED},
    {"short", GH_PARAMETER_SIGNED},      {"int", GH_PARAMETER_SIGNED},        {"long", GH_PARAMETER_SIGNED},
    {"int8_t", GH_PARAMETER_SIGNED},     {"int16_t", GH_PARAMETER_SIGNED},    {"int32_t", GH_PARAMETER_SIGNED},
    {"int64_t", GH_PARAMETER_SIGNED},    {"ptrdiff_t", GH_PARAMETER_SIGNED},  {"uint8_t", GH_PARAMETER_UNSIGNED},
    {"uint16_t", GH_PARAMETER_UNSIGNED}, {"uint32_t", GH_PARAMETER_UNSIGNED}, {"uint64_t", GH_PARAMETER_UNSIGNED},
    {"size_t", GH_PARAMETER_UNSIGNED},   {"uint", GH_PARAMETER_UNSIGNED},
};

static const char *const qualifiers[] = {"const",        "volatile",          "restrict", "__restrict",
                                         "__restrict__", "__grid_constant__", "struct",   "enum"};

static bool is_qualifier(const char *word) {
    for (size_t i = 0; i < GH_COUNT(qualifiers); i++) {
        if (gh_is_word(word, qualifiers[i])) return true;
    }
    return false;
}

static bool is_type_word(const char *word) {
    for (size_t i = 0; i < GH_COUNT(type_words); i++) {
        if (gh_is_word(word, type_words[i].word)) return true;
    }
    return false;
}

// `level` is the part of a type that qualifies what the last `*` or `[` points to.
static gh_parameter_class classify_pointer(const char *type) {
    const char *level = type, *star = gh_find_outside_brackets(type, "*[");
    for (const char *next; *star == '*' && *(next = gh_find_outside_brackets(star + 1, "*[")); star = next)
        level = star + 1;
    if (star > type && star[-1] == ':') return GH_PARAMETER_OPAQUE; // to a member
    for (const char *at = level; (at = gh_find_outside_brackets(at, "c*[")) < star; at++) {
        if (gh_find_word(type, at, "const") == at) return GH_PARAMETER_CONST_POINTER;
    }
    return GH_PARAMETER_POINTER;
}

static gh_parameter_class classify(const char *type) {
    const char *parenthesis = gh_find_outside_brackets(type, "(");
    if (*parenthesis) {
        bool is_pointer = parenthesis[1] == '*' && !strstr(type, "decltype"); // to a function or an array
        return is_pointer ? GH_PARAMETER_POINTER : GH_PARAMETER_OPAQUE;
    }
    if (*gh_find_outside_brackets(type, "*[")) return classify_pointer(type);
    for (size_t i = 0; i < GH_COUNT(type_words) && !strpbrk(type, "<&") && !strstr(type, "__int128"); i++) {
        if (gh_find_word(type, type, type_words[i].word)) return type_words[i].kind;
    }
    return GH_PARAMETER_OPAQUE;
}

// Bytes and shorts often carry other types, so they are not here.
static const struct {
    const char *spellings; // each between bars
    gh_type type;
} element_types[] = {
    {"|float|float2|float3|float4|", GH_F32},
    {"|double|double2|double3|double4|", GH_F64},
    {"|__half|half|__half2|half2|c10::Half|at::Half|", GH_F16},
    {"|__nv_bfloat16|nv_bfloat16|__nv_bfloat162|nv_bfloat162|c10::BFloat16|at::BFloat16|", GH_BF16},
    {"|__nv_fp8_e4m3|", GH_F8E4M3},
    {"|__nv_fp8_e5m2|", GH_F8E5M2},
    {"|int|signedint|int32_t|", GH_I32},
    {"|unsigned|unsignedint|uint|uint32_t|", GH_U32},
    {"|long|longint|longlong|longlongint|int64_t|", GH_I64},
    {"|unsignedlong|unsignedlongint|unsignedlonglong|unsignedlonglongint|uint64_t|size_t|", GH_U64},
};

// A demangler writes `float const*` for the source's `const float *__restrict__`, so only the bare words count.
static gh_type element_of(const char *type) {
    gh_text bare = {0};
    gh_text_add(&bare, "|");
    size_t levels = 0;
    for (const char *at = type, *next; *at; at = next) {
        if (gh_starts_with(at, "std::")) at += strlen("std::");
        next = at + (*at == '[' ? strcspn(at, "]") : GH_MAX(gh_word_length(at), *at != '\0'));
        levels += *at == '*' || *at == '[';
        if (!strchr(" *[]", *at) && !is_qualifier(at)) gh_text_add_bytes(&bare, at, (size_t)(next - at));
    }
    gh_text_add(&bare, "|");
    gh_type element = GH_U8;
    for (size_t i = 0; i < GH_COUNT(element_types) && levels <= 1; i++) {
        if (strstr(element_types[i].spellings, bare.data)) element = element_types[i].type;
    }
    gh_text_free(&bare);
    return element;
}

// Where the parameter's name starts in a declaration such as `const float *x` or `int rows[]`; NULL if it has none.
static char *find_name(char *declaration) {
    char *end = declaration + (gh_find_outside_brackets(declaration, "[") - declaration);
    while (end > declaration && gh_is_blank(end[-1])) end--;
    char *name = end;
    while (name > declaration && gh_is_word_character(name[-1])) name--;
    if (name == end || is_type_word(name) || is_qualifier(name) || (name > declaration && name[-1] == ':')) return NULL;
    const char *type = declaration;
    while (is_qualifier(type)) type = gh_skip_blanks(type + gh_word_length(type));
    return type < name ? name : NULL;
}

static char *with_single_spaces(const char *begin, const char *end) {
    char *text = gh_copy_trimmed(begin, end), *to = text;
    for (const char *from = text; *from; from++) {
        if (!gh_is_blank(*from) || !gh_is_blank(from[1])) *to++ = gh_is_blank(*from) ? ' ' : *from;
    }
    *to = '\0';
    return text;
}

static gh_declared_parameter parse_parameter(const char *begin, const char *end) {
    char *declaration = with_single_spaces(begin, end);
    char *at = find_name(declaration), *name = at ? gh_copy_bytes(at, gh_word_length(at)) : NULL;
    if (at) memset(at, ' ', strlen(name));
    char *type = with_single_spaces(declaration, declaration + strlen(declaration));
    free(declaration);
    return (gh_declared_parameter){classify(type), type, name, element_of(type)};
}

// `open` is the list's opening parenthesis.
static gh_signature parse_list(const char *open) {
    gh_signature signature = {.is_known = true};
    const char *at = gh_skip_blanks(open + 1);
    if (gh_is_word(at, "void") && *gh_skip_blanks(at + strlen("void")) == ')') return signature;
    while (*at && *at != ')') {
        const char *end = gh_find_outside_brackets(at, ",=)");
        GH_PUSH(&signature.parameters, parse_parameter(at, end));
        at = gh_find_outside_brackets(end, ",)");
        at += *at == ',';
    }
    if (!*at || memchr(open, '#', (size_t)(at - open))) gh_signature_free(&signature);
    return signature;
}

gh_signature gh_signature_of_symbol(const char *symbol) {
    char *text = gh_demangle(symbol), *name = gh_demangle_name(symbol);
    char *head = gh_format("%s(", name);
    const char *start = strstr(text, head); // after any result
    gh_signature signature = start ? parse_list(start + strlen(name)) : (gh_signature){0};
    free(head);
    free(name);
    free(text);
    return signature;
}

gh_signature gh_signature_in_source(const char *code, const char *name, size_t line) {
    const char *limit = gh_find_line(code, line + 1), *list = NULL;
    for (const char *at = code; (at = gh_find_word(code, at, name)) && (!limit || at < limit); at++) {
        const char *next = gh_skip_blanks(at + strlen(name));
        if (*next == '(') list = next;
    }
    return list ? parse_list(list) : (gh_signature){0};
}

gh_signature gh_signature_merge(gh_signature of_symbol, gh_signature in_source) {
    if (!of_symbol.is_known) return in_source; // extern "C"
    for (size_t i = 0; i < of_symbol.parameters.count && of_symbol.parameters.count == in_source.parameters.count;
         i++) {
        const char *name = in_source.parameters.items[i].name;
        in_source.parameters.items[i].name = of_symbol.parameters.items[i].name;
        of_symbol.parameters.items[i].name = name;
    }
    gh_signature_free(&in_source);
    return of_symbol;
}

static bool agrees(gh_parameter_class kind, const ptx_variable *parameter) {
    bool is_float = ptx_type_is_float(parameter->type);
    if (kind == GH_PARAMETER_OPAQUE) return true;
    if (parameter->is_array) return false;
    switch (kind) {
    case GH_PARAMETER_POINTER:
    case GH_PARAMETER_CONST_POINTER: return !is_float && parameter->size == sizeof(uint64_t);
    case GH_PARAMETER_BOOL: return parameter->size == 1;
    case GH_PARAMETER_FLOAT: return is_float || parameter->type == PTX_B32 || parameter->type == PTX_B64;
    default: return !is_float;
    }
}

void gh_signature_check(gh_signature *signature, const ptx_function *function) {
    bool fits = signature->parameters.count == function->parameter_count;
    for (size_t i = 0; fits && i < function->parameter_count; i++) {
        fits = agrees(signature->parameters.items[i].kind, function->parameters[i]);
    }
    if (!fits) gh_signature_free(signature);
}

void gh_signature_free(gh_signature *signature) {
    GH_EACH (parameter, &signature->parameters) {
        free((char *)parameter->type);
        free((char *)parameter->name);
    }
    GH_VEC_FREE(&signature->parameters);
    signature->is_known = false;
}
