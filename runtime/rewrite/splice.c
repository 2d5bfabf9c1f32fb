#include "runtime/rewrite/splice.h"

void rw_replace(rw_splicer *splicer, uint32_t begin, uint32_t end) {
    GH_PUSH(&splicer->edits, (rw_edit){begin, end, splicer->added.length, 0, false});
    gh_text_add(&splicer->added, " ");
}

void rw_insert_first(rw_splicer *splicer, uint32_t at) {
    rw_insert(splicer, at);
    splicer->edits.items[splicer->edits.count - 1].is_first = true;
}

void rw_write(rw_splicer *splicer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(&splicer->added, format, arguments);
    va_end(arguments);
}

ptx_lexer rw_lexer_at(const ptx_module *module, uint32_t at) {
    return (ptx_lexer){.begin = module->text, .at = module->text + at, .end = module->text + module->text_size};
}

void rw_copy(rw_splicer *splicer, uint32_t begin, uint32_t end) {
    ptx_lexer lexer = rw_lexer_at(splicer->module, begin);
    const char *previous_end = NULL;
    bool is_in_location = false;
    for (ptx_token token; (token = ptx_next_token(&lexer)).kind != TOKEN_END && rw_place_of(&lexer) <= end;) {
        // Between instructions, only a directive or a brace can follow a .loc.
        if (token.kind == TOKEN_DOTTED || token.kind == '{' || token.kind == '}')
            is_in_location = token.length == strlen(".loc") && memcmp(token.start, ".loc", token.length) == 0;
        if (is_in_location) continue;
        if (previous_end && token.start != previous_end) gh_text_add(&splicer->added, " ");
        gh_text_add_bytes(&splicer->added, token.start, token.length);
        previous_end = lexer.at;
    }
    gh_text_add(&splicer->added, " ");
}

static int by_place(const void *left, const void *right) {
    const rw_edit *a = left, *b = right;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    if (a->is_first != b->is_first) return a->is_first ? -1 : 1;
    // What replaces the text at a place comes after what is inserted there.
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return a->start < b->start ? -1 : 1;
}

void rw_splicer_finish(rw_splicer *splicer, gh_text *out) {
    const char *text = splicer->module->text;
    rw_edit *edits = splicer->edits.items;
    size_t count = splicer->edits.count, done = 0;
    for (size_t i = 0; i < count; i++) edits[i].stop = i + 1 < count ? edits[i + 1].start : splicer->added.length;
    if (count) qsort(edits, count, sizeof *edits, by_place);
    GH_EACH (edit, &splicer->edits) {
        gh_text_add_bytes(out, text + done, edit->begin - done);
        gh_text_add_bytes(out, splicer->added.data + edit->start, edit->stop - edit->start);
        for (done = edit->begin; done < edit->end; done++)
            if (text[done] == '\n') gh_text_add(out, "\n");
    }
    gh_text_add_bytes(out, text + done, splicer->module->text_size - done);
    GH_VEC_FREE(&splicer->edits);
    gh_text_free(&splicer->added);
}
