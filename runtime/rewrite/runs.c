// Writing each run twice, behind its quick check:
//
//     <checks>  @verdict bra untouched;  <a copy, with exact checks>  bra done;  untouched: <the run>  done:
#include <inttypes.h>

#include "runtime/rewrite/rewriter.h"

static bool has_constant_room(const rw_window *window) { return window->variable && !rw_is_dynamic(window->variable); }

static void write_window(rw_function *f, uint32_t index) {
    const rw_window *window = &f->windows.items[index];
    rw_splicer *out = f->splicer;
    if (!window->variable) {
        rw_write(out, "ld.param.v2.u64 {%%__gh_lowest%u, %%__gh_room%u}, [__gh_launch+%zu]; ", index, index,
                 sizeof(gh_launch_header) + window->tie * sizeof(gh_window));
        return;
    }
    unsigned width = rw_width_of(window->space);
    char *lowest = gh_format("%%__gh_lowest%u", index);
    rw_write_variable_address(f, lowest, window->variable, window->space);
    if (window->first) rw_write(out, "sub.s%u %s, %s, %" PRId64 "; ", width, lowest, lowest, window->first);
    free(lowest);
    if (has_constant_room(window)) return;
    rw_write(out,
             "mov.u32 %%__gh_a32, %%dynamic_smem_size; sub.s32 %%__gh_a32, %%__gh_a32, %" PRId64 "; "
             "max.s32 %%__gh_a32, %%__gh_a32, 0; cvt.u%u.u32 %%__gh_room%u, %%__gh_a32; ",
             window->last - window->first - 1, width, index);
}

// A loop's windows are set at the start of the function. ptxas makes constants of most, so they cost no registers.
static uint32_t open_window(rw_function *f, const rw_group *group, const ptx_variable *variable) {
    rw_window wanted = {variable,
                        variable ? 0 : group->tie,
                        variable ? group->reference->space : PTX_GLOBAL,
                        group->first,
                        group->last,
                        group->is_in_loop && !f->parent->module->is_debug};
    uint32_t index = 0;
    for (; index < f->windows.count; index++) {
        const rw_window *known = &f->windows.items[index];
        if (known->variable == variable && known->tie == wanted.tie && known->space == wanted.space &&
            known->first == wanted.first && known->last == wanted.last)
            break;
    }
    if (index == f->windows.count) GH_PUSH(&f->windows, wanted);
    f->windows.items[index].is_hoisted |= wanted.is_hoisted;
    if (!f->windows.items[index].is_hoisted) write_window(f, index);
    return index;
}

// A predicate that is being built from several comparisons.
typedef struct chain {
    char *result;
    const char *operation; // "and" or "or"
    char *so_far;          // NULL before the first
} chain;

static void compare(rw_function *f, chain *c, const char *relation, unsigned width, const char *a, const char *b) {
    if (c->so_far)
        rw_write(f->splicer, "setp.%s.%s.u%u %s, %s, %s, %s; ", relation, c->operation, width, c->result, a, b,
                 c->so_far);
    else
        rw_write(f->splicer, "setp.%s.u%u %s, %s, %s; ", relation, width, c->result, a, b);
    free(c->so_far);
    c->so_far = gh_copy_string(c->result);
}

static void include(rw_function *f, chain *c, const char *predicate) {
    if (c->so_far && strcmp(c->so_far, predicate) == 0) return;
    if (c->so_far) rw_write(f->splicer, "%s.pred %s, %s, %s; ", c->operation, c->result, c->so_far, predicate);
    char *next = gh_copy_string(c->so_far ? c->result : predicate);
    free(c->so_far);
    c->so_far = next;
}

static void check_in_window(rw_function *f, chain *c, const rw_group *group, const ptx_variable *variable) {
    uint32_t index = open_window(f, group, variable);
    unsigned width = rw_width_of(group->reference->space);
    const char *base = rw_register_name(f, group->base), *offset = width == 32 ? "%__gh_a32" : "%__gh_a64";
    if (rw_register_bits(f, group->base) != width) {
        rw_write(f->splicer, "cvt.u32.u64 %s, %s; ", offset, base);
        base = offset;
    }
    rw_write(f->splicer, "sub.s%u %s, %s, %%__gh_lowest%u; ", width, offset, base, index);
    char *room = has_constant_room(&f->windows.items[index])
                     ? gh_format("%" PRId64, GH_MAX((int64_t)variable->size - (group->last - group->first) + 1, 0))
                     : gh_format("%%__gh_room%u", index);
    if (group->reference->sizing >= RW_COUNTED) {
        // The sum may wrap, so the greater of the two counts.
        const char *end = width == 32 ? "%__gh_b32" : "%__gh_b64";
        rw_write_size(f, group->reference);
        rw_write(f->splicer, "cvt.u%u.u32 %s, %%__gh_size; ", width, end);
        rw_write(f->splicer, "max.u%u %%__gh_c%u, %s, %s; add.s%u %s, %s, %s; max.u%u %s, %s, %%__gh_c%u; ", width,
                 width, offset, end, width, end, end, offset, width, offset, end, width);
    }
    compare(f, c, "lt", width, offset, room);
    free(room);
}

static void check_in_cache(rw_function *f, chain *c, const rw_group *group) {
    uint32_t cache = group->check.cache;
    const char *base = rw_register_name(f, group->base);
    // `room` is signed, and negative if the group is longer than the buffer.
    rw_write(f->splicer,
             "sub.s64 %%__gh_a64, %s, %%__gh_begin%u; add.s64 %%__gh_a64, %%__gh_a64, %" PRId64 "; "
             "sub.s64 %%__gh_b64, %%__gh_bytes%u, %" PRId64 "; max.s64 %%__gh_b64, %%__gh_b64, 0; ",
             base, cache, group->first, cache, group->last - group->first - 1);
    compare(f, c, "lt", 64, "%__gh_a64", "%__gh_b64");
}

