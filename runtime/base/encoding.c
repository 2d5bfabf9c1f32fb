#include "runtime/base/encoding.h"

#define STARTS_WITH(text, mark) ((text)->length >= sizeof(mark) - 1 && !memcmp((text)->data, mark, sizeof(mark) - 1))

gh_status gh_text_decode(const char *name, gh_text *text) {
    if (STARTS_WITH(text, "\xFF\xFE") || STARTS_WITH(text, "\xFE\xFF"))
        return gh_fail(GH_BAD_FORMAT, "%s is UTF-16 or UTF-32; save it as UTF-8", name);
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
