#include "runtime/compile/containers.h"

#include <ar.h>
#include <elf.h>
#include <fatbinary_section.h>

#define THIN_ARCHIVE_MAGIC "!<thin>\n"

bool gh_starts_as_archive(gh_bytes file) {
    return gh_bytes_start_with(file, ARMAG) || gh_bytes_start_with(file, THIN_ARCHIVE_MAGIC);
}

static bool is_named(gh_bytes names, uint32_t offset, const char *name) {
    gh_bytes found;
    return gh_bytes_slice(names, offset, strlen(name) + 1, &found) && memcmp(found.data, name, found.size) == 0;
}

static bool read_section(gh_bytes table, uint64_t index, Elf64_Shdr *out) {
    return gh_bytes_read(table, index * sizeof *out, out, sizeof *out);
}

// False if the file is damaged.
static bool search_elf(gh_bytes file, gh_bytes member, gh_fatbin_sections *out) {
    Elf64_Ehdr header;
    if (!gh_bytes_read(file, 0, &header, sizeof header)) return false;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB || !header.e_shoff)
        return true;
    gh_bytes table, names;
    Elf64_Shdr section;
    if (header.e_shentsize != sizeof section || !gh_bytes_read(file, header.e_shoff, &section, sizeof section))
        return false;
    // Numbers that are too large for the header, as with many templates, are in the first section's.
    uint64_t count = header.e_shnum ? header.e_shnum : section.sh_size;
    uint64_t names_index = header.e_shstrndx == SHN_XINDEX ? section.sh_link : header.e_shstrndx;
    if (count > file.size || !gh_bytes_slice(file, header.e_shoff, count * sizeof section, &table)) return false;
    if (!read_section(table, names_index, &section) ||
        !gh_bytes_slice(file, section.sh_offset, section.sh_size, &names))
        return false;
    uint64_t total = 0;
    for (uint64_t i = 0; read_section(table, i, &section); i++) {
        gh_fatbin_section found = {
            .member = member, .is_relocatable = is_named(names, section.sh_name, FATBIN_PRELINK_DATA_SECTION_NAME)};
        if (section.sh_type == SHT_NOBITS ||
            !(found.is_relocatable || is_named(names, section.sh_name, FATBIN_DATA_SECTION_NAME)))
            continue;
        if (!gh_bytes_slice(file, section.sh_offset, section.sh_size, &found.content)) return false;
        if ((total += section.sh_size) > file.size) return false; // they overlap
        GH_PUSH(out, found);
    }
    return true;
}

// A field of at most 16 characters: digits, then spaces.
static bool read_decimal(const char *field, size_t width, uint64_t *out) {
    size_t length = 0;
    for (*out = 0; length < width && field[length] >= '0' && field[length] <= '9'; length++)
        *out = *out * 10 + (uint64_t)(field[length] - '0');
    return length && (length == width || field[length] == ' ');
}

// A name ends in a slash. A long one is `/N`, for that at offset N of the member `//`.
static gh_bytes member_name(const struct ar_hdr *header, gh_bytes long_names) {
    enum { MAX_NAME_BYTES = 255 };
    gh_bytes name = {header->ar_name, sizeof header->ar_name};
    uint64_t offset;
    if (header->ar_name[0] == '/' && read_decimal(header->ar_name + 1, sizeof header->ar_name - 1, &offset) &&
        offset < long_names.size) {
        gh_bytes_slice(long_names, offset, GH_MIN(long_names.size - offset, (size_t)MAX_NAME_BYTES), &name);
    }
    const char *slash = memchr(name.data, '/', name.size);
    name.size = slash ? (size_t)(slash - (const char *)name.data) : 0;
    return name;
}

static bool search_archive(gh_bytes file, gh_fatbin_sections *out) {
    gh_bytes long_names = {0}, heading, content;
    for (uint64_t at = SARMAG, size; at < file.size; at += sizeof(struct ar_hdr) + gh_round_up(size, 2)) {
        if (!gh_bytes_slice(file, at, sizeof(struct ar_hdr), &heading)) return false;
        const struct ar_hdr *header = heading.data; // all its members are chars, so any address will do
        if (memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) != 0) return false;
        if (!read_decimal(header->ar_size, sizeof header->ar_size, &size) ||
            !gh_bytes_slice(file, at + heading.size, size, &content))
            return false;
        if (gh_bytes_start_with(heading, "// ")) long_names = content;
        if (gh_bytes_start_with(content, ELFMAG) && !search_elf(content, member_name(header, long_names), out))
            return false;
    }
    return true;
}

gh_status gh_find_fatbin_sections(const char *name, gh_bytes file, gh_fatbin_sections *out) {
    *out = (gh_fatbin_sections){0};
    if (gh_bytes_start_with(file, THIN_ARCHIVE_MAGIC)) {
        return gh_fail(GH_UNSUPPORTED, "%s is a thin archive, which only names its objects; load one of those", name);
    }
    bool is_archive = gh_starts_as_archive(file);
    if (is_archive ? search_archive(file, out) : search_elf(file, (gh_bytes){0}, out)) return NULL;
    return gh_fail(GH_BAD_FORMAT, "%s is an %s that is cut short or damaged (%zu bytes)", name,
                   is_archive ? "archive" : "ELF file", file.size);
}
