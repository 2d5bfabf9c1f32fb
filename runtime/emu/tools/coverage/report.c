// From the counts of instructions to those of lines, branches and functions.
#include "runtime/base/rng.h"
#include "runtime/compile/record.h"
#include "runtime/coverage.h"
#include "runtime/emu/tools/coverage/lcov.h"
#include "runtime/emu/tools/coverage/store.h"
#include "runtime/ptx/demangle.h"

typedef struct report {
    emu_items items;
    size_t without_lines, without_files; // modules
} report;

typedef struct place_runs {
    const ptx_place *place;
    uint64_t runs;
} place_runs;

// One function of a stored module.
typedef struct function_report {
    report *whole;
    const emu_stored_module *stored;
    const ptx_function_map *map;
    emu_counters counters;
    const uint64_t *counts;
    uint64_t *runs;
} function_report;

// Adds the item unless it is a library's, or has no file that LCOV could name.
static void add(const function_report *f, const ptx_place *place, emu_item item) {
    if (!place || place->file->is_library || !place->line) return;
    const ptx_module *module = f->stored->module;
    size_t number = 0;
    while (number < module->file_count && module->files[number] != place->file) number++;
    const char *path = f->stored->paths.items[number];
    if (!*path || strpbrk(path, "\r\n")) return;
    item.file = gh_intern(path);
    item.line = place->line;
    GH_PUSH(&f->whole->items, item);
}

static void add_function(const function_report *f, const ptx_place *place, uint64_t runs) {
    if (!place->function) return;
    char *name = gh_demangle_name(place->function), *signature = gh_demangle(place->function);
    add(f, place,
        (emu_item){
            .kind = EMU_FUNCTION_ITEM, .name = gh_intern(name), .signature = gh_intern(signature), .runs = runs});
    free(signature);
    free(name);
}

// Each copy of a function counts as often as its first instruction ran.
static void add_functions(const function_report *f) {
    gh_map seen = {0};
    for (size_t at = 0; at < f->map->function->instruction_count; at++) {
        const ptx_origin *origin = &f->map->origins[at];
        for (const ptx_place *place = origin->is_borrowed ? NULL : origin->place; place; place = place->caller) {
            const void *key[] = {place->function, place->caller, place->entry};
            if (gh_map_get(&seen, key, sizeof key)) break;
            gh_map_set(&seen, key, sizeof key, (void *)place);
            add_function(f, place, place->caller ? f->runs[at] : f->counts[EMU_ENTRY_COUNTER]);
        }
    }
    gh_map_clear(&seen, NULL);
}

// Each copy of a line counts as often as its busiest instruction ran. The code that a line inlined counts only if the
// line has none of its own, since it may hold a loop.
static void add_lines(const function_report *f) {
    place_runs *own = gh_alloc(f->map->place_count, sizeof *own), *calling = gh_alloc(f->map->place_count, sizeof *own);
    for (size_t at = 0; at < f->map->function->instruction_count; at++) {
        const ptx_origin *origin = &f->map->origins[at];
        for (const ptx_place *place = origin->is_borrowed ? NULL : origin->place; place; place = place->caller) {
            place_runs *line = &(place == origin->place ? own : calling)[place->number];
            if (place == origin->place || !line->runs) *line = (place_runs){place, GH_MAX(line->runs, f->runs[at])};
        }
    }
    for (uint32_t i = 0; i < f->map->place_count; i++) {
        place_runs line = own[i].runs || !calling[i].place ? own[i] : calling[i];
        add(f, line.place, (emu_item){.kind = EMU_LINE_ITEM, .runs = line.runs});
    }
    free(calling);
    free(own);
}

static uint64_t digest_of(const ptx_function *function) {
    char *name = gh_demangle(function->name);
    uint64_t digest = gh_digest_of(name, strlen(name)).low;
    for (size_t at = 0; at < function->instruction_count; at++) {
        const char *spelling = function->instructions[at].spelling->text;
        digest = gh_scramble(digest) ^ gh_digest_of(spelling, strlen(spelling)).low;
    }
    free(name);
    return digest;
}

