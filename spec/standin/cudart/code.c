// What a driver makes of PTX, a cubin or a fatbin. The emulator runs only PTX, so a cubin must carry its own.
#include <ctype.h>
#include <elf.h>

#include "runtime/base/files.h"
#include "runtime/compile/process.h"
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

// The PTX version that this toolkit's driver knows is 9.0 for CUDA 13.0, 8.8 for 12.9, and 8.7 for 12.8.
static bool is_too_new(const ptx_module *module) {
    unsigned major = DRIVER_VERSION / 1000, minor = DRIVER_VERSION % 1000 / 10;
    unsigned newest = major == 12 ? 80 + minor - 1 : (major - 4) * 10 + minor;
    return module->version_major * 10 + module->version_minor > newest;
}

static cudaError_t judge_ptx(const ptx_module *module, gh_text *log) {
    if (is_too_new(module)) {
        gh_text_printf(log, "Unsupported .version %u.%u", module->version_major, module->version_minor);
        return cudaErrorUnsupportedPtxVersion;
    }
    if (ptx_fits(module)) return cudaSuccess;
    gh_text_printf(log, "SM version specified by .target is not the device's");
    return draw(2) ? cudaErrorInvalidPtx : cudaErrorNoKernelImageForDevice;
}

static cudaError_t read_ptx(const char *text, size_t size, ptx_module **out, gh_text *log) {
    gh_status status = ptx_parse("application ptx input", text, size, out);
    if (!status) return judge_ptx(*out, log);
    gh_text_add(log, status->message);
    gh_report_free(status);
    return cudaErrorInvalidPtx;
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
    cudaError_t error = read_ptx(text, size, out, log);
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
    const char *at = fatbin + header.header_size, *end = at + header.payload_size, *cubin = NULL;
    bool fits = false;
    for (; at < end; at += entry.header_size + entry.code_size) {
        memcpy(&entry, at, sizeof entry);
        const char *code = at + entry.header_size;
        bool is_ptx = entry.kind == FATBIN_PTX;
        if (is_ptx ? (int)entry.arch > standin.settings.arch : !machine_code_fits((int)entry.arch)) continue;
        fits = true;
        if (entry.flags & FATBIN_COMPRESSED) continue;
        if (is_ptx) return read_ptx(code, strnlen(code, entry.code_size), out, log);
        cubin = code;
    }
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
    if (is_ascii(code)) return read_ptx(code, strlen(code), out, log);
    gh_text_add(log, "Unexpected non-ASCII character");
    return cudaErrorInvalidPtx;
}

// ptxas stands in for the driver's compiler. It assembles for nothing older than sm_75.
cudaError_t assemble(const ptx_module *module, gh_text *log) {
    char *folder;
    must(gh_scratch_create(&folder));
    char *input = gh_format("%s/input.ptx", folder), *output = gh_format("%s/output.cubin", folder);
    const char *words[] = {PTXAS, "-O0", "-w",  "-arch", module->arch < 75 ? "sm_75" : module->target,
                           input, "-o",  output};
    gh_words command = {0};
    for (size_t i = 0; i < GH_COUNT(words); i++) gh_words_add(&command, words[i]);
    bool is_valid = false;
    must(gh_file_write(input, &(gh_bytes){module->text, module->text_size}, 1));
    gh_status status = gh_process_run(&command, folder, log, &is_valid);
    if (status && status->kind != GH_INTERRUPTED) must(status);
    if (status) is_valid = true; // the stop flag is no verdict on the code
    gh_report_free(status);
    gh_scratch_remove(folder);
    gh_words_free(&command);
    free(output);
    free(input);
    free(folder);
    return is_valid ? cudaSuccess : cudaErrorInvalidPtx;
}
