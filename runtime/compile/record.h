// Byte strings in a row, each after its length: the form of cache keys and cache entries.
#pragma once

#include "runtime/base/files.h"
#include "runtime/base/words.h"

typedef struct gh_digest {
    uint64_t low, high;
} gh_digest;

gh_digest gh_digest_of(const void *bytes, size_t size);

static inline bool gh_same_digest(gh_digest a, gh_digest b) { return a.low == b.low && a.high == b.high; }

void gh_record_add(gh_text *record, const void *bytes, size_t size);
// NULL counts as an empty string.
void gh_record_add_string(gh_text *record, const char *string);
void gh_record_add_number(gh_text *record, uint64_t number);
void gh_record_add_words(gh_text *record, const gh_words *words);

// A read past the end sets `failed` and gives an empty value.
typedef struct gh_record_reader {
    const char *next, *end;
    bool failed;
} gh_record_reader;

gh_bytes gh_record_read(gh_record_reader *reader);
// A new string.
char *gh_record_read_string(gh_record_reader *reader);
uint64_t gh_record_read_number(gh_record_reader *reader);
void gh_record_read_words(gh_record_reader *reader, gh_words *out);
