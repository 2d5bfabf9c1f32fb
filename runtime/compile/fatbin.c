// A fatbin is one translation unit: a header, then entries that each hold its code in one form and for one target.
#include "runtime/compile/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include "runtime/base/map.h"
#include "runtime/compile/containers.h"

#define FATBIN_MAGIC "\x50\xED\x55\xBA"

enum { MAX_UNIT_BYTES = 1 << 30, MAX_UNITS = 1 << 16, MAX_LABEL_BYTES = 255, MAX_LZ4_RATIO = 255 };

#define MAX_TOTAL_BYTES (UINT64_C(16) << 30)

enum { KIND_PTX = 1, KIND_CUBIN = 2 };

enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ONE_ARCH = 0x100000, FLAG_ONE_FAMILY = 0x200000 };

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t payload_size;
} fatbin_header;

// Offsets count from the start of the entry's header.
typedef struct header_range {
    uint32_t offset, size;
} header_range;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t code_size; // with padding
    // The rest is zero where the header is too short for it.
    uint32_t packed_size;
    uint32_t options_offset; // of a header_range, which holds the flags for ptxas
    uint32_t code_version, arch;
    header_range source_name;
    uint64_t flags, unused, unpacked_size;
} entry_header;

typedef struct entry {
    entry_header fields;
    gh_bytes header, code;
} entry;

typedef struct reading {
    const char *name;
    int arch;
    gh_device_code *out;
    gh_map labels;
    uint64_t total_bytes;
    uint32_t other_arch; // of any entry that is not PTX
    bool has_relocatable;
} reading;

bool gh_starts_as_fatbin(gh_bytes content) { return gh_bytes_start_with(content, FATBIN_MAGIC); }

static void skip(gh_bytes *bytes, size_t size) { gh_bytes_slice(*bytes, size, bytes->size - size, bytes); }

// Both take from the front of `rest`, and are false if that is damaged.
static bool take_fatbin(gh_bytes *rest, gh_bytes *out_entries) {
    fatbin_header header;
    if (!gh_starts_as_fatbin(*rest) || !gh_bytes_read(*rest, 0, &header, sizeof header) ||
        header.header_size < sizeof header)
        return false;
    if (!gh_bytes_slice(*rest, header.header_size, header.payload_size, out_entries)) return false;
    skip(rest, header.header_size + header.payload_size);
    return true;
}

static bool take_entry(gh_bytes *rest, entry *out) {
    *out = (entry){0};
    size_t fixed = offsetof(entry_header, packed_size);
    if (!gh_bytes_read(*rest, 0, &out->fields, fixed) || out->fields.header_size < fixed) return false;
    if (!gh_bytes_slice(*rest, 0, out->fields.header_size, &out->header)) return false;
    if (!gh_bytes_slice(*rest, out->header.size, out->fields.code_size, &out->code)) return false;
    memcpy(&out->fields, out->header.data, GH_MIN(out->header.size, sizeof out->fields));
    skip(rest, out->header.size + out->code.size);
    return true;
}

bool gh_is_whole_fatbin(gh_bytes content) {
    gh_bytes entries;
    entry each;
    if (!take_fatbin(&content, &entries)) return false;
    while (entries.size) {
        if (!take_entry(&entries, &each)) return false;
    }
    return true;
}

gh_bytes gh_fatbin_at(const void *start) {
    fatbin_header header;
    if (!start || memcmp(start, FATBIN_MAGIC, strlen(FATBIN_MAGIC)) != 0) return (gh_bytes){0};
    memcpy(&header, start, sizeof header);
    return (gh_bytes){start, header.header_size + header.payload_size};
}

static char suffix_of(const entry_header *code) {
    if (code->flags & FLAG_ONE_ARCH) return 'a';
    return code->flags & FLAG_ONE_FAMILY ? 'f' : 0;
}

void gh_list_fatbin(gh_bytes content, gh_fatbin_entries *out) {
    gh_bytes entries;
    if (!take_fatbin(&content, &entries)) return;
    for (entry each; take_entry(&entries, &each);) {
        GH_PUSH(out, (gh_fatbin_entry){.code = each.code,
                                       .arch = each.fields.arch,
                                       .suffix = suffix_of(&each.fields),
                                       .is_ptx = each.fields.kind == KIND_PTX,
                                       .is_packed = each.fields.flags & (FLAG_LZ4 | FLAG_ZSTD)});
    }
}

static bool runs_on(const entry_header *code, int device) {
    uint32_t arch = (uint32_t)device;
    if (code->flags & FLAG_ONE_ARCH) return code->arch == arch;
    return code->arch <= arch && (!(code->flags & FLAG_ONE_FAMILY) || code->arch / 10 == arch / 10);
}

// sm_90a comes after sm_90.
static uint64_t rank_of(const entry_header *code) {
    return (uint64_t)code->arch * 3 + (code->flags & FLAG_ONE_ARCH ? 2 : (code->flags & FLAG_ONE_FAMILY) != 0);
}

