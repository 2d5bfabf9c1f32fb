// Any bytes are either refused as a build, or give PTX that can be outlined, linked and searched within its own bounds.
#include "runtime/compile/fatbin.h"
#include "runtime/compile/linker.h"
#include "runtime/compile/outline.h"
#include "runtime/compile/places.h"
#include "spec/fuzz/fuzz.h"

enum { MAX_UNPACKED_BYTES = 1 << 22 }; // libFuzzer takes a large allocation for a fault

static void read_ptx(const char *ptx) {
    const char *end = ptx + strlen(ptx), *previous = ptx;
    gh_definition found;
    for (const char *cursor = ptx; gh_next_definition(&cursor, &found); previous = found.end) {
        if (found.begin < previous || found.name < found.begin || found.name + found.name_length > found.end ||
            found.end > end)
            abort();
    }
    free(gh_without_other_kernels(ptx, "k"));
    char *units[] = {(char *)ptx, (char *)ptx + (end - ptx) / 2, (char *)ptx};
    free(gh_link_ptx(&(gh_words){units, GH_COUNT(units), GH_COUNT(units)}));
    gh_source_places places = gh_places_of(ptx, (size_t)(end - ptx) % 64);
    gh_places_free(&places);
}

static bool is_refused(gh_status status) {
    bool refused = status;
    if (status && status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED) abort();
    gh_report_free(status);
    return refused;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gh_device_code code;
    bool refused = is_refused(gh_device_code_read("input", (gh_bytes){data, size}, 80, &code));
    if (!refused && !code.units.count) abort();
    GH_EACH (unit, &code.units) {
        gh_text ptx = {0};
        if (unit->size <= MAX_UNPACKED_BYTES && !is_refused(gh_unpack_ptx("input", unit, &ptx))) read_ptx(ptx.data);
        gh_text_free(&ptx);
    }
    gh_device_code_free(&code);
    return 0;
}
