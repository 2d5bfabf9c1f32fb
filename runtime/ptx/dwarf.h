// The DWARF that a compiler writes into PTX for a debugger: a tree of entries, each with a tag and attributes.
//
// Versions 2 to 4 are read, in the 32-bit format. Reading checks that every entry lies within the section, but not
// what it means: a reference may lead nowhere or in a circle, so whoever follows them must set a bound.
#pragma once

#include "runtime/base/files.h"
#include "runtime/ptx/section.h"

enum {
    DW_TAG_array_type = 0x01,
    DW_TAG_class_type = 0x02,
    DW_TAG_enumeration_type = 0x04,
    DW_TAG_formal_parameter = 0x05,
    DW_TAG_lexical_block = 0x0b,
    DW_TAG_member = 0x0d,
    DW_TAG_pointer_type = 0x0f,
    DW_TAG_reference_type = 0x10,
    DW_TAG_compile_unit = 0x11,
    DW_TAG_structure_type = 0x13,
    DW_TAG_typedef = 0x16,
    DW_TAG_union_type = 0x17,
    DW_TAG_inheritance = 0x1c,
    DW_TAG_inlined_subroutine = 0x1d,
    DW_TAG_subrange_type = 0x21,
    DW_TAG_base_type = 0x24,
    DW_TAG_const_type = 0x26,
    DW_TAG_subprogram = 0x2e,
    DW_TAG_variable = 0x34,
    DW_TAG_volatile_type = 0x35,
    DW_TAG_restrict_type = 0x37,
    DW_TAG_namespace = 0x39,
    DW_TAG_rvalue_reference_type = 0x42,
};

enum {
    DW_AT_location = 0x02,
    DW_AT_name = 0x03,
    DW_AT_byte_size = 0x0b,
    DW_AT_bit_offset = 0x0c,
    DW_AT_bit_size = 0x0d,
    DW_AT_low_pc = 0x11,
    DW_AT_high_pc = 0x12,
    DW_AT_const_value = 0x1c,
    DW_AT_abstract_origin = 0x31,
    DW_AT_address_class = 0x33,
    DW_AT_count = 0x37,
    DW_AT_data_member_location = 0x38,
    DW_AT_decl_line = 0x3b,
    DW_AT_declaration = 0x3c,
    DW_AT_encoding = 0x3e,
    DW_AT_specification = 0x47,
    DW_AT_type = 0x49,
    DW_AT_call_file = 0x58,
    DW_AT_call_line = 0x59,
    DW_AT_data_bit_offset = 0x6b,
    DW_AT_linkage_name = 0x6e,
    DW_AT_MIPS_linkage_name = 0x2007,
};

enum {
    DW_ATE_boolean = 0x02,
    DW_ATE_float = 0x04,
    DW_ATE_signed = 0x05,
    DW_ATE_signed_char = 0x06,
    DW_ATE_unsigned = 0x07,
    DW_ATE_unsigned_char = 0x08,
    DW_ATE_UTF = 0x10,
};

// It never changes once read, and whatever comes from it lasts as long as it does.
typedef struct dwarf dwarf;
typedef struct dwarf_entry dwarf_entry;

// `text` is PTX, with a NUL after its `size` bytes; without debugging sections it gives no entries. Fails with
// GH_BAD_FORMAT, or with GH_UNSUPPORTED for a version or a form that is not read.
GH_MUST_USE gh_status dwarf_read(const char *text, size_t size, dwarf **out);

typedef struct dwarf_sections {
    ptx_section abbreviations, info, locations;
} dwarf_sections;

// The two halves of that. The first leaves `out` empty if it fails, and the second takes the sections in any case.
GH_MUST_USE gh_status dwarf_find_sections(const char *text, size_t size, dwarf_sections *out);
GH_MUST_USE gh_status dwarf_read_sections(dwarf_sections sections, dwarf **out);
// Takes NULL.
void dwarf_free(dwarf *debug);

// Every entry at any depth, in the order of the section; NULL past the last.
const dwarf_entry *dwarf_entry_at(const dwarf *debug, size_t index);
// NULL if there is none.
const dwarf_entry *dwarf_first_child(const dwarf_entry *entry);
const dwarf_entry *dwarf_next_sibling(const dwarf_entry *entry);
uint64_t dwarf_tag(const dwarf_entry *entry);

// Each of these gives false or NULL if the attribute is absent, or is of another class.
bool dwarf_number(const dwarf_entry *entry, uint64_t attribute, uint64_t *out);
const char *dwarf_string(const dwarf_entry *entry, uint64_t attribute);
const dwarf_entry *dwarf_reference(const dwarf_entry *entry, uint64_t attribute);
// DW_AT_data_member_location, if it is a fixed number of bytes. Without one a member is at 0, as in a union.
bool dwarf_member_offset(const dwarf_entry *member, uint64_t *out);
// The label that an address such as DW_AT_low_pc stands for.
const char *dwarf_label(const dwarf_entry *entry, uint64_t attribute);
// The entry that has the attribute: this one, or one that it is an instance or the definition of. Never NULL.
const dwarf_entry *dwarf_origin(const dwarf_entry *entry, uint64_t attribute);

// Where a variable is kept.
typedef struct dwarf_location {
    enum {
        DWARF_NOWHERE, // or somewhere that is not understood
        DWARF_IN_REGISTER,
        DWARF_AT_REGISTER, // in memory, `offset` bytes after the address in the register
        DWARF_AT_SYMBOL,
        DWARF_CONSTANT, // its bits are `offset`
    } kind;
    char register_name[sizeof(uint64_t) + 1];
    const char *symbol;
    uint64_t offset;
    const char *begin, *end; // the labels between which this holds; NULL if it always does
} dwarf_location;

typedef GH_VEC(dwarf_location) dwarf_locations;

// Adds each location that a variable's or a parameter's entry gives.
void dwarf_locate(const dwarf_entry *variable, dwarf_locations *out);
