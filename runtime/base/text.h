// Building strings.
#pragma once

#include <locale.h>
#include <stdarg.h>

#include "runtime/base/memory.h"

// All zeros is empty. Once anything has been added, `data` ends in a NUL that `length` does not count.
typedef struct gh_text {
    char *data;
    size_t length, capacity;
} gh_text;

void gh_text_add_bytes(gh_text *text, const void *bytes, size_t size);
void gh_text_add(gh_text *text, const char *string);
GH_PRINTF(2, 3) void gh_text_printf(gh_text *text, const char *format, ...);
GH_PRINTF(2, 0) void gh_text_vprintf(gh_text *text, const char *format, va_list arguments);
// Adds bytes of unknown origin so that they stay text on a terminal and in XML: newlines, tabs and valid UTF-8 as they
// are; other control characters and broken UTF-8 as \xNN.
void gh_text_add_printable(gh_text *text, const void *bytes, size_t size);
// Hands the string to the caller, never NULL, and leaves `text` empty.
char *gh_text_take(gh_text *text);
void gh_text_free(gh_text *text);

// A new string, which the caller frees.
GH_PRINTF(1, 2) char *gh_format(const char *format, ...);
// The one copy of `string` that lasts as long as the process; NULL for NULL. For names and source positions.
const char *gh_intern(const char *string);

// The C locale, for whatever must not follow the one that a script has set. It lasts as long as the process.
locale_t gh_c_locale(void);

static inline bool gh_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
