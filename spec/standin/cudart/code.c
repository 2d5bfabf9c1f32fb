// What a driver makes of PTX, a cubin or a fatbin. The emulator runs only PTX, so a cubin must carry its own.
#include <ctype.h>
#include <elf.h>

#include "spec/standin/cudart/internal.h"

enum { FATBIN_PTX = 1, FATBIN_COMPRESSED = 0xA000, FIRST_ABI_WITH_ARCH_IN_BYTE_1 = 8 };

static const uint8_t fatbin_magic[] = {0x50, 0xED, 0x55, 0xBA};

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t payload_size;
} fatbin_header;

typedef struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t code_size;
    uint32_t unused[3], arch, name_offset, name_size;
    uint64_t flags;
} fatbin_entry;

static cudaError_t cannot_run(const char *what, gh_text *log) {
    gh_text_printf(log, "the stand-in cannot run %s", what);
    return cudaErrorNotSupported;
}

static bool machine_code_fits(int arch) {
    return arch / 10 == standin.settings.arch / 10 && arch <= standin.settings.arch;
}

// "sm_90a" is for that one architecture, "sm_100f" for its family, and a plain target for all later ones too.
static bool ptx_fits(const ptx_module *module) {
    int arch = (int)module->arch;
    switch (module->target[strlen(module->target) - 1]) {
    case 'a': return arch == standin.settings.arch;
    case 'f': return machine_code_fits(arch);
    default: return arch <= standin.settings.arch;
    }
}

// `is_source` is false for PTX that only stands for machine code, which no compiler sees and whose version is no
// matter.
static cudaError_t read_ptx(const char *text, size_t size, bool is_source, ptx_module **out, gh_text *log) {
    gh_status status = ptx_parse("application ptx input", text, size, out);
    if (status) {
        gh_text_add(log, status->message);
        gh_report_free(status);
        return cudaErrorInvalidPtx;
    }
    if (ptx_fits(*out)) return is_source ? compile_ptx(*out, log) : cudaSuccess;
    gh_text_printf(log, "SM version specified by .target is not the device's");
    return is_source && draw(2) ? cudaErrorInvalidPtx : cudaErrorNoKernelImageForDevice;
}

static Elf64_Shdr section_of(const char *cubin, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr section;
    memcpy(&section, cubin + header->e_shoff + index * header->e_shentsize, sizeof section);
    return section;
}

// With line information, a cubin keeps its PTX with a NUL after each line.
static cudaError_t read_listing(const char *listing, size_t size, ptx_module **out, gh_text *log) {
    char *text = gh_copy_bytes(listing, size);
    for (size_t i = 0; i < size; i++) {
        if (!text[i]) text[i] = '\n';
    }
    cudaError_t error = read_ptx(text, size, false, out, log);
    free(text);
    return error;
}

static cudaError_t read_cubin(const char *cubin, ptx_module **out, gh_text *log) {
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    if (header.e_machine != EM_CUDA) return cudaErrorInvalidKernelImage;
    int arch = (uint8_t)(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_ARCH_IN_BYTE_1 ? 8 : 0));
    if (!machine_code_fits(arch)) return cudaErrorNoKernelImageForDevice;
    const char *names = cubin + section_of(cubin, &header, header.e_shstrndx).sh_offset;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_of(cubin, &header, i);
        if (strncmp(names + section.sh_name, ".nv_debug_ptx_txt", strlen(".nv_debug_ptx_txt")) != 0) continue;
        return read_listing(cubin + section.sh_offset, section.sh_size, out, log);
    }
    return cannot_run("a cubin that was built without -lineinfo", log);
}

static cudaError_t read_fatbin(const char *fatbin, ptx_module **out, gh_text *log) {
    fatbin_header header;
    fatbin_entry entry;
    memcpy(&header, fatbin, sizeof header);
    const char *at = fatbin + header.header_size, *end = at + header.payload_size, *cubin = NULL, *ptx = NULL;
    size_t ptx_size = 0;
    bool fits = false, has_machine_code = false;
    for (; at < end; at += entry.header_size + entry.code_size) {
        memcpy(&entry, at, sizeof entry);
        const char *code = at + entry.header_size;
        bool is_ptx = entry.kind == FATBIN_PTX;
        if (is_ptx ? (int)entry.arch > standin.settings.arch : !machine_code_fits((int)entry.arch)) continue;
        fits = true;
        has_machine_code |= !is_ptx;
        if (entry.flags & FATBIN_COMPRESSED) continue;
        *(is_ptx ? &ptx : &cubin) = code;
        if (is_ptx) ptx_size = strnlen(code, entry.code_size);
    }
    if (ptx) return read_ptx(ptx, ptx_size, !has_machine_code, out, log);
    if (cubin) return read_cubin(cubin, out, log);
    return fits ? cannot_run("a compressed fatbin", log) : cudaErrorNoKernelImageForDevice;
}

static bool is_ascii(const char *text) {
    while (*text && isascii(*text)) text++;
    return !*text;
}

cudaError_t read_code(const void *code, ptx_module **out, gh_text *log) {
    if (strncmp(code, ELFMAG, SELFMAG) == 0) return read_cubin(code, out, log);
    if (strncmp(code, (const char *)fatbin_magic, sizeof fatbin_magic) == 0) return read_fatbin(code, out, log);
    if (is_ascii(code)) return read_ptx(code, strlen(code), true, out, log);
    gh_text_add(log, "Unexpected non-ASCII character");
    return cudaErrorInvalidPtx;
}
