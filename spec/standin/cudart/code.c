// What a driver makes of PTX, a cubin or a fatbin. The emulator runs only PTX, so a cubin must carry its own.
#include <ctype.h>
#include <elf.h>

#include "runtime/compile/fatbin.h"
#include "spec/standin/cudart/internal.h"

enum { FIRST_ABI_WITH_ARCH_IN_BYTE_1 = 8 };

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

// The layout is the product's to know, and is tested on nvcc's output. Which entry a driver takes is decided here.
static cudaError_t read_fatbin(gh_bytes fatbin, ptx_module **out, gh_text *log) {
    gh_fatbin_entries entries = {0};
    gh_list_fatbin(fatbin, &entries);
    const char *cubin = NULL, *ptx = NULL;
    size_t ptx_size = 0;
    bool fits = false, has_machine_code = false;
    GH_EACH (entry, &entries) {
        if (entry->is_ptx ? (int)entry->arch > standin.settings.arch : !machine_code_fits((int)entry->arch)) continue;
        fits = true;
        has_machine_code |= !entry->is_ptx;
        if (entry->is_packed) continue;
        *(entry->is_ptx ? &ptx : &cubin) = entry->code.data;
        if (entry->is_ptx) ptx_size = strnlen(ptx, entry->code.size);
    }
    GH_VEC_FREE(&entries);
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
    // A driver is given no size, and trusts the headers.
    if (gh_starts_as_fatbin((gh_bytes){code, strnlen(code, sizeof(uint32_t))}))
        return read_fatbin((gh_bytes){code, PTRDIFF_MAX}, out, log);
    if (is_ascii(code)) return read_ptx(code, strlen(code), true, out, log);
    gh_text_add(log, "Unexpected non-ASCII character");
    return cudaErrorInvalidPtx;
}
