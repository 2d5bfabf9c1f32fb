// NVIDIA's compilers describe classes as they are after lowering to C: a base class is a member called `__b_` and its
// mangled name, names have no namespaces, and an enum's name is mangled. Standard DWARF, as clang writes, is read too.
#include "runtime/ptx/layout.h"

#include "runtime/ptx/demangle.h"

#define MAX_BYTES UINT32_MAX // of any type, so that offsets in bits cannot overflow

// Classes that are made of floats: CUDA's, PyTorch's and CUTLASS's.
static const struct {
    const char *name;
    gh_type type;
    size_t count;
} float_classes[] = {
    {"__half", GH_F16, 1},           {"Half", GH_F16, 1},
    {"half_t", GH_F16, 1},           {"__half2", GH_F16, 2},
    {"__nv_bfloat16", GH_BF16, 1},   {"BFloat16", GH_BF16, 1},
    {"bfloat16_t", GH_BF16, 1},      {"__nv_bfloat162", GH_BF16, 2},
    {"__nv_fp8_e4m3", GH_F8E4M3, 1}, {"__nv_fp8_e5m2", GH_F8E5M2, 1},
    {"float2", GH_F32, 2},           {"float3", GH_F32, 3},
    {"float4", GH_F32, 4},           {"double2", GH_F64, 2},
    {"double3", GH_F64, 3},          {"double4", GH_F64, 4},
};

static uint64_t number_or_zero(const dwarf_entry *entry, uint64_t attribute) {
    uint64_t number = 0;
    return dwarf_number(entry, attribute, &number) ? number : 0;
}

static bool is_alias(const dwarf_entry *type) {
    uint64_t tag = dwarf_tag(type);
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type;
}

// The type of `entry`, behind typedefs and qualifiers; NULL if there is none.
static const dwarf_entry *type_of(const dwarf_entry *entry) {
    for (int depth = 0; depth < GH_MAX_LAYOUT_DEPTH; depth++) {
        entry = dwarf_reference(entry, DW_AT_type);
        if (!entry || !is_alias(entry)) return entry;
    }
    return NULL;
}

// NULL if `mangled` is not a mangled type.
static char *demangle_type(const char *mangled) {
    static const char prefix[] = "typeinfo name for ";
    char *symbol = gh_format("_ZTS%s", mangled), *text = gh_demangle(symbol);
    char *name = gh_starts_with(text, prefix) ? gh_copy_string(text + strlen(prefix)) : NULL;
    free(text);
    free(symbol);
    return name;
}

static char *name_of(const dwarf_entry *type) {
    static const char as_base[] = "__SO__"; // a class without its padding at the end
    const char *name = type ? dwarf_string(type, DW_AT_name) : "void";
    if (!name) return gh_copy_string("(unnamed)");
    char *plain = gh_starts_with(name, as_base) ? demangle_type(name + strlen(as_base)) : NULL;
    return plain ? plain : gh_demangle(name);
}

static gh_layout_kind kind_of_number(const dwarf_entry *type, uint64_t size) {
    const char *name = dwarf_string(type, DW_AT_name);
    if (size != 1 && size != 2 && size != 4 && size != 8 && size != 16) return GH_LAYOUT_OPAQUE;
    if (dwarf_tag(type) == DW_TAG_enumeration_type || (name && strcmp(name, "char") == 0)) return GH_LAYOUT_EITHER_SIGN;
    switch (number_or_zero(type, DW_AT_encoding)) {
    case DW_ATE_boolean: return GH_LAYOUT_BOOL;
    case DW_ATE_float: return size == 4 || size == 8 ? GH_LAYOUT_FLOAT : GH_LAYOUT_OPAQUE;
    case DW_ATE_signed:
    case DW_ATE_signed_char: return GH_LAYOUT_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF: return GH_LAYOUT_UNSIGNED;
    default: return GH_LAYOUT_OPAQUE;
    }
}

