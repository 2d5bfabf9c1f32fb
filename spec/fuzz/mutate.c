// Drives a fuzz target without libFuzzer: each file named, then mutations of it that are the same on every run.
#include <stdio.h>

#include "runtime/base/files.h"
#include "runtime/base/rng.h"
#include "spec/fuzz/fuzz.h"

enum { LARGEST_SEED = 1 << 24, BYTES_IN_ALL = 1 << 24, MOST_ROUNDS = 2000, MOST_EDITS = 4, LONGEST_RUN = 16 };

// Returns the new size, which is no larger.
static size_t edit(uint8_t *data, size_t size, uint64_t *rng) {
    size_t at = gh_rng_next(rng) % size, from = gh_rng_next(rng) % size;
    size_t run = 1 + gh_rng_next(rng) % GH_MIN(LONGEST_RUN, size - GH_MAX(at, from));
    switch (gh_rng_next(rng) % 8) {
    case 0: return at;
    case 1: memmove(data + at, data + at + run, size - at - run); return size - run;
    case 2: memmove(data + at, data + from, run); return size;
    case 3: memset(data + at, data[at], run); return size;
    case 4: data[at] = (uint8_t)gh_rng_next(rng); return size;
    case 5: data[at] = data[from]; return size;
    default: data[at] ^= 1U << gh_rng_next(rng) % 8; return size;
    }
}

__attribute__((weak)) size_t fuzz_most_rounds(void) { return MOST_ROUNDS; }

static size_t inputs, useless_inputs;

// The copy has the exact size, so that a sanitizer sees any read past its end.
static void run_on_copy(const void *data, size_t size) {
    uint8_t *copy = memcpy(gh_alloc(size, 1), data, size);
    inputs++;
    useless_inputs += LLVMFuzzerTestOneInput(copy, size) < 0;
    free(copy);
}

static void run_on_mutations(const gh_text *seed, size_t rounds) {
    uint64_t rng = seed->length;
    for (size_t round = 0; round < rounds; round++) {
        uint8_t *data = gh_copy_bytes(seed->data, seed->length);
        size_t size = seed->length;
        for (size_t edits = 1 + round % MOST_EDITS; edits > 0 && size > 0; edits--) {
            size = LLVMFuzzerCustomMutator
                       ? LLVMFuzzerCustomMutator(data, size, seed->length, (unsigned)gh_rng_next(&rng))
                       : edit(data, size, &rng);
        }
        run_on_copy(data, size);
        free(data);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s FILE...\n", argv[0]);
        return 2;
    }
    for (int i = 1; i < argc; i++) {
        gh_text seed = {0};
        gh_status status = gh_file_read(argv[i], LARGEST_SEED, &seed);
        fprintf(stderr, "%s\n", status ? status->message : argv[i]);
        if (status) exit(2);
        run_on_copy(seed.data, seed.length);
        run_on_mutations(&seed, GH_MIN(fuzz_most_rounds(), BYTES_IN_ALL / (size_t)(argc - 1) / (seed.length + 1)));
        gh_text_free(&seed);
    }
    if (!LLVMFuzzerCustomMutator) return 0;
    fprintf(stderr, "%zu of %zu inputs were of use\n", inputs - useless_inputs, inputs);
    return 2 * useless_inputs > inputs;
}
