// The format is that of geninfo's manual page.
#include "runtime/emu/tools/coverage/lcov.h"

#include <inttypes.h>
#include <unistd.h>

#include "runtime/base/paths.h"

enum { MAX_RANGES_SHOWN = 12 };

static int compare_numbers(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int compare_items(const void *left, const void *right) {
    const emu_item *a = left, *b = right;
    if (a->file != b->file) return strcmp(a->file, b->file);
    if (a->kind != b->kind) return compare_numbers(a->kind, b->kind);
    if (a->kind == EMU_FUNCTION_ITEM)
        return a->name != b->name ? strcmp(a->name, b->name) : strcmp(a->signature, b->signature);
    if (a->line != b->line) return compare_numbers(a->line, b->line);
    if (a->code != b->code) return compare_numbers(a->code, b->code);
    return a->position != b->position ? compare_numbers(a->position, b->position) : compare_numbers(a->arm, b->arm);
}

void emu_merge_items(emu_items *items) {
    if (!items->count) return;
    qsort(items->items, items->count, sizeof *items->items, compare_items);
    emu_item *kept = items->items;
    for (const emu_item *item = kept + 1; item < items->items + items->count; item++) {
        if (compare_items(kept, item)) {
            *++kept = *item;
        } else {
            kept->runs += item->runs;
            kept->line = GH_MIN(kept->line, item->line);
        }
    }
    items->count = (size_t)(kept - items->items) + 1;
}

typedef struct span {
    const emu_item *first, *end;
} span;

typedef struct tally {
    size_t found, hit;
} tally;

// The items of one file, by kind. Returns where the next file's begin.
static const emu_item *split_file(const emu_item *first, const emu_item *end, span out[EMU_ITEM_KINDS]) {
    const emu_item *at = first;
    for (emu_item_kind kind = 0; kind < EMU_ITEM_KINDS; kind++) {
        out[kind].first = at;
        while (at < end && at->file == first->file && at->kind == kind) at++;
        out[kind].end = at;
    }
    return at;
}

static tally tally_of(span items) {
    tally sum = {(size_t)(items.end - items.first), 0};
    for (const emu_item *item = items.first; item < items.end; item++) sum.hit += item->runs > 0;
    return sum;
}

// Only overloads need their parameters. A comma would end the name.
static void write_name(span functions, const emu_item *function, gh_text *out) {
    bool is_overloaded = (function > functions.first && function[-1].name == function->name) ||
                         (function + 1 < functions.end && function[1].name == function->name);
    for (const char *at = is_overloaded ? function->signature : function->name; *at; at++)
        gh_text_add_bytes(out, *at == ',' || (unsigned char)*at < ' ' ? ";" : at, 1);
    gh_text_add(out, "\n");
}

static void write_functions(span functions, gh_text *out) {
    for (const emu_item *item = functions.first; item < functions.end; item++) {
        gh_text_printf(out, "FN:%" PRIu32 ",", item->line);
        write_name(functions, item, out);
    }
    for (const emu_item *item = functions.first; item < functions.end; item++) {
        gh_text_printf(out, "FNDA:%" PRIu64 ",", item->runs);
        write_name(functions, item, out);
    }
}

// A choice that was never reached has a dash for each arm.
static void write_branches(span branches, gh_text *out) {
    uint32_t block = 0;
    for (span arms = {branches.first, branches.first}; arms.first < branches.end; arms.first = arms.end) {
        do arms.end++;
        while (arms.end < branches.end && arms.end->arm);
        block = arms.first > branches.first && arms.first[-1].line == arms.first->line ? block + 1 : 0;
        bool is_reached = tally_of(arms).hit;
        for (const emu_item *arm = arms.first; arm < arms.end; arm++) {
            gh_text_printf(out, "BRDA:%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",", arm->line, block, arm->arm);
            gh_text_printf(out, is_reached ? "%" PRIu64 "\n" : "-\n", arm->runs);
        }
    }
}

static void write_tally(const char *prefix, span items, gh_text *out) {
    tally sum = tally_of(items);
    gh_text_printf(out, "%sF:%zu\n%sH:%zu\n", prefix, sum.found, prefix, sum.hit);
}

void emu_write_lcov(const emu_items *items, gh_text *out) {
    for (const emu_item *at = items->items; at && at < items->items + items->count;) {
        span kinds[EMU_ITEM_KINDS];
        gh_text_printf(out, "TN:\nSF:%s\n", at->file);
        at = split_file(at, items->items + items->count, kinds);
        write_functions(kinds[EMU_FUNCTION_ITEM], out);
        write_tally("FN", kinds[EMU_FUNCTION_ITEM], out);
        write_branches(kinds[EMU_BRANCH_ITEM], out);
        write_tally("BR", kinds[EMU_BRANCH_ITEM], out);
        for (const emu_item *line = kinds[EMU_LINE_ITEM].first; line < at; line++)
            gh_text_printf(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line->line, line->runs);
        write_tally("L", kinds[EMU_LINE_ITEM], out);
        gh_text_add(out, "end_of_record\n");
    }
}

// It rounds down, so that only all is 100%.
static void describe_tallies(const tally sums[EMU_ITEM_KINDS], gh_text *out) {
    tally lines = sums[EMU_LINE_ITEM], branches = sums[EMU_BRANCH_ITEM], functions = sums[EMU_FUNCTION_ITEM];
    gh_text_printf(out, "%zu of %zu lines (%zu%%), %zu of %zu branches, %zu of %zu functions", lines.hit, lines.found,
                   100 * lines.hit / GH_MAX(lines.found, 1), branches.hit, branches.found, functions.hit,
                   functions.found);
}

static void describe_misses(span lines, gh_text *out) {
    size_t ranges = 0;
    for (const emu_item *line = lines.first; line < lines.end; line++) {
        if (line->runs) continue;
        if (ranges == MAX_RANGES_SHOWN) {
            gh_text_add(out, ", ...");
            return;
        }
        const emu_item *first = line;
        while (line + 1 < lines.end && !line[1].runs) line++;
        gh_text_printf(out, "%s%" PRIu32, ranges++ ? ", " : "; not run: ", first->line);
        if (line > first) gh_text_printf(out, "-%" PRIu32, line->line);
    }
}

void emu_summarise_items(const emu_items *items, gh_text *out) {
    tally totals[EMU_ITEM_KINDS] = {{0}};
    gh_text files = {0};
    for (const emu_item *at = items->items; at && at < items->items + items->count;) {
        const char *file = at->file;
        span kinds[EMU_ITEM_KINDS];
        tally sums[EMU_ITEM_KINDS];
        at = split_file(at, items->items + items->count, kinds);
        for (emu_item_kind kind = 0; kind < EMU_ITEM_KINDS; kind++) {
            sums[kind] = tally_of(kinds[kind]);
            totals[kind] = (tally){totals[kind].found + sums[kind].found, totals[kind].hit + sums[kind].hit};
        }
        gh_text_printf(&files, "  %s%s: ", gh_path_for_display(file), access(file, F_OK) ? " (no such file here)" : "");
        describe_tallies(sums, &files);
        describe_misses(kinds[EMU_LINE_ITEM], &files);
        gh_text_add(&files, "\n");
    }
    gh_text_add(out, items->count ? "coverage: " : "coverage: no kernel with a source file was loaded");
    if (items->count) describe_tallies(totals, out);
    gh_text_printf(out, "\n%s", files.data ? files.data : "");
    gh_text_free(&files);
}