// Bytes and shorts often carry other types, so they give GH_U8. A class that is only pointed to may have no size.
static gh_type element_of(const dwarf_entry *type) {
    uint64_t size = number_or_zero(type, DW_AT_byte_size);
    const char *name = dwarf_string(type, DW_AT_name);
    for (size_t i = 0; name && i < GH_COUNT(float_classes); i++) {
        bool fits = !size || size == float_classes[i].count * gh_type_size(float_classes[i].type);
        if (fits && strcmp(name, float_classes[i].name) == 0) return float_classes[i].type;
    }
    if (dwarf_tag(type) != DW_TAG_base_type || (size != 4 && size != 8)) return GH_U8;
    switch (kind_of_number(type, size)) {
    case GH_LAYOUT_FLOAT: return size == 4 ? GH_F32 : GH_F64;
    case GH_LAYOUT_SIGNED: return size == 4 ? GH_I32 : GH_I64;
    case GH_LAYOUT_UNSIGNED: return size == 4 ? GH_U32 : GH_U64;
    default: return GH_U8;
    }
}

static void describe_pointer(const dwarf_entry *type, gh_layout *out) {
    const dwarf_entry *target = type_of(type);
    char *target_name = name_of(target);
    bool has_name = !target || dwarf_string(target, DW_AT_name);
    out->kind = GH_LAYOUT_POINTER;
    out->pointer = type;
    out->name = has_name ? gh_format("%s *", target_name) : gh_copy_string("pointer");
    out->size = sizeof(uint64_t);
    out->element = target ? element_of(target) : GH_U8;
    free(target_name);
}

typedef struct budget {
    size_t depth, parts;
    bool needs_lengths;
} budget;

static gh_status describe(const dwarf_entry *type, budget *used, gh_layout **out);

static gh_status spend(budget *used) {
    if (used->depth <= GH_MAX_LAYOUT_DEPTH && ++used->parts <= GH_MAX_LAYOUT_PARTS) return NULL;
    return gh_fail(GH_UNSUPPORTED, "the type has more than %d levels or %d parts", GH_MAX_LAYOUT_DEPTH,
                   GH_MAX_LAYOUT_PARTS);
}

// An array's entry has a child for each dimension. `range` is the first that `out` spans.
static gh_status describe_array(const dwarf_entry *type, const dwarf_entry *range, budget *used, gh_layout *out) {
    if (!range || dwarf_tag(range) != DW_TAG_subrange_type ||
        (!dwarf_number(range, DW_AT_count, &out->count) && used->needs_lengths))
        return gh_fail(GH_BAD_FORMAT, "an array has no length");
    GH_RETURN_IF_FAILED(spend(used));
    used->depth++;
    if (dwarf_next_sibling(range)) {
        out->item = GH_NEW(gh_layout);
        GH_RETURN_IF_FAILED(describe_array(type, dwarf_next_sibling(range), used, out->item));
    } else {
        GH_RETURN_IF_FAILED(describe(type_of(type), used, &out->item));
    }
    used->depth--;
    if (out->count > MAX_BYTES || out->count * out->item->size > MAX_BYTES)
        return gh_fail(GH_BAD_FORMAT, "an array is too long");
    const char *item = out->item->name;
    int stem = (int)(out->item->kind == GH_LAYOUT_ARRAY ? strcspn(item, "[") : strlen(item));
    out->kind = GH_LAYOUT_ARRAY;
    out->name = gh_format("%.*s[%zu]%s", stem, item, (size_t)out->count, item + stem);
    out->size = out->count * out->item->size;
    out->element = GH_U8;
    out->is_empty = !out->count || out->item->is_empty;
    return NULL;
}

static bool has_members(const gh_layout *layout) {
    return layout->kind == GH_LAYOUT_STRUCT || layout->kind == GH_LAYOUT_UNION;
}

// `ns::Base<int>` gives `Base`.
static char *plain_class_name(const char *name) {
    const char *end = name + strcspn(name, "<"), *start = end;
    while (start > name && start[-1] != ':') start--;
    return gh_copy_bytes(start, (size_t)(end - start));
}

