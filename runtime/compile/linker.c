// The units are cut into their top-level statements, and each symbol gets one of them: a strong definition before a
// weak one, and that before a declaration. PTX wants a name declared before its use, so the result has the functions'
// prototypes, then the variables, each after those that its initialiser names, and then the functions' bodies.
//
// Three things are private to a unit, and are renamed: a symbol without linkage whose name another unit has too, the
// numbers of source files, and the labels of strings that `.loc` refers to.
#include "runtime/compile/linker.h"

#include "runtime/base/map.h"
#include "runtime/compile/lexing.h"

#define STRING_LABEL "$L__info_string"

enum { MAX_INITIALISER_DEPTH = 1000 };

typedef struct statement {
    gh_statement text;
    size_t unit;
    bool is_written;
} statement;

typedef struct linker {
    GH_VEC(statement) statements;
    gh_map shared;     // a name with linkage, to its chosen statement
    gh_map *privates;  // for each unit: a name without linkage, to its chosen statement
    gh_map first_use;  // any name, to the first statement that has it
    gh_map clashes;    // the names that several units have
    size_t unit_count; // file N of unit U becomes file N * unit_count + U
    gh_text out;
} linker;

static bool is_symbol(const gh_statement *text) { return text->kind <= GH_STATEMENT_VARIABLE && text->name; }

gh_strength gh_strength_of(const gh_statement *text) {
    if (!text->is_definition) return GH_DECLARED;
    return gh_is_word(text->begin, ".weak") || gh_is_word(text->begin, ".common") ? GH_WEAK : GH_STRONG;
}

bool gh_is_device_runtime(const char *ptx) {
    for (gh_statement each; gh_next_statement(&ptx, &each);) {
        if (each.name && each.is_definition && gh_is_word(each.name, "cudaLaunchDevice")) return true;
    }
    return false;
}

static void choose(linker *self, statement *each) {
    const gh_statement *text = &each->text;
    gh_map *table = text->has_linkage ? &self->shared : &self->privates[each->unit];
    const statement *rival = gh_map_get(table, text->name, text->name_length);
    if (!rival || gh_strength_of(text) > gh_strength_of(&rival->text))
        gh_map_set(table, text->name, text->name_length, each);
    const statement *first = gh_map_get(&self->first_use, text->name, text->name_length);
    if (!first) gh_map_set(&self->first_use, text->name, text->name_length, each);
    if (first && first->unit != each->unit) gh_map_set(&self->clashes, text->name, text->name_length, each);
}

// The statement that a word means in a unit, or NULL.
static statement *resolve(const linker *self, size_t unit, const char *word, size_t length) {
    statement *own = gh_map_get(&self->privates[unit], word, length);
    return own ? own : gh_map_get(&self->shared, word, length);
}

static bool is_chosen(const linker *self, const statement *each) {
    return is_symbol(&each->text) && resolve(self, each->unit, each->text.name, each->text.name_length) == each;
}

static bool needs_new_name(const linker *self, size_t unit, const char *word, size_t length) {
    return gh_starts_with(word, STRING_LABEL) ||
           (gh_map_get(&self->clashes, word, length) && gh_map_get(&self->privates[unit], word, length));
}

static void write_text(linker *self, size_t unit, const char *at, const char *end) {
    bool wants_file = false;
    for (const char *next; at < end; at = next) {
        next = gh_next_ptx_token(at);
        next = GH_MIN(next, end);
        size_t length = (size_t)(next - at);
        if (wants_file && *at >= '0' && *at <= '9') {
            gh_text_printf(&self->out, "%lu", strtoul(at, NULL, 10) * self->unit_count + unit);
        } else {
            gh_text_add_bytes(&self->out, at, length);
            if (gh_is_word_character(*at) && needs_new_name(self, unit, at, length))
                gh_text_printf(&self->out, GH_UNIT_SUFFIX "%zu", unit);
        }
        if (!gh_is_blank(*at))
            wants_file = gh_is_word(at, ".loc") || gh_is_word(at, ".file") || gh_is_word(at, "inlined_at");
    }
}

static void write_statement(linker *self, const statement *each) {
    write_text(self, each->unit, each->text.begin, each->text.end);
    gh_text_add(&self->out, "\n");
}

