// Directives that do not change what the code means: source positions, debugging sections and pragmas.
#include "runtime/ptx/debug.h"

#include "runtime/ptx/parser.h"

typedef struct full_location {
    ptx_location location;
    const char *inlined_label;
} full_location;

const char *ptx_inlined_label(const ptx_location *location) { return ((const full_location *)location)->inlined_label; }

// A .loc may use a number before .file names it.
static ptx_file *parse_file_number(ptx_parser *p) {
    uint32_t number = ptx_expect_u32(p, "a file number");
    ptx_file *file = gh_map_get(&p->files_by_number, &number, sizeof number);
    if (file) return file;
    file = GH_ARENA_NEW(p->arena, ptx_file);
    file->number = number;
    gh_map_set(&p->files_by_number, &number, sizeof number, file);
    GH_PUSH(&p->files, file);
    return file;
}

// Decodes the escape after a backslash and moves past it. An unknown one leaves the backslash, as in a Windows path.
static char unescape(const char **at) {
    static const char letters[] = "\\\"ntrbf", meanings[] = "\\\"\n\t\r\b\f";
    const char *letter = strchr(letters, **at);
    if (letter) {
        ++*at;
        return meanings[letter - letters];
    }
    unsigned code = 0, digits = 0;
    for (; digits < 3 && **at >= '0' && **at <= '7'; digits++) code = code * 8 + (unsigned)(*(*at)++ - '0');
    return (char)(digits ? code : '\\');
}

static const char *parse_path(ptx_parser *p) {
    ptx_token string = ptx_expect_token(p, TOKEN_STRING, "a path in quotes");
    char *path = gh_arena_alloc(p->arena, string.length + 1), *out = path;
    for (const char *at = string.start + 1; at + 1 < string.start + string.length;) {
        char c = *at++;
        if (c == '\\') c = unescape(&at);
        *out++ = c;
    }
    return path;
}

// file = integer string string? ("," timestamp ("," size)?)?, where two strings are a folder and a name
static void parse_file(ptx_parser *p) {
    ptx_file *file = parse_file_number(p);
    file->path = parse_path(p);
    if (p->token.kind == TOKEN_STRING) {
        const char *name = parse_path(p);
        p->word.length = 0;
        gh_text_printf(&p->word, "%s/%s", file->path, name);
        file->path = name[0] == '/' ? name : gh_arena_string(p->arena, p->word.data, p->word.length);
    }
    file->is_library = ptx_is_library_path(file->path);
    while (ptx_accept(p, ',')) ptx_parse_integer(p);
}

// position = file-number line column
static ptx_location *parse_position(ptx_parser *p, uint32_t key[3]) {
    ptx_location *location = &GH_ARENA_NEW(p->arena, full_location)->location;
    location->file = parse_file_number(p);
    key[0] = location->file->number;
    key[1] = location->line = ptx_expect_u32(p, "a line number");
    key[2] = location->column = ptx_expect_u32(p, "a column number");
    return location;
}

// inlining = "function_name" label offset "," "inlined_at" position
// The position stands for the latest .loc that had it, which may itself have been inlined.
static const ptx_location *parse_inlining(ptx_parser *p, full_location *inlined) {
    if (!ptx_accept_word(p, "function_name")) ptx_fail_expecting(p, "function_name");
    if (p->token.kind == TOKEN_NAME)
        inlined->inlined_label = gh_arena_string(p->arena, p->token.start, p->token.length);
    if (!ptx_accept(p, TOKEN_DOTTED)) ptx_expect_token(p, TOKEN_NAME, "a label");
    ptx_parse_offset(p);
    ptx_expect(p, ',');
    if (!ptx_accept_word(p, "inlined_at")) ptx_fail_expecting(p, "inlined_at");
    uint32_t key[3];
    const ptx_location *call = parse_position(p, key), *earlier = gh_map_get(&p->locations, key, sizeof key);
    return earlier ? earlier : call;
}

// loc = position ("," inlining)?
// Within inline assembly, LLVM counts on through the assembly's lines as if they were the source's. The .loc before it
// has the true place.
static void parse_loc(ptx_parser *p) {
    bool is_false = p->lexer.in_inline_asm && p->location;
    uint32_t key[3];
    ptx_location *location = parse_position(p, key);
    if (ptx_accept(p, ',')) location->inlined_at = parse_inlining(p, (full_location *)location);
    if (is_false) return;
    gh_map_set(&p->locations, key, sizeof key, location);
    p->location = location;
}

// section = name "{" anything "}"
static void skip_section(ptx_parser *p) {
    if (!ptx_accept(p, TOKEN_NAME)) ptx_expect_token(p, TOKEN_DOTTED, "the section's name");
    while (ptx_accept(p, TOKEN_DOTTED)) continue;
    if (p->token.kind == '{') ptx_skip_to_brace(&p->lexer);
    ptx_expect(p, '{');
    ptx_expect(p, '}');
}

// pragma = string ("," string)* ";"
static void skip_pragma(ptx_parser *p) {
    do ptx_expect_token(p, TOKEN_STRING, "a string");
    while (ptx_accept(p, ','));
    ptx_expect(p, ';');
}

bool ptx_accept_annotation(ptx_parser *p) {
    if (ptx_accept_word(p, ".loc"))
        parse_loc(p);
    else if (ptx_accept_word(p, ".file"))
        parse_file(p);
    else if (ptx_accept_word(p, ".section"))
        skip_section(p);
    else if (ptx_accept_word(p, ".pragma"))
        skip_pragma(p);
    else
        return false;
    return true;
}
