#include "runtime/compile/places.h"

#include "runtime/compile/lexing.h"

enum { MAX_PLACES = 32 };

typedef struct position {
    unsigned long file, line, column;
} position;

typedef struct loc_directive {
    position own, call; // `call.line` is 0 if it was not inlined
} loc_directive;

static position read_position(const char *text) {
    char *at;
    position place = {.file = strtoul(text, &at, 10)};
    place.line = strtoul(at, &at, 10);
    place.column = strtoul(at, NULL, 10);
    return place;
}

static const char *in_line(const char *line, const char *word) {
    return memmem(line, strcspn(line, "\n"), word, strlen(word));
}

// A new string; NULL if no .file directive has that number.
static char *path_of(const char *ptx, unsigned long file) {
    for (char *at = strstr(ptx, ".file"); at; at = strstr(at, ".file")) {
        if (strtoul(at + strlen(".file"), &at, 10) != file) continue;
        const char *quote = gh_skip_blanks(at);
        if (*quote == '"') return gh_copy_bytes(quote + 1, strcspn(quote + 1, "\"\n"));
    }
    return NULL;
}

gh_source_places gh_places_of(const char *ptx, size_t line) {
    GH_VEC(loc_directive) seen = {0}; // in the function that holds the line
    const char *at = ptx;
    for (size_t number = 1; at && number <= line; number++, at = gh_find_line(at, 2)) {
        const char *start = at + strspn(at, " \t"), *call = NULL;
        if (in_line(at, ".entry") || in_line(at, ".func")) seen.count = 0;
        if (!gh_is_word(start, ".loc")) continue;
        call = in_line(start, "inlined_at");
        GH_PUSH(&seen, (loc_directive){read_position(start + strlen(".loc")),
                                       call ? read_position(call + strlen("inlined_at")) : (position){0}});
    }
    gh_source_places places = {0};
    position wanted = seen.count ? seen.items[seen.count - 1].own : (position){0};
    for (size_t left = seen.count, depth = 0; wanted.line && depth < MAX_PLACES; depth++) {
        char *path = path_of(ptx, wanted.file);
        if (path) GH_PUSH(&places, (gh_source_place){path, (int)wanted.line});
        while (left && memcmp(&seen.items[left - 1].own, &wanted, sizeof wanted) != 0) left--;
        wanted = left ? seen.items[--left].call : (position){0};
    }
    GH_VEC_FREE(&seen);
    return places;
}

void gh_places_free(gh_source_places *places) {
    GH_EACH (place, places) free(place->path);
    GH_VEC_FREE(places);
}
