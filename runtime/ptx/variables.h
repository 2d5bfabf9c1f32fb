// The source's variables at an instruction of a debug build, and where each is kept there.
#pragma once

#include "runtime/ptx/places.h"

typedef struct ptx_source_variable {
    const char *name;
    const dwarf_entry *entry;
} ptx_source_variable;

typedef GH_VEC(ptx_source_variable) ptx_source_variables;

// Adds those that the source can name at `place`, which is that of instruction `position` or a caller of it. The
// innermost come first, and hide later ones of the same name.
void ptx_list_variables(const ptx_function_map *map, const ptx_place *place, uint32_t position,
                        ptx_source_variables *out);
// One that is outside any function, as C++ names it at `place`, or else the only one with that name in any namespace.
// NULL if there is none.
const dwarf_entry *ptx_find_global(const dwarf *debug, const ptx_place *place, const char *name);

// Where it is just before instruction `position`.
dwarf_location ptx_locate_variable(const ptx_function_map *map, const dwarf_entry *variable, uint32_t position);

// Sets `out[reg]` for each register that holds it somewhere in the function.
void ptx_mark_registers(const ptx_function_map *map, const dwarf_entry *variable, bool *out);

// False if the function has no such register.
bool ptx_find_register(const ptx_function *function, const char *name, uint32_t *out);