static void fill_cache(rw_function *f, const rw_group *group) {
    uint32_t cache = group->check.cache;
    rw_write(f->splicer, "%s add.s64 %%__gh_a64, %s, %" PRId64 "; ",
             f->function->is_kernel ? "ld.param.u64 %__gh_b64, [__gh_launch+8];"
                                    : "ld.local.u64 %__gh_b64, [%__gh_frame+8];",
             rw_register_name(f, group->base), group->first);
    rw_write(f->splicer,
             "call (%%__gh_a64), __gh_find, (%%__gh_b64, %%__gh_a64); "
             "ld.global.v2.u64 {%%__gh_begin%u, %%__gh_b64}, [%%__gh_a64+16]; sub.s64 %%__gh_bytes%u, %%__gh_b64, "
             "%%__gh_begin%u; ",
             cache, cache, cache);
}

static void check_group(rw_function *f, chain *c, const rw_group *group) {
    const rw_check *check = &group->check;
    if (check->kind == RW_CACHED) {
        check_in_cache(f, c, group);
    } else if (check->kind == RW_TIED && group->tie == UINT32_MAX) {
        compare(f, c, "ne", 32, "0", "0");
    } else if (!check->variables[1]) {
        check_in_window(f, c, group, check->variables[0]);
    } else {
        chain any = {"%__gh_p", "or", NULL};
        for (int i = 0; i < RW_MAX_CANDIDATES && check->variables[i]; i++)
            check_in_window(f, &any, group, check->variables[i]);
        rw_write(f->splicer, "and.pred %s, %s, %s; ", c->result, c->so_far ? c->so_far : any.result, any.result);
        free(c->so_far);
        free(any.so_far);
        c->so_far = gh_copy_string(c->result);
    }
}

typedef GH_VEC(rw_group *) group_list;

// Returns the predicate that says whether all of the run is right. `out_checked` gets the groups that are new in it.
static char *write_quick_check(rw_function *f, const rw_run *run, group_list *out_checked) {
    uint32_t verdict = ++f->verdicts, included = 0;
    chain all = {gh_format("%%__gh_verdict%u", verdict), "and", NULL};
    for (size_t i = 2 * run->begin; i < 2 * run->end; i++) {
        rw_group *group = f->steps.items[i / 2].checks[i % 2].group;
        if (!group || group->verdict == verdict || (included && group->verdict == included)) continue;
        if (group->verdict) {
            char *earlier = gh_format("%%__gh_verdict%u", included = group->verdict);
            include(f, &all, earlier);
            free(earlier);
            continue;
        }
        check_group(f, &all, group);
        group->verdict = verdict;
        GH_PUSH(out_checked, group);
    }
    free(all.result);
    return all.so_far;
}

static void save_carry(rw_function *f, const rw_run *run) {
    if (run->keeps_carry) rw_write(f->splicer, "addc.u32 %%__gh_carry, 0, 0; ");
}

static void write_run(rw_function *f, const rw_run *run) {
    const ptx_instruction *first = &f->function->instructions[f->steps.items[run->begin].instruction];
    const ptx_instruction *last = &f->function->instructions[f->steps.items[run->end - 1].instruction];
    rw_replace(f->splicer, first->begin, run->is_quick ? first->begin : first->end);
    if (!run->is_quick) {
        save_carry(f, run);
        rw_write_exactly(f, run);
        return;
    }
    uint32_t label = f->parent->labels++;
    group_list checked = {0};
    char *verdict = write_quick_check(f, run, &checked);
    if (run->is_collective) rw_write(f->splicer, "vote.sync.all.pred %%__gh_p, %s, 0xFFFFFFFF; ", verdict);
    rw_write(f->splicer, "@%s bra $__gh_untouched%u; ", run->is_collective ? "%__gh_p" : verdict, label);
    free(verdict);
    save_carry(f, run);
    GH_EACH (group, &checked)
        if ((*group)->check.kind == RW_CACHED) fill_cache(f, *group);
    GH_VEC_FREE(&checked);
    rw_write_exactly(f, run);
    rw_write(f->splicer, "bra $__gh_done%u; $__gh_untouched%u: ", label, label);
    rw_insert(f->splicer, last->end);
    rw_write(f->splicer, "$__gh_done%u: ", label);
}

void rw_write_runs(rw_function *f) {
    GH_EACH (group, &f->groups) {
        if ((*group)->check.kind != RW_TIED) continue;
        (*group)->tie = rw_tie_of(f, *group);
        if ((*group)->tie == UINT32_MAX) f->parent->summaries[f->function->index].untied += (*group)->operands;
    }
    GH_EACH (run, &f->runs) write_run(f, run);
}

void rw_write_check_setup(rw_function *f) {
    if (f->verdicts) rw_write(f->splicer, ".reg .pred %%__gh_verdict<%u>; ", f->verdicts + 1);
    for (uint32_t i = 0; i < f->windows.count; i++) {
        rw_write(f->splicer, ".reg .b%u %%__gh_lowest%u, %%__gh_room%u; ", rw_width_of(f->windows.items[i].space), i,
                 i);
        if (f->windows.items[i].is_hoisted) write_window(f, i);
    }
    for (uint32_t i = 0; i < f->cache_count; i++) {
        rw_write(f->splicer,
                 ".reg .b64 %%__gh_begin%u, %%__gh_bytes%u; mov.b64 %%__gh_begin%u, 0; mov.b64 %%__gh_bytes%u, 0; ", i,
                 i, i, i);
    }
}
