// Which line of the user's source an instruction stands for.
#include "runtime/emu/decode/decoder.h"

static bool is_toolkit_header(const char *path) {
    const char *include = strstr(path, "/include/");
    if (!include) return false;
    static const char *const folders[] = {"-linux/include/", "/cuda/include/", "/usr/include/", "/include/cccl/"};
    for (size_t i = 0; i < GH_COUNT(folders); i++) {
        if (strstr(path, folders[i])) return true;
    }
    return strstr(path, "-packages/nvidia/") || strstr(path, "/local/cuda-");
}

static bool is_library(const char *path) {
    return is_toolkit_header(path) || strstr(path, "/triton/language/") || strstr(path, "__nv_nvrtc_builtin");
}

// The innermost place in the user's own files, else the outermost of all. Its file is NULL if there is none.
static emu_site choose(const ptx_location *location) {
    emu_site site = {0};
    for (; location; location = location->inlined_at) {
        if (!location->line || !location->file || !location->file->path) continue;
        site = (emu_site){location->file->path, (int)location->line, is_library(location->file->path), false};
        if (!site.is_library) break;
    }
    return site;
}

static uint32_t number_of(emu_builder *builder, emu_site site) {
    site.file = gh_intern(site.file);
    uintptr_t key[] = {(uintptr_t)site.file, (uintptr_t)site.line};
    const uint32_t *known = gh_map_get(&builder->site_numbers, key, sizeof key);
    if (known) return *known;
    uint32_t number = (uint32_t)builder->program->sites.count;
    GH_PUSH(&builder->program->sites, site);
    gh_map_set(&builder->site_numbers, key, sizeof key, gh_copy_bytes(&number, sizeof number));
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
    site = (emu_site){before ? before->file : gh_intern(module->name), (int)ptx_line, module->file_count > 0, true};
    return (uint32_t)GH_PUSH(&builder->program->sites, site);
}
