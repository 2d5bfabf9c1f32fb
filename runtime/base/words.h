// Lists of strings.
#pragma once

#include "runtime/base/text.h"

// Owns its strings.
typedef GH_VEC(char *) gh_words;

// Takes `word`.
void gh_words_take(gh_words *words, char *word);
void gh_words_add(gh_words *words, const char *word);
void gh_words_add_all(gh_words *words, const gh_words *more);
bool gh_words_contain(const gh_words *words, const char *word);
void gh_words_free(gh_words *words);