static void name_member(const dwarf_entry *entry, gh_layout_member *member) {
    const char *name = dwarf_string(entry, DW_AT_name);
    bool is_lowered_base = name && (gh_starts_with(name, "__b_") || gh_starts_with(name, "__v_"));
    member->is_base = has_members(member->layout) && (is_lowered_base || dwarf_tag(entry) == DW_TAG_inheritance);
    member->name = member->is_base ? plain_class_name(member->layout->name) : gh_copy_string(name);
}

// DW_AT_bit_offset counts from the most significant bit of a storage unit. In a packed class it may be negative.
static bool place_member(const dwarf_entry *entry, uint64_t owner_size, gh_layout_member *member) {
    const gh_layout *layout = member->layout;
    uint64_t offset, from_top, unit = layout->size;
    if (!dwarf_member_offset(entry, &offset) || offset > owner_size) return false;
    member->bits = number_or_zero(entry, DW_AT_bit_size);
    member->bit_offset = 8 * offset;
    if (!member->bits) return layout->is_empty || layout->size <= owner_size - offset;
    dwarf_number(entry, DW_AT_byte_size, &unit);
    if (dwarf_number(entry, DW_AT_bit_offset, &from_top)) member->bit_offset += 8 * unit - from_top - member->bits;
    dwarf_number(entry, DW_AT_data_bit_offset, &member->bit_offset);
    bool is_integer = layout->kind >= GH_LAYOUT_BOOL && layout->kind <= GH_LAYOUT_EITHER_SIGN;
    return is_integer && member->bits <= 8 * layout->size && member->bit_offset <= 8 * owner_size &&
           member->bits <= 8 * owner_size - member->bit_offset;
}

// Static members, unnamed bit-fields and the pointer to virtual functions are not for a caller to give.
static bool holds_data(const dwarf_entry *entry) {
    if (dwarf_tag(entry) == DW_TAG_inheritance) return true;
    if (dwarf_tag(entry) != DW_TAG_member || number_or_zero(entry, DW_AT_declaration)) return false;
    const char *name = dwarf_string(entry, DW_AT_name);
    if (name) return strcmp(name, "__vptr") != 0 && !gh_starts_with(name, "_vptr$");
    const dwarf_entry *type = type_of(entry);
    return !type || (dwarf_tag(type) != DW_TAG_base_type && dwarf_tag(type) != DW_TAG_enumeration_type);
}

static gh_status describe_members(const dwarf_entry *type, budget *used, gh_layout *out) {
    if (number_or_zero(type, DW_AT_declaration)) return gh_fail(GH_NOT_FOUND, "%s is only declared", out->name);
    out->kind = dwarf_tag(type) == DW_TAG_union_type ? GH_LAYOUT_UNION : GH_LAYOUT_STRUCT;
    out->is_empty = true;
    used->depth++;
    for (const dwarf_entry *entry = dwarf_first_child(type); entry; entry = dwarf_next_sibling(entry)) {
        GH_RETURN_IF_FAILED(spend(used));
        if (!holds_data(entry)) continue;
        GH_PUSH(&out->members, (gh_layout_member){0});
        gh_layout_member *member = &out->members.items[out->members.count - 1];
        GH_RETURN_IF_FAILED(describe(type_of(entry), used, &member->layout));
        name_member(entry, member);
        if (!member->name && !has_members(member->layout))
            return gh_fail(GH_BAD_FORMAT, "a member of %s has no name", out->name);
        if (!place_member(entry, out->size, member))
            return gh_fail(GH_BAD_FORMAT, "a member of %s has no fixed place within it", out->name);
        out->is_empty &= member->layout->is_empty;
    }
    used->depth--;
    return NULL;
}

static bool lacks_negatives(const dwarf_entry *enumeration) {
    for (const dwarf_entry *entry = dwarf_first_child(enumeration); entry; entry = dwarf_next_sibling(entry)) {
        if (number_or_zero(entry, DW_AT_const_value) > INT64_MAX) return false;
    }
    return dwarf_first_child(enumeration);
}

