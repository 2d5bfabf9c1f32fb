#include "runtime/base/text.h"

#include <pthread.h>
#include <stdio.h>

#include "runtime/base/assert.h"
#include "runtime/base/map.h"

static char *make_room(gh_text *text, size_t size) {
    GH_ASSERT(text->data || !text->length);
    text->data = gh_grow(text->data, &text->capacity, text->length + size + 1, 1);
    return text->data + text->length;
}

void gh_text_add_bytes(gh_text *text, const void *bytes, size_t size) {
    char *end = make_room(text, size);
    if (size) memcpy(end, bytes, size);
    end[size] = '\0';
    text->length += size;
}

void gh_text_add(gh_text *text, const char *string) { gh_text_add_bytes(text, string, strlen(string)); }

void gh_text_vprintf(gh_text *text, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int size = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (size < 0) gh_out_of_host_memory();
    vsnprintf(make_room(text, (size_t)size), (size_t)size + 1, format, arguments);
    text->length += (size_t)size;
}

void gh_text_printf(gh_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(text, format, arguments);
    va_end(arguments);
}

// The length of the printable character at `bytes`, or 0.
static size_t printable_length(const uint8_t *bytes, size_t size) {
    static const uint32_t least[] = {0, 0, 0xA0, 0x800, 0x10000}; // refuses overlong forms and the C1 controls
    uint8_t lead = bytes[0];
    if (lead < 0x80) return (lead >= ' ' && lead != 0x7F) || lead == '\n' || lead == '\t';
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || length > size) return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || surrogate || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF ? 0 : length;
}

void gh_text_add_printable(gh_text *text, const void *bytes, size_t size) {
    const uint8_t *source = bytes;
    gh_text_add(text, "");
    for (size_t at = 0; at < size;) {
        size_t length = printable_length(source + at, size - at);
        gh_text_add_bytes(text, source + at, length);
        if (!length) gh_text_printf(text, "\\x%02X", source[at++]);
        at += length;
    }
}

char *gh_text_take(gh_text *text) {
    char *string = text->data ? text->data : gh_copy_string("");
    *text = (gh_text){0};
    return string;
}

void gh_text_free(gh_text *text) {
    free(text->data);
    *text = (gh_text){0};
}

char *gh_format(const char *format, ...) {
    gh_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return gh_text_take(&text);
}

const char *gh_intern(const char *string) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static gh_map strings;
    if (!string) return NULL;
    size_t length = strlen(string);
    pthread_mutex_lock(&lock);
    char *copy = gh_map_get(&strings, string, length);
    if (!copy) {
        copy = gh_copy_string(string);
        gh_map_set(&strings, string, length, copy);
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale) gh_out_of_host_memory();
}

locale_t gh_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return c_locale;
}
