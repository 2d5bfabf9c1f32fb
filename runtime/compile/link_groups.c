// Which relocatable (-rdc) units of a build must be linked into one image.
//
// A unit joins the one that defines what it declares, and all join that define one weak variable. The rest stay apart,
// so that a large library is still parsed only where it is used.
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/linker.h"
#include "runtime/compile/outline.h"

// A symbol with linkage, in one unit.
typedef struct mention {
    char *symbol;
    size_t unit;
    gh_strength strength;
    bool is_variable;
} mention;

typedef GH_VEC(mention) mention_list;

static gh_status add_mentions(const gh_program *program, size_t unit, mention_list *out) {
    gh_text ptx = {0};
    GH_RETURN_IF_FAILED(gh_unpack_ptx(program->name, &program->code.units.items[unit], &ptx));
    const char *cursor = gh_is_device_runtime(ptx.data) ? "" : ptx.data;
    for (gh_statement each; gh_next_statement(&cursor, &each);) {
        if (each.kind > GH_STATEMENT_VARIABLE || !each.name || !each.has_linkage) continue;
        GH_PUSH(out, (mention){gh_copy_bytes(each.name, each.name_length), unit, gh_strength_of(&each),
                               each.kind == GH_STATEMENT_VARIABLE});
    }
    gh_text_free(&ptx);
    return NULL;
}

static size_t root_of(size_t *groups, size_t unit) {
    while (groups[unit] != unit) unit = groups[unit] = groups[groups[unit]];
    return unit;
}

static void join(size_t *groups, size_t a, size_t b) {
    a = root_of(groups, a);
    b = root_of(groups, b);
    groups[GH_MAX(a, b)] = GH_MIN(a, b);
}

static void join_all(const mention_list *mentions, size_t *groups) {
    gh_map chosen = {0};
    GH_EACH (each, mentions) {
        const mention *rival = gh_map_get(&chosen, each->symbol, strlen(each->symbol));
        if (each->strength > (rival ? rival->strength : GH_DECLARED))
            gh_map_set(&chosen, each->symbol, strlen(each->symbol), each);
    }
    GH_EACH (each, mentions) {
        const mention *definition = gh_map_get(&chosen, each->symbol, strlen(each->symbol));
        if (!definition || each->strength == GH_STRONG) continue;
        // Each unit may keep its own copy of an inline function.
        if (each->strength == GH_DECLARED || each->is_variable || definition->strength == GH_STRONG)
            join(groups, each->unit, definition->unit);
    }
    gh_map_clear(&chosen, NULL);
}

// An archive may hold members that no program could link together. Theirs is no group.
static void dissolve_clashes(const mention_list *mentions, size_t *groups, size_t count) {
    bool *has_clash = gh_alloc(count, sizeof *has_clash);
    gh_map defined = {0};
    GH_EACH (each, mentions) {
        if (each->strength != GH_STRONG) continue;
        char *key = gh_format("%zu %s", groups[each->unit], each->symbol);
        has_clash[groups[each->unit]] |= gh_map_get(&defined, key, strlen(key)) != NULL;
        gh_map_set(&defined, key, strlen(key), each);
        free(key);
    }
    for (size_t i = 0; i < count; i++) {
        if (has_clash[groups[i]]) groups[i] = i;
    }
    gh_map_clear(&defined, NULL);
    free(has_clash);
}

gh_status gh_units_group(gh_program *program) {
    size_t count = program->code.units.count, *groups = program->unit_groups = gh_alloc(count, sizeof *groups);
    mention_list mentions = {0};
    gh_status status = NULL;
    for (size_t i = 0; i < count; i++) {
        groups[i] = i;
        if (!status && program->code.units.items[i].is_relocatable) status = add_mentions(program, i, &mentions);
    }
    join_all(&mentions, groups);
    for (size_t i = 0; i < count; i++) groups[i] = root_of(groups, i);
    dissolve_clashes(&mentions, groups, count);
    GH_EACH (each, &mentions) free(each->symbol);
    GH_VEC_FREE(&mentions);
    return status;
}