static void add_branches(const function_report *f) {
    emu_item item = {.kind = EMU_BRANCH_ITEM, .code = digest_of(f->map->function)};
    for (; item.position < f->map->function->instruction_count; item.position++) {
        const ptx_instruction *text = &f->map->function->instructions[item.position];
        const emu_counter_place *place = &f->counters.places[item.position];
        const ptx_origin *origin = &f->map->origins[item.position];
        bool is_table = place->kind == EMU_COUNTS_TABLE;
        bool has_two = place->kind == EMU_COUNTS_SELECTION || (place->kind == EMU_COUNTS_CHOICE && text->guard);
        bool is_library = text->location && text->location->file->is_library;
        size_t arms = is_library ? 0 : is_table ? ptx_branch_table(text)->target_count : has_two ? 2 : 0;
        for (item.arm = 0; item.arm < arms; item.arm++) {
            item.runs = f->counts[place->first + (is_table ? 2 * item.arm + 1 : item.arm)];
            add(f, origin->place, item);
        }
    }
}

static gh_status add_module(report *whole, const emu_stored_module *stored) {
    const ptx_module *module = stored->module;
    ptx_source_map *map = ptx_source_map_create(module);
    size_t first = 0, items = whole->items.count;
    bool has_kernels = false;
    for (size_t i = 0; i < module->function_count && first <= stored->count; i++) {
        if (!module->functions[i]->is_defined) continue;
        has_kernels |= module->functions[i]->is_kernel;
        function_report f = {whole, stored, ptx_map_function(map, module->functions[i]),
                             .counts = stored->counts + first};
        f.counters = emu_find_counters(f.map);
        first += f.counters.count;
        if (first <= stored->count) {
            f.runs = emu_derive_runs(module->functions[i], &f.counters, f.counts);
            add_functions(&f);
            add_lines(&f);
            add_branches(&f);
        }
        free(f.runs);
        free(f.counters.places);
    }
    ptx_source_map_free(map);
    if (has_kernels && whole->items.count == items)
        ++*(module->file_count ? &whole->without_files : &whole->without_lines);
    return first == stored->count ? NULL : gh_fail(GH_BAD_FORMAT, "the counts in %s do not fit its code", module->name);
}

static void add_idle(emu_items *items, const gh_idle_line *idle) {
    if (strpbrk(idle->file, "\r\n")) return;
    emu_item item = {gh_intern(idle->file), EMU_LINE_ITEM, .line = idle->line};
    GH_PUSH(items, item);
    item.kind = EMU_FUNCTION_ITEM;
    item.name = item.signature = gh_intern(idle->function);
    if (idle->function) GH_PUSH(items, item);
}

static void note_left_out(size_t modules, const char *reason, gh_text *out) {
    if (modules) gh_text_printf(out, "  left out: %zu module%s %s\n", modules, modules == 1 ? "" : "s", reason);
}

gh_status gh_coverage_report(const char *folder, const gh_idle_line *idle, size_t idle_count, gh_text *out_lcov,
                             gh_text *out_summary) {
    gh_words paths = {0};
    report whole = {0};
    gh_status status = emu_counts_list(folder, &paths);
    for (size_t i = 0; !status && i < paths.count; i++) {
        emu_stored_module stored;
        status = emu_counts_read(paths.items[i], &stored);
        if (!status) status = add_module(&whole, &stored);
        emu_stored_module_free(&stored);
    }
    if (!status) {
        for (size_t i = 0; i < idle_count; i++) add_idle(&whole.items, &idle[i]);
        emu_merge_items(&whole.items);
        emu_write_lcov(&whole.items, out_lcov);
        emu_summarise_items(&whole.items, out_summary);
        note_left_out(whole.without_lines, "without line information; build with -lineinfo", out_summary);
        note_left_out(whole.without_files, "with no source file of the user's", out_summary);
    }
    GH_VEC_FREE(&whole.items);
    gh_words_free(&paths);
    return status;
}
