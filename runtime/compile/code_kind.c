#include "runtime/compile/code_kind.h"

#include <elf.h>
#include <stdio.h>

#include "runtime/base/encoding.h"
#include "runtime/base/paths.h"
#include "runtime/compile/containers.h"
#include "runtime/compile/fatbin.h"
#include "runtime/compile/inputs.h"
#include "runtime/compile/lexing.h"

static gh_bytes bytes_of(const gh_text *content) { return (gh_bytes){content->data, content->length}; }

static bool holds(const gh_text *content, uint64_t offset, uint64_t size) {
    return gh_bytes_slice(bytes_of(content), offset, size, &(gh_bytes){0});
}

static bool is_host_elf(const gh_text *content) {
    Elf64_Ehdr header;
    return gh_starts_with(content->data, ELFMAG) && gh_bytes_read(bytes_of(content), 0, &header, sizeof header) &&
           header.e_machine != EM_CUDA;
}

static bool is_whole_cubin(const gh_text *content, const Elf64_Ehdr *header) {
    if (!holds(content, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize)) return false;
    if (!holds(content, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize)) return false;
    for (uint64_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section;
        if (!gh_bytes_read(bytes_of(content), header->e_shoff + i * header->e_shentsize, &section, sizeof section))
            return false;
        // Some of NVIDIA's own types of section take no room in the file.
        bool is_stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
        if (is_stored && !holds(content, section.sh_offset, section.sh_size)) return false;
    }
    return true;
}

static gh_status cut_short(const char *name, const char *form, const gh_text *content) {
    return gh_fail(GH_BAD_FORMAT, "%s is a %s that is cut short or damaged (%zu bytes)", name, form, content->length);
}

gh_status gh_check_cubin(const char *name, const gh_text *content) {
    Elf64_Ehdr header;
    if (!gh_bytes_read(bytes_of(content), 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        return cut_short(name, "cubin", content);
    }
    if (header.e_machine != EM_CUDA || header.e_ident[EI_CLASS] != ELFCLASS64) {
        return gh_fail(GH_BAD_FORMAT, "%s is a host program, library or object file, not a cubin", name);
    }
    return is_whole_cubin(content, &header) ? NULL : cut_short(name, "cubin", content);
}

static gh_status decode_text(const char *name, gh_text *content) {
    if (gh_has_extension(name, "cubin") || gh_has_extension(name, "fatbin")) {
        return gh_fail(GH_BAD_FORMAT, "%s does not start as a cubin or fatbin does", name);
    }
    GH_RETURN_IF_FAILED(gh_text_decode(name, content));
    size_t length = strlen(content->data);
    if (length == content->length) return NULL;
    return gh_fail(GH_BAD_FORMAT, "%s is not CUDA C++, PTX, a cubin or a fatbin: byte %zu is NUL", name, length);
}

// No C++ starts with a dot, and all PTX does.
static bool starts_as_ptx(const char *text) {
    const char *at = gh_skip_blanks(text);
    while (at && at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
        const char *end = at[1] == '/' ? strchr(at, '\n') : strstr(at + 2, "*/");
        at = end ? gh_skip_blanks(end + (*end == '*' ? 2 : 0)) : NULL;
    }
    return at && *at == '.';
}

gh_status gh_code_kind_of(const char *name, gh_text *content, bool takes_binaries, gh_code_kind *out) {
    *out = GH_CODE_BUILD;
    if (is_host_elf(content) || gh_starts_as_archive(bytes_of(content))) return NULL;
    *out = GH_CODE_BINARY;
    if (gh_starts_with(content->data, ELFMAG)) return gh_check_cubin(name, content);
    if (gh_starts_as_fatbin(bytes_of(content))) {
        if (!takes_binaries) *out = GH_CODE_BUILD;
        return gh_is_whole_fatbin(bytes_of(content)) ? NULL : cut_short(name, "fatbin", content);
    }
    GH_RETURN_IF_FAILED(decode_text(name, content));
    *out = gh_has_extension(name, "ptx") || starts_as_ptx(content->data) ? GH_CODE_PTX : GH_CODE_CUDA;
    return NULL;
}

bool gh_is_binary_file(const char *path) {
    FILE *file = gh_file_stamp(path) ? fopen(path, "rbe") : NULL;
    if (!file) return false;
    char magic[16];
    gh_bytes start = {magic, fread(magic, 1, sizeof magic, file)};
    fclose(file);
    return gh_bytes_start_with(start, ELFMAG) || gh_starts_as_archive(start) || gh_starts_as_fatbin(start);
}