static bool is_better(const entry_header *code, const entry_header *best, int arch) {
    if (runs_on(code, arch) != runs_on(best, arch)) return runs_on(code, arch);
    return runs_on(code, arch) ? rank_of(code) > rank_of(best) : rank_of(code) < rank_of(best);
}

// Without its label. False if the sizes disagree.
static bool copy_code(const entry *from, gh_embedded_ptx *out) {
    uint64_t flags = from->fields.flags;
    gh_packing packing = flags & FLAG_ZSTD ? GH_ZSTD : flags & FLAG_LZ4 ? GH_LZ4 : GH_UNPACKED;
    gh_bytes code = from->code;
    if (packing && !gh_bytes_slice(from->code, 0, from->fields.packed_size, &code)) return false;
    *out = (gh_embedded_ptx){.packing = packing, .size = packing ? from->fields.unpacked_size : code.size};
    gh_text_add_bytes(&out->packed, code.data, code.size);
    return true;
}

static bool decompress(const gh_embedded_ptx *unit, char *out) {
    const gh_text *in = &unit->packed;
    if (unit->packing == GH_ZSTD) return ZSTD_decompress(out, unit->size, in->data, in->length) == unit->size;
    if (unit->packing == GH_LZ4)
        return LZ4_decompress_safe(in->data, out, (int)in->length, (int)unit->size) == (int)unit->size;
    memcpy(out, in->data, in->length);
    return true;
}

// Saves reserving memory for a size that is plainly wrong.
static bool has_plausible_size(const gh_embedded_ptx *unit) {
    if (unit->packing == GH_LZ4) return unit->size / MAX_LZ4_RATIO <= unit->packed.length;
    if (unit->packing != GH_ZSTD) return true;
    unsigned long long stated = ZSTD_getFrameContentSize(unit->packed.data, unit->packed.length);
    return stated == ZSTD_CONTENTSIZE_UNKNOWN || stated <= unit->size;
}

static gh_status unpack(const char *name, const gh_embedded_ptx *unit, gh_text *out) {
    if (GH_MAX(unit->size, unit->packed.length) > MAX_UNIT_BYTES) {
        return gh_fail(GH_UNSUPPORTED, "%s has a unit that is longer than the limit of 1 GiB", name);
    }
    bool is_plausible = has_plausible_size(unit);
    char *bytes = is_plausible ? gh_try_alloc(unit->size + 1, 1) : NULL;
    if (is_plausible && !bytes) return gh_fail(GH_OUT_OF_MEMORY, "no host memory to unpack %s", name);
    if (!bytes || !decompress(unit, bytes)) {
        free(bytes);
        return gh_fail(GH_BAD_FORMAT, "%s has compressed code that is damaged, or of an unknown form", name);
    }
    *out = (gh_text){bytes, unit->size, unit->size + 1};
    return NULL;
}

gh_status gh_unpack_ptx(const char *name, const gh_embedded_ptx *unit, gh_text *out) {
    *out = (gh_text){0};
    GH_RETURN_IF_FAILED(unpack(name, unit, out));
    out->length = strlen(out->data); // NULs pad it
    return NULL;
}

// Linking adds a cubin without kernels to every program. Each function in a cubin has a section of its own.
static bool holds_functions(const char *name, const entry *code) {
    if (code->fields.kind != KIND_CUBIN) return true;
    gh_embedded_ptx copy = {0};
    gh_text cubin = {0};
    if (copy_code(code, &copy)) gh_report_free(unpack(name, &copy, &cubin));
    bool holds = !cubin.data || memmem(cubin.data, cubin.length, ".text.", strlen(".text."));
    gh_text_free(&cubin);
    gh_text_free(&copy.packed);
    return holds;
}

// A new string; empty if the range is not within the header.
static char *string_at(const entry *code, header_range range) {
    gh_bytes text = {"", 0};
    gh_bytes_slice(code->header, range.offset, range.size, &text);
    return gh_copy_bytes(text.data, text.size);
}

static uint32_t register_limit(const entry *code) {
    header_range range = {0};
    if (code->fields.options_offset) gh_bytes_read(code->header, code->fields.options_offset, &range, sizeof range);
    char *options = string_at(code, range);
    const char *flag = strstr(options, "-maxrregcount");
    uint32_t limit = flag ? (uint32_t)strtoul(flag + strcspn(flag, "0123456789"), NULL, 10) : 0;
    free(options);
    return limit;
}

static char *label_for(reading *state, const entry *code, gh_bytes member) {
    char *source = string_at(code, code->fields.source_name);
    const char *slash = strrchr(source, '/'), *base = slash ? slash + 1 : source;
    gh_text label = {0};
    if (*base) gh_text_add_printable(&label, base, GH_MIN(strlen(base), (size_t)MAX_LABEL_BYTES));
    if (!*base && member.size) gh_text_add_printable(&label, member.data, member.size);
    free(source);
    while (!label.length || gh_map_get(&state->labels, label.data, label.length)) {
        gh_text_printf(&label, "%s%zu", label.length ? "#" : "", state->out->units.count + 1);
    }
    gh_map_set(&state->labels, label.data, label.length, state);
    return gh_text_take(&label);
}