// `out` needs freeing after a failure too.
static gh_status describe(const dwarf_entry *type, budget *used, gh_layout **out) {
    gh_layout *layout = *out = GH_NEW(gh_layout);
    if (!type) return gh_fail(GH_BAD_FORMAT, "a type is missing");
    uint64_t tag = dwarf_tag(type);
    if (tag == DW_TAG_array_type) return describe_array(type, dwarf_first_child(type), used, layout);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
        describe_pointer(type, layout);
        return NULL;
    }
    layout->name = name_of(type);
    layout->size = number_or_zero(type, DW_AT_byte_size);
    gh_type element = element_of(type);
    layout->element = gh_type_is_float(element) && gh_type_size(element) == layout->size ? element : GH_U8;
    if (layout->size > MAX_BYTES) return gh_fail(GH_BAD_FORMAT, "%s is too large", layout->name);
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
        return describe_members(type, used, layout);
    if (!layout->size) return gh_fail(GH_UNSUPPORTED, "the size of %s is not given", layout->name);
    if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) layout->kind = kind_of_number(type, layout->size);
    layout->lacks_negatives = tag == DW_TAG_enumeration_type && lacks_negatives(type);
    if (layout->kind == GH_LAYOUT_FLOAT) layout->element = layout->size == 4 ? GH_F32 : GH_F64;
    return NULL;
}

// NULL unless the entry is a function with code. An `extern "C"` one may have only its name.
static const char *symbol_of(const dwarf_entry *entry) {
    uint64_t address;
    if (dwarf_tag(entry) != DW_TAG_subprogram || !dwarf_number(entry, DW_AT_low_pc, &address)) return NULL;
    const char *symbol = dwarf_string(entry, DW_AT_MIPS_linkage_name);
    if (!symbol) symbol = dwarf_string(entry, DW_AT_linkage_name);
    return symbol ? symbol : dwarf_string(entry, DW_AT_name);
}

// The symbol of an anonymous namespace differs from one compile to the next, and its demangled name does not.
static const dwarf_entry *find_function(const dwarf *debug, const char *symbol) {
    const dwarf_entry *entry;
    for (size_t i = 0; (entry = dwarf_entry_at(debug, i)); i++) {
        if (symbol_of(entry) && strcmp(symbol_of(entry), symbol) == 0) return entry;
    }
    char *wanted = gh_demangle(symbol);
    const dwarf_entry *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; (entry = dwarf_entry_at(debug, i)); i++) {
        char *name = symbol_of(entry) ? gh_demangle(symbol_of(entry)) : NULL;
        if (name && strcmp(name, wanted) == 0 && matches++ == 0) found = entry;
        free(name);
    }
    free(wanted);
    return matches == 1 ? found : NULL;
}

static gh_status describe_type_of(const dwarf_entry *typed, bool needs_lengths, gh_layout **out) {
    gh_layout *layout;
    gh_status status = describe(type_of(typed), &(budget){.needs_lengths = needs_lengths}, &layout);
    if (status) gh_layout_free(layout);
    *out = status ? NULL : layout;
    return status;
}

gh_status gh_layout_of_parameter(const dwarf *debug, const char *symbol, size_t index, size_t count, gh_layout **out) {
    *out = NULL;
    const dwarf_entry *function = find_function(debug, symbol), *parameter = NULL;
    if (!function) return gh_fail(GH_NOT_FOUND, "the kernel has no debugging information");
    size_t described = 0;
    for (const dwarf_entry *entry = dwarf_first_child(function); entry; entry = dwarf_next_sibling(entry)) {
        if (dwarf_tag(entry) == DW_TAG_formal_parameter && described++ == index) parameter = entry;
    }
    if (!parameter || described != count) {
        return gh_fail(GH_NOT_FOUND, "the debugging information has %zu of the kernel's %zu parameters", described,
                       count);
    }
    return describe_type_of(parameter, true, out);
}

gh_status gh_layout_of(const dwarf_entry *typed, gh_layout **out) { return describe_type_of(typed, false, out); }

void gh_layout_free(gh_layout *layout) {
    if (!layout) return;
    GH_EACH (member, &layout->members) {
        free(member->name);
        gh_layout_free(member->layout);
    }
    GH_VEC_FREE(&layout->members);
    gh_layout_free(layout->item);
    free(layout->name);
    free(layout);
}
