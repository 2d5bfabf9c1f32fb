#include "runtime/compile/form.h"

#include <elf.h>

#include "runtime/base/encoding.h"
#include "runtime/base/paths.h"
#include "runtime/compile/lexing.h"

#define FATBIN_MAGIC "\x50\xED\x55\xBA"

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t payload_size;
} fatbin_header;

// The payload is a row of these, each followed by the rest of its header and then its code.
typedef struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t code_size;
} fatbin_entry;

static bool holds(const gh_text *content, uint64_t offset, uint64_t size) {
    return offset <= content->length && size <= content->length - offset;
}

static bool read_at(const gh_text *content, uint64_t offset, void *out, size_t size) {
    if (!holds(content, offset, size)) return false;
    memcpy(out, content->data + offset, size);
    return true;
}

static bool is_whole_cubin(const gh_text *content, const Elf64_Ehdr *header) {
    if (!holds(content, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize)) return false;
    if (!holds(content, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize)) return false;
    for (uint64_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section;
        if (!read_at(content, header->e_shoff + i * header->e_shentsize, &section, sizeof section)) return false;
        // Some of NVIDIA's own types of section take no room in the file.
        bool is_stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
        if (is_stored && !holds(content, section.sh_offset, section.sh_size)) return false;
    }
    return true;
}

static bool is_whole_fatbin(const gh_text *content) {
    fatbin_header header;
    if (!read_at(content, 0, &header, sizeof header) || header.header_size < sizeof header) return false;
    if (!holds(content, header.header_size, header.payload_size)) return false;
    for (uint64_t at = header.header_size; at < header.header_size + header.payload_size;) {
        fatbin_entry entry;
        if (!read_at(content, at, &entry, sizeof entry) || entry.header_size < sizeof entry) return false;
        if (!holds(content, at + entry.header_size, entry.code_size)) return false;
        at += entry.header_size + entry.code_size;
    }
    return true;
}

static gh_status cut_short(const char *name, const char *form, const gh_text *content) {
    return gh_fail(GH_BAD_FORMAT, "%s is a %s that is cut short or damaged (%zu bytes)", name, form, content->length);
}

gh_status gh_check_cubin(const char *name, const gh_text *content) {
    Elf64_Ehdr header;
    if (!read_at(content, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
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

gh_status gh_form_of(const char *name, gh_text *content, gh_form *out) {
    *out = GH_FORM_BINARY;
    if (gh_starts_with(content->data, ELFMAG)) return gh_check_cubin(name, content);
    if (gh_starts_with(content->data, FATBIN_MAGIC)) {
        return is_whole_fatbin(content) ? NULL : cut_short(name, "fatbin", content);
    }
    GH_RETURN_IF_FAILED(decode_text(name, content));
    *out = gh_has_extension(name, "ptx") || starts_as_ptx(content->data) ? GH_FORM_PTX : GH_FORM_CUDA;
    return NULL;
}
