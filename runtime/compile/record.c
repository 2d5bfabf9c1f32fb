#include "runtime/compile/record.h"

#include <xxhash.h>

gh_digest gh_digest_of(const void *bytes, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (gh_digest){hash.low64, hash.high64};
}

void gh_record_add_number(gh_text *record, uint64_t number) { gh_text_add_bytes(record, &number, sizeof number); }

void gh_record_add(gh_text *record, const void *bytes, size_t size) {
    gh_record_add_number(record, size);
    if (size) gh_text_add_bytes(record, bytes, size);
}

void gh_record_add_string(gh_text *record, const char *string) {
    gh_record_add(record, string, string ? strlen(string) : 0);
}

void gh_record_add_words(gh_text *record, const gh_words *words) {
    gh_record_add_number(record, words->count);
    GH_EACH (word, words) gh_record_add_string(record, *word);
}

static gh_bytes read_bytes(gh_record_reader *reader, uint64_t size) {
    reader->failed |= size > (uint64_t)(reader->end - reader->next);
    if (reader->failed) return (gh_bytes){"", 0};
    reader->next += size;
    return (gh_bytes){reader->next - size, size};
}

uint64_t gh_record_read_number(gh_record_reader *reader) {
    uint64_t number = 0;
    gh_bytes bytes = read_bytes(reader, sizeof number);
    memcpy(&number, bytes.data, bytes.size);
    return number;
}

gh_bytes gh_record_read(gh_record_reader *reader) { return read_bytes(reader, gh_record_read_number(reader)); }

char *gh_record_read_string(gh_record_reader *reader) {
    gh_bytes bytes = gh_record_read(reader);
    return gh_copy_bytes(bytes.data, bytes.size);
}

void gh_record_read_words(gh_record_reader *reader, gh_words *out) {
    for (uint64_t left = gh_record_read_number(reader); left && !reader->failed; left--) {
        gh_words_take(out, gh_record_read_string(reader));
    }
}
