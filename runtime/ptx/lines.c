#include "runtime/ptx/lines.h"

const ptx_location *ptx_user_location(const ptx_location *location) {
    while (location && (!ptx_has_line(location) || location->file->is_library)) location = location->inlined_at;
    return location;
}

static ptx_site site_at(const ptx_location *location, bool is_library) {
    return (ptx_site){gh_intern(location->file->path), (int)location->line, is_library, false, location->inlined_at};
}

// The innermost place in the user's own files, else the outermost of all. Its file is NULL if there is none.
static ptx_site choose(const ptx_location *location) {
    const ptx_location *own = ptx_user_location(location), *outermost = NULL;
    if (own) return site_at(own, false);
    for (; location; location = location->inlined_at) {
        if (ptx_has_line(location)) outermost = location;
    }
    return outermost ? site_at(outermost, true) : (ptx_site){0};
}

bool ptx_next_site(const ptx_module *module, const ptx_location *location, uint32_t ptx_line, ptx_site *site) {
    ptx_site chosen = choose(location);
    // Code that the compiler made up, or inlined without saying where, belongs to the line before it.
    bool is_vague = !chosen.file || (chosen.is_library && !location->inlined_at && !site->is_library);
    if (site->file && !site->is_ptx && is_vague) return false;
    if (!chosen.file && site->file && site->line == (int)ptx_line) return false;
    if (!chosen.file) {
        const char *file = site->file ? site->file : gh_intern(module->name);
        chosen = (ptx_site){file, (int)ptx_line, module->file_count > 0, true, NULL};
    }
    *site = chosen;
    return true;
}

ptx_site *ptx_sites_of(const ptx_module *module, const ptx_function *function) {
    ptx_site *sites = gh_alloc(function->instruction_count + 1, sizeof *sites), site = {0};
    const ptx_location *last = NULL;
    for (size_t i = 0; i < function->instruction_count && !last; i++) {
        const ptx_location *location = function->instructions[i].location;
        if (location && location->line) last = location;
    }
    ptx_next_site(module, last, function->line, &site);
    last = NULL;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        if (!last || instruction->location != last)
            ptx_next_site(module, instruction->location, instruction->line, &site);
        last = instruction->location;
        sites[i] = site;
    }
    return sites;
}

// A helper's line is another site at each place where it was inlined.
void ptx_site_key(ptx_site site, gh_text *out) {
    gh_text_add_bytes(out, (uintptr_t[]){(uintptr_t)site.file, (uintptr_t)site.line}, 2 * sizeof(uintptr_t));
    const ptx_location *call = site.inlined_at;
    for (int i = 0; i < PTX_MAX_CALLERS && (call = ptx_user_location(call)); i++, call = call->inlined_at) {
        gh_text_add_bytes(out, (uintptr_t[]){(uintptr_t)call->file, call->line}, 2 * sizeof(uintptr_t));
    }
}

void ptx_place_report(const ptx_module *module, ptx_site site, gh_report *report) {
    report->file = gh_copy_string(site.file);
    report->line = site.line;
    gh_report **link = &report->callers;
    const ptx_location *call = site.inlined_at;
    for (int i = 0; i < PTX_MAX_CALLERS && (call = ptx_user_location(call)); i++, call = call->inlined_at) {
        *link = GH_NEW(gh_report);
        (*link)->file = gh_copy_string(call->file->path);
        (*link)->line = (int)call->line;
        link = &(*link)->next;
    }
    if (!site.is_ptx) return;
    gh_text quote = {0};
    ptx_quote_line(module, (uint32_t)site.line, &quote);
    report->quote = gh_text_take(&quote);
}
