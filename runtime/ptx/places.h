// Where in the source each instruction stands: its line, and the calls that it was inlined into.
//
// An optimised build says that in `.loc`, and a debug build in DWARF. PTX without either stands for its own lines.
// Damaged debugging information gives fewer answers, and never a failure.
#pragma once

#include "runtime/base/map.h"
#include "runtime/ptx/dwarf.h"
#include "runtime/ptx/ptx.h"

enum { PTX_MAX_INLINING = 64 };

// A line within one copy of a function. Equal places of a PTX function are the same object.
typedef struct ptx_place {
    const char *function; // its symbol; NULL if that is not known
    const ptx_file *file; // which has a path
    uint32_t line;
    const struct ptx_place *caller; // NULL unless it was inlined
    const dwarf_entry *entry;       // of this copy of the function, in a debug build; otherwise NULL
    uint32_t depth;                 // how many callers it has
    uint32_t number;                // below the function's `place_count`
} ptx_place;

typedef struct ptx_origin {
    const ptx_place *place; // NULL in a function without lines
    bool is_borrowed;       // the compiler gave it no line, so this is that of the code before it
    bool is_prologue;       // it comes before the function's first statement
    bool is_target;         // of a branch
} ptx_origin;

typedef struct ptx_function_map {
    const ptx_function *function;
    ptx_origin *origins; // by instruction, and one more for the end
    uint32_t place_count;
    gh_map places, labels;
} ptx_function_map;

// It grows as it is asked, so it is for one thread at a time. The module must outlive it.
typedef struct ptx_source_map ptx_source_map;

ptx_source_map *ptx_source_map_create(const ptx_module *module);
// Takes NULL.
void ptx_source_map_free(ptx_source_map *map);
// For a defined function. It lasts as long as `source`.
const ptx_function_map *ptx_map_function(ptx_source_map *source, const ptx_function *function);
// NULL unless it is a debug build whose DWARF can be read. `out_problem` gets the reason if it cannot, or NULL.
const dwarf *ptx_source_map_dwarf(const ptx_source_map *map, const gh_report **out_problem);

// The instructions [begin, end) of a DWARF entry; false if it names none of this function's.
bool ptx_range_of(const ptx_function_map *map, const dwarf_entry *entry, uint32_t *out_begin, uint32_t *out_end);

// NULL for a name that the function lacks, or for NULL.
static inline const ptx_label *ptx_find_label(const ptx_function_map *map, const char *name) {
    return name ? gh_map_get(&map->labels, name, strlen(name)) : NULL;
}

// The first of `place` and its callers that lies in the user's own files; NULL if none does.
static inline const ptx_place *ptx_user_place(const ptx_place *place) {
    while (place && place->file->is_library) place = place->caller;
    return place;
}

// `place` or the caller of it that is no deeper than `depth`.
static inline const ptx_place *ptx_place_at_depth(const ptx_place *place, uint32_t depth) {
    while (place && place->depth > depth) place = place->caller;
    return place;
}

// Whether the instruction may stand under the line of other code. An optimiser drops the line of what it merges, and of
// what it hoists out of a loop; PTX shows the second only by the lack of a `.loc`.
bool ptx_may_have_moved(const ptx_module *module, const ptx_function *function, uint32_t position);

// Whether it is a `bra` to a label in the code, and that label's position.
bool ptx_branches_to(const ptx_instruction *instruction, uint32_t *out_position);
// The labels of a `brx`; NULL for any other instruction.
const ptx_label *ptx_branch_table(const ptx_instruction *instruction);
// Whether the threads that execute it go elsewhere than to the next instruction.
bool ptx_leaves(const ptx_instruction *instruction);
