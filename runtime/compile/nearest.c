#include "runtime/compile/nearest.h"

#include "runtime/compile/lexing.h"

enum { MAX_SHOWN = 5, MAX_COMPARED = 128 };

typedef struct scored_name {
    const char *name;
    size_t score;
} scored_name;

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    a_length = GH_MIN(a_length, (size_t)MAX_COMPARED);
    b_length = GH_MIN(b_length, (size_t)MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++) row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (strncasecmp_l(&a[i - 1], &b[j - 1], 1, gh_c_locale()) != 0);
            diagonal = row[j];
            row[j] = GH_MIN(replaced, GH_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

static size_t score(const char *wanted, const char *name) {
    const char *a = gh_unqualified_name(wanted), *b = gh_unqualified_name(name);
    return edit_distance(a, gh_word_length(a), b, gh_word_length(b)) * (MAX_COMPARED + 1) +
           edit_distance(wanted, strlen(wanted), name, strlen(name));
}

static int best_first(const void *a, const void *b) {
    const scored_name *first = a, *second = b;
    return first->score != second->score ? (first->score < second->score ? -1 : 1) : strcmp(first->name, second->name);
}

void gh_add_nearest_names(gh_text *out, const char *wanted, const gh_words *names) {
    scored_name *scored = gh_alloc(names->count, sizeof(scored_name));
    for (size_t i = 0; i < names->count; i++)
        scored[i] = (scored_name){names->items[i], score(wanted, names->items[i])};
    qsort(scored, names->count, sizeof(scored_name), best_first);
    for (size_t i = 0, shown = 0; i < names->count && shown < MAX_SHOWN; i++) {
        if (i > 0 && strcmp(scored[i].name, scored[i - 1].name) == 0) continue;
        gh_text_printf(out, "%s%s", shown++ ? ", " : "", scored[i].name);
    }
    free(scored);
}
