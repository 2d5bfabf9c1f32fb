// A loaded module. Its variables get memory, and its kernels are decoded, when they are first needed.
#pragma once

#include "runtime/emu/lanes.h"
#include "runtime/emu/memory/memory.h"

struct gh_image {
    emu_memory *memory;
    const ptx_module *module;
    int device;
    gh_vector_level level;
    bool is_literal; // tests set this, to have kernels translated with the general handlers and nothing simplified
    GH_VEC(const ptx_function *) kernels;
    emu_allocation **variables; // by the variable's index
    gh_function **programs;     // by the function's index
};

gh_image *emu_image_create(emu_memory *memory, int device, const ptx_module *module, gh_vector_level level);
void emu_image_destroy(gh_image *image);
// For a program that the image does not hold. Takes NULL.
void emu_program_free(gh_function *program);

// The memory of a variable in global or constant space.
GH_MUST_USE gh_status emu_image_variable(gh_image *image, const ptx_variable *variable, emu_allocation **out);

enum { EMU_FUNCTION_SPACING = 16 };

static inline uint64_t emu_function_address(const ptx_function *function) {
    return emu_window_middle(EMU_CODE_WINDOW) + (uint64_t)function->index * EMU_FUNCTION_SPACING;
}