static gh_status damaged(const reading *state) {
    return gh_fail(GH_BAD_FORMAT, "%s has a fatbin that is cut short or damaged", state->name);
}

static gh_status add_unit(reading *state, const entry *code, const gh_fatbin_section *section) {
    gh_embedded_ptx unit;
    if (!copy_code(code, &unit)) return damaged(state);
    unit.label = label_for(state, code, section->member);
    unit.arch = code->fields.arch;
    unit.is_runnable = runs_on(&code->fields, state->arch);
    unit.is_relocatable = section->is_relocatable;
    unit.max_registers = register_limit(code);
    state->has_relocatable |= unit.is_relocatable;
    GH_PUSH(&state->out->units, unit);
    state->total_bytes += GH_MIN(unit.size, (uint64_t)MAX_UNIT_BYTES);
    if (state->out->units.count <= MAX_UNITS && state->total_bytes <= MAX_TOTAL_BYTES) return NULL;
    return gh_fail(GH_UNSUPPORTED, "%s is over the limit of %d units, or of 16 GiB of PTX", state->name, MAX_UNITS);
}

static gh_status read_fatbin(reading *state, gh_bytes entries, const gh_fatbin_section *section) {
    entry each, best = {0}, other = {0};
    while (entries.size) {
        if (!take_entry(&entries, &each)) return damaged(state);
        if (each.fields.kind != KIND_PTX)
            other = each;
        else if (!best.fields.kind || is_better(&each.fields, &best.fields, state->arch))
            best = each;
    }
    if (best.fields.kind) return add_unit(state, &best, section);
    if (!other.fields.kind || state->out->bare_arch) return NULL;
    state->other_arch = other.fields.arch;
    if (holds_functions(state->name, &other)) state->out->bare_arch = other.fields.arch;
    return NULL;
}

// The linker pads with zeros between fatbins.
static gh_status read_section(reading *state, const gh_fatbin_section *section) {
    for (gh_bytes rest = section->content, entries; rest.size;) {
        if (!*(const char *)rest.data) {
            skip(&rest, 1);
            continue;
        }
        if (!take_fatbin(&rest, &entries)) return damaged(state);
        GH_RETURN_IF_FAILED(read_fatbin(state, entries, section));
    }
    return NULL;
}

gh_report *gh_explain_lack_of_ptx(const gh_device_code *code, gh_report *report) {
    uint32_t arch = code->bare_arch;
    return gh_report_append(report,
                            "compiled for sm_%u without PTX. Build with -arch=sm_%u, or add -gencode "
                            "arch=compute_%u,code=compute_%u (in CMake, %u and not %u-real; for PyTorch, "
                            "TORCH_CUDA_ARCH_LIST=%u.%u+PTX)",
                            arch, arch, arch, arch, arch, arch, arch / 10, arch % 10);
}

static gh_status require_ptx(const reading *state) {
    gh_device_code *code = state->out;
    // With -rdc, the cubin without PTX is only the linked form of units whose PTX we have.
    if (state->has_relocatable) code->bare_arch = 0;
    if (code->units.count) return NULL;
    if (!code->bare_arch) code->bare_arch = state->other_arch;
    if (code->bare_arch)
        return gh_explain_lack_of_ptx(
            code, gh_fail(GH_UNSUPPORTED, "%s has only machine code: its kernels were ", state->name));
    return gh_fail(GH_BAD_FORMAT, "%s holds no device code: it is a host program, library or object file", state->name);
}

gh_status gh_device_code_read(const char *name, gh_bytes content, int arch, gh_device_code *out) {
    *out = (gh_device_code){0};
    gh_fatbin_sections sections = {0};
    gh_status status = NULL;
    if (gh_starts_as_fatbin(content))
        GH_PUSH(&sections, (gh_fatbin_section){.content = content});
    else
        status = gh_find_fatbin_sections(name, content, &sections);
    reading state = {.name = name, .arch = arch, .out = out};
    for (size_t i = 0; !status && i < sections.count; i++) status = read_section(&state, &sections.items[i]);
    gh_map_clear(&state.labels, NULL);
    GH_VEC_FREE(&sections);
    return status ? status : require_ptx(&state);
}

gh_status gh_device_code_of_fatbins(const char *name, const gh_bytes *fatbins, size_t count, int arch,
                                    gh_device_code *out) {
    *out = (gh_device_code){0};
    reading state = {.name = name, .arch = arch, .out = out};
    gh_status status = NULL;
    for (size_t i = 0; !status && i < count; i++)
        status = read_section(&state, &(gh_fatbin_section){.content = fatbins[i]});
    gh_map_clear(&state.labels, NULL);
    if (!out->units.count && !out->bare_arch) out->bare_arch = state.other_arch;
    return status;
}

void gh_device_code_free(gh_device_code *code) {
    GH_EACH (unit, &code->units) {
        free(unit->label);
        gh_text_free(&unit->packed);
    }
    GH_VEC_FREE(&code->units);
}