static void write_variable(linker *self, statement *variable, unsigned depth) {
    if (variable->is_written || depth > MAX_INITIALISER_DEPTH) return;
    variable->is_written = true;
    for (const char *at = variable->text.name; at < variable->text.end; at = gh_next_ptx_token(at)) {
        statement *named = gh_is_word_character(*at) ? resolve(self, variable->unit, at, gh_word_length(at)) : NULL;
        if (named && named->text.kind == GH_STATEMENT_VARIABLE) write_variable(self, named, depth + 1);
    }
    write_statement(self, variable);
}

// A kernel's prototype ends with its parameters: it may not have the directives that tune it.
static void write_prototype(linker *self, const statement *function) {
    const gh_statement *text = &function->text;
    const char *end = text->body ? text->body : text->end;
    if (text->body && text->kind == GH_STATEMENT_KERNEL) {
        const char *closing = memrchr(text->name, ')', (size_t)(end - text->name));
        end = closing ? closing + 1 : text->name + text->name_length;
    }
    write_text(self, function->unit, text->begin, end);
    gh_text_add(&self->out, text->body ? ";\n" : "\n");
}

// The line of that directive with the highest number: `.version 9.0`, or `.target sm_90a`.
static void write_newest(linker *self, const char *directive) {
    const statement *newest = NULL;
    unsigned long highest = 0;
    GH_EACH (each, &self->statements) {
        if (!gh_is_word(each->text.begin, directive)) continue;
        char *rest;
        unsigned long number = strtoul(each->text.begin + strcspn(each->text.begin, "0123456789\n"), &rest, 10) * 100;
        number += *rest == '.' ? strtoul(rest + 1, NULL, 10) : *rest == 'a' || *rest == 'f';
        if (newest && number <= highest) continue;
        newest = each;
        highest = number;
    }
    if (newest) write_statement(self, newest);
}

static bool is_string_section(const gh_statement *text) {
    return gh_is_word(text->begin, ".section") && text->body &&
           gh_is_word(gh_skip_blanks(text->begin + strlen(".section")), ".debug_str");
}

static void write_sections(linker *self) {
    gh_text_add(&self->out, ".section .debug_str {\n");
    GH_EACH (each, &self->statements) {
        if (is_string_section(&each->text)) write_text(self, each->unit, each->text.body + 1, each->text.end - 1);
    }
    // The assembler wants these of a module that was compiled with -G.
    gh_text_add(&self->out, "\n}\n.section .debug_abbrev { }\n.section .debug_info { }\n");
}

static void write_module(linker *self) {
    write_newest(self, ".version");
    write_newest(self, ".target");
    write_newest(self, ".address_size");
    GH_EACH (each, &self->statements) {
        if (each->text.kind != GH_STATEMENT_VARIABLE && is_chosen(self, each)) write_prototype(self, each);
    }
    GH_EACH (each, &self->statements) {
        if (each->text.kind == GH_STATEMENT_VARIABLE && is_chosen(self, each)) write_variable(self, each, 0);
    }
    GH_EACH (each, &self->statements) {
        const gh_statement *text = &each->text;
        bool is_body = text->kind != GH_STATEMENT_VARIABLE && text->body && is_chosen(self, each);
        if (is_body || gh_is_word(text->begin, ".file") || gh_is_word(text->begin, ".alias"))
            write_statement(self, each);
    }
    write_sections(self);
}

char *gh_link_ptx(const gh_words *units) {
    linker self = {.privates = gh_alloc(units->count, sizeof(gh_map)), .unit_count = units->count};
    for (size_t unit = 0; unit < units->count; unit++) {
        gh_statement text;
        for (const char *cursor = units->items[unit]; gh_next_statement(&cursor, &text);)
            GH_PUSH(&self.statements, (statement){text, unit, false});
    }
    GH_EACH (each, &self.statements) {
        if (is_symbol(&each->text)) choose(&self, each);
    }
    write_module(&self);
    for (size_t unit = 0; unit < units->count; unit++) gh_map_clear(&self.privates[unit], NULL);
    gh_map_clear(&self.shared, NULL);
    gh_map_clear(&self.first_use, NULL);
    gh_map_clear(&self.clashes, NULL);
    GH_VEC_FREE(&self.statements);
    free(self.privates);
    return gh_text_take(&self.out);
}
