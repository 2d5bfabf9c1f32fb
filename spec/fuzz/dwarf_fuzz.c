// Any debugging information is refused, or gives layouts whose parts all lie within their owners.
#include "runtime/base/rng.h"
#include "runtime/ptx/layout.h"
#include "runtime/ptx/section.h"
#include "spec/fuzz/fuzz.h"

enum { MOST_FUNCTIONS = 4, MOST_PARAMETERS = 3, EDITS = 16 };

static void check_layout(const gh_layout *layout) {
    if (!layout->name) abort();
    if (layout->item && layout->size != layout->count * layout->item->size) abort();
    if (layout->item) check_layout(layout->item);
    GH_EACH (member, &layout->members) {
        uint64_t bits = member->bits ? member->bits : member->layout->is_empty ? 0 : 8 * member->layout->size;
        if (member->bit_offset > 8 * layout->size || bits > 8 * layout->size - member->bit_offset) abort();
        check_layout(member->layout);
    }
}

static bool is_refused(gh_status status) {
    if (status && status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED && status->kind != GH_NOT_FOUND)
        abort();
    bool refused = status;
    gh_report_free(status);
    return refused;
}

// Takes `debug`.
static void check_functions(dwarf *debug) {
    const dwarf_entry *entry;
    for (size_t i = 0, functions = 0; functions < MOST_FUNCTIONS && (entry = dwarf_entry_at(debug, i)); i++) {
        const char *name = dwarf_tag(entry) == DW_TAG_subprogram ? dwarf_string(entry, DW_AT_name) : NULL;
        functions += name != NULL;
        for (size_t count = 1; name && count <= MOST_PARAMETERS; count++) {
            gh_layout *layout;
            if (!is_refused(gh_layout_of_parameter(debug, name, 0, count, &layout))) check_layout(layout);
            gh_layout_free(layout);
        }
    }
    dwarf_free(debug);
}

// Most edits to the text only break its syntax, so the sections' bytes are edited too.
static void check_edited_sections(const char *text, size_t size, uint64_t rng) {
    for (int i = 0; i < EDITS; i++) {
        dwarf_sections sections;
        if (is_refused(dwarf_find_sections(text, size, &sections))) return;
        gh_text *parts[] = {&sections.abbreviations.bytes, &sections.info.bytes, &sections.info.bytes,
                            &sections.locations.bytes};
        gh_text *section = parts[i % GH_COUNT(parts)];
        for (int k = 0; section->length && k <= i / 8; k++)
            section->data[gh_rng_next(&rng) % section->length] = (char)gh_rng_next(&rng);
        dwarf *debug;
        if (!is_refused(dwarf_read_sections(sections, &debug))) check_functions(debug);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = gh_copy_bytes(data, size);
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = gh_scramble(hash + data[i]);
    dwarf *debug;
    if (!is_refused(dwarf_read(text, size, &debug))) check_functions(debug);
    check_edited_sections(text, size, hash);
    free(text);
    return 0;
}
