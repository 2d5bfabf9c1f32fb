#include "runtime/emu/translate/sites.h"

#include "runtime/ptx/lines.h"

static uint32_t add_site(emu_builder *builder, ptx_site site) {
    return (uint32_t)GH_PUSH(&builder->program->sites, site);
}

static uint32_t number_of(emu_builder *builder, ptx_site site) {
    gh_text key = {0};
    ptx_site_key(site, &key);
    const uint32_t *known = gh_map_get(&builder->site_numbers, key.data, key.length);
    uint32_t number = known ? *known : add_site(builder, site);
    if (!known) gh_map_set(&builder->site_numbers, key.data, key.length, gh_copy_bytes(&number, sizeof number));
    gh_text_free(&key);
    return number;
}

uint32_t emu_site_of(emu_builder *builder, const ptx_location *location, uint32_t ptx_line, const uint32_t *previous) {
    if (previous && location && location == builder->last_location) return *previous;
    builder->last_location = previous ? location : NULL;
    ptx_site site = previous ? builder->program->sites.items[*previous] : (ptx_site){0};
    if (!ptx_next_site(builder->program->image->module, location, ptx_line, &site) && previous) return *previous;
    return site.is_ptx ? add_site(builder, site) : number_of(builder, site);
}
