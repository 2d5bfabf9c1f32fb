#include "runtime/emu/translate/sites.h"

static emu_site site_at(const ptx_location *location, bool is_library) {
    return (emu_site){gh_intern(location->file->path), (int)location->line, is_library, false, location->inlined_at};
}

// The innermost place in the user's own files, else the outermost of all. Its file is NULL if there is none.
static emu_site choose(const ptx_location *location) {
    const ptx_location *own = ptx_user_location(location), *outermost = NULL;
    if (own) return site_at(own, false);
    for (; location; location = location->inlined_at) {
        if (ptx_has_line(location)) outermost = location;
    }
    return outermost ? site_at(outermost, true) : (emu_site){0};
}

// A helper's line is another site at each place where it was inlined.
static gh_text key_of(emu_site site) {
    gh_text key = {0};
    gh_text_add_bytes(&key, (uintptr_t[]){(uintptr_t)site.file, (uintptr_t)site.line}, 2 * sizeof(uintptr_t));
    const ptx_location *call = site.inlined_at;
    for (int i = 0; i < EMU_MAX_CALLERS && (call = ptx_user_location(call)); i++, call = call->inlined_at) {
        gh_text_add_bytes(&key, (uintptr_t[]){(uintptr_t)call->file, call->line}, 2 * sizeof(uintptr_t));
    }
    return key;
}

static uint32_t number_of(emu_builder *builder, emu_site site) {
    gh_text key = key_of(site);
    const uint32_t *known = gh_map_get(&builder->site_numbers, key.data, key.length);
    uint32_t number = known ? *known : (uint32_t)GH_PUSH(&builder->program->sites, site);
    if (!known) gh_map_set(&builder->site_numbers, key.data, key.length, gh_copy_bytes(&number, sizeof number));
    gh_text_free(&key);
    return number;
}

uint32_t emu_site_of(emu_builder *builder, const ptx_location *location, uint32_t ptx_line, const uint32_t *previous) {
    if (previous && location && location == builder->last_location) return *previous;
    builder->last_location = previous ? location : NULL;
    emu_site site = choose(location);
    const emu_site *before = previous ? &builder->program->sites.items[*previous] : NULL;
    // Code that the compiler made up, or inlined without saying where, belongs to the line before it.
    if (before && !before->is_ptx && (!site.file || (site.is_library && !location->inlined_at && !before->is_library)))
        return *previous;
    if (site.file) return number_of(builder, site);
    const ptx_module *module = builder->program->image->module;
    if (before && before->line == (int)ptx_line) return *previous;
    site =
        (emu_site){before ? before->file : gh_intern(module->name), (int)ptx_line, module->file_count > 0, true, NULL};
    return (uint32_t)GH_PUSH(&builder->program->sites, site);
}
