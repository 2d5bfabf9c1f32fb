#include "runtime/base/words.h"

void gh_words_take(gh_words *words, char *word) { GH_PUSH(words, word); }

void gh_words_add(gh_words *words, const char *word) { gh_words_take(words, gh_copy_string(word)); }

void gh_words_add_all(gh_words *words, const gh_words *more) {
    GH_EACH (word, more) gh_words_add(words, *word);
}

bool gh_words_contain(const gh_words *words, const char *word) {
    GH_EACH (other, words) {
        if (strcmp(*other, word) == 0) return true;
    }
    return false;
}

void gh_words_free(gh_words *words) {
    GH_EACH (word, words) free(*word);
    GH_VEC_FREE(words);
}
