#include "runtime/base/encoding.h"

#define STARTS_WITH(text, mark) ((text)->length >= sizeof(mark) - 1 && !memcmp((text)->data, mark, sizeof(mark) - 1))

// Without a mark, UTF-16 shows in the NUL beside each ASCII character.
static bool has_every_other_nul(const gh_text *text) {
    enum { SAMPLE = 8 };
    if (text->length < SAMPLE) return false;
    for (size_t i = 1; i < SAMPLE; i++) {
        if (!text->data[i] == !text->data[i - 1]) return false;
    }
    return true;
}

static const char *wide_encoding(const gh_text *text) {
    if (STARTS_WITH(text, "\xFF\xFE\0\0") || STARTS_WITH(text, "\0\0\xFE\xFF")) return "UTF-32";
    return STARTS_WITH(text, "\xFF\xFE") || STARTS_WITH(text, "\xFE\xFF") || has_every_other_nul(text) ? "UTF-16"
                                                                                                       : NULL;
}

gh_status gh_text_decode(const char *name, gh_text *text) {
    const char *encoding = wide_encoding(text);
    if (encoding) return gh_fail(GH_BAD_FORMAT, "%s is %s; save it as UTF-8", name, encoding);
    size_t from = STARTS_WITH(text, "\xEF\xBB\xBF") ? 3 : 0, to = 0;
    if (!text->length || (!from && !memchr(text->data, '\r', text->length))) return NULL;
    for (; from < text->length; from++) {
        char byte = text->data[from];
        from += byte == '\r' && text->data[from + 1] == '\n';
        text->data[to++] = (char)(byte == '\r' ? '\n' : byte);
    }
    text->data[text->length = to] = '\0';
    return NULL;
}
