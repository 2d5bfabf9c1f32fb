// .debug_abbrev gives each shape of entry a code: its tag, and the name and form of each attribute. .debug_info is a
// series of units, each a header and then entries in preorder: a code and the attributes' values, with a code of 0
// after the last child. Reading indexes the entries; an attribute is decoded again each time that it is asked for.
#include "runtime/ptx/dwarf.h"

#include <inttypes.h>

#include "runtime/base/map.h"
#include "runtime/ptx/section.h"

enum { MAX_ATTRIBUTES = 64, DW_OP_plus_uconst = 0x23 };

enum {
    DW_FORM_addr = 0x01,
    DW_FORM_block2 = 0x03,
    DW_FORM_block4 = 0x04,
    DW_FORM_data2 = 0x05,
    DW_FORM_data4 = 0x06,
    DW_FORM_data8 = 0x07,
    DW_FORM_string = 0x08,
    DW_FORM_block = 0x09,
    DW_FORM_block1 = 0x0a,
    DW_FORM_data1 = 0x0b,
    DW_FORM_flag = 0x0c,
    DW_FORM_sdata = 0x0d,
    DW_FORM_udata = 0x0f,
    DW_FORM_ref_addr = 0x10,
    DW_FORM_ref1 = 0x11,
    DW_FORM_ref2 = 0x12,
    DW_FORM_ref4 = 0x13,
    DW_FORM_ref8 = 0x14,
    DW_FORM_ref_udata = 0x15,
    DW_FORM_sec_offset = 0x17,
    DW_FORM_exprloc = 0x18,
    DW_FORM_flag_present = 0x19,
};

typedef struct attribute_shape {
    uint64_t name, form;
} attribute_shape;

typedef struct entry_shape {
    uint64_t tag;
    bool has_children;
    GH_VEC(attribute_shape) attributes;
} entry_shape;

typedef struct shape_key {
    uint64_t table, code; // a table is known by its offset in .debug_abbrev
} shape_key;

typedef struct dwarf_unit {
    const dwarf *owner;
    const uint8_t *start, *end;
    uint64_t version, table, address_size;
} dwarf_unit;

struct dwarf_entry {
    const dwarf_unit *unit;
    const entry_shape *shape;
    const uint8_t *start;
    size_t to_sibling; // how many entries on; 0 for the last child
    bool has_child;    // which is then the next entry
};

struct dwarf {
    uint8_t *info;
    gh_map shapes; // by shape_key
    GH_VEC(dwarf_unit *) units;
    GH_VEC(dwarf_entry) entries;
};

// Reading past the end gives zeros, and is remembered.
typedef struct cursor {
    const uint8_t *at, *end;
    bool is_overrun;
} cursor;

static bool skip(cursor *c, uint64_t size) {
    c->is_overrun |= size > (uint64_t)(c->end - c->at);
    c->at = c->is_overrun ? c->end : c->at + size;
    return !c->is_overrun;
}

static uint64_t read_fixed(cursor *c, size_t size) {
    uint64_t value = 0;
    if (skip(c, size)) memcpy(&value, c->at - size, size);
    return value;
}

static uint64_t read_leb128(cursor *c, bool is_signed) {
    uint64_t value = 0, shift = 0, byte;
    do {
        byte = read_fixed(c, 1);
        if (shift < 64) value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(cursor *c) { return read_leb128(c, false); }

typedef struct value {
    enum { ABSENT, NUMBER, STRING, REFERENCE, BLOCK } class;
    uint64_t number;      // also a reference's offset in the section, and a block's size
    const uint8_t *bytes; // of a string or a block
} value;

static value read_bytes(cursor *c, int class, uint64_t size) {
    value bytes = {class, size, c->at};
    skip(c, size);
    return bytes;
}

static value number_value(uint64_t number) { return (value){NUMBER, number, NULL}; }

static value reference_within(const dwarf_unit *unit, uint64_t offset) {
    return (value){REFERENCE, (uint64_t)(unit->start - unit->owner->info) + offset, NULL};
}

// ABSENT for a form that is not known.
static value read_value(cursor *c, const dwarf_unit *unit, uint64_t form) {
    switch (form) {
    case DW_FORM_flag_present: return number_value(1);
    case DW_FORM_flag:
    case DW_FORM_data1: return number_value(read_fixed(c, 1));
    case DW_FORM_data2: return number_value(read_fixed(c, 2));
    case DW_FORM_sec_offset:
    case DW_FORM_data4: return number_value(read_fixed(c, 4));
    case DW_FORM_data8: return number_value(read_fixed(c, 8));
    case DW_FORM_addr: return number_value(read_fixed(c, unit->address_size));
    case DW_FORM_sdata: return number_value(read_leb128(c, true));
    case DW_FORM_udata: return number_value(read_unsigned(c));
    case DW_FORM_string: return read_bytes(c, STRING, strnlen((const char *)c->at, (size_t)(c->end - c->at)) + 1);
    case DW_FORM_block1: return read_bytes(c, BLOCK, read_fixed(c, 1));
    case DW_FORM_block2: return read_bytes(c, BLOCK, read_fixed(c, 2));
    case DW_FORM_block4: return read_bytes(c, BLOCK, read_fixed(c, 4));
    case DW_FORM_exprloc:
    case DW_FORM_block: return read_bytes(c, BLOCK, read_unsigned(c));
    case DW_FORM_ref1: return reference_within(unit, read_fixed(c, 1));
    case DW_FORM_ref2: return reference_within(unit, read_fixed(c, 2));
    case DW_FORM_ref4: return reference_within(unit, read_fixed(c, 4));
    case DW_FORM_ref8: return reference_within(unit, read_fixed(c, 8));
    case DW_FORM_ref_udata: return reference_within(unit, read_unsigned(c));
    case DW_FORM_ref_addr: return (value){REFERENCE, read_fixed(c, unit->version == 2 ? unit->address_size : 4), NULL};
    default: return (value){ABSENT, 0, NULL};
    }
}

static void free_shape(void *shape) {
    GH_VEC_FREE(&((entry_shape *)shape)->attributes);
    free(shape);
}

static gh_status read_shape(dwarf *debug, cursor *c, shape_key key) {
    if (gh_map_get(&debug->shapes, &key, sizeof key))
        return gh_fail(GH_BAD_FORMAT, ".debug_abbrev defines code %" PRIu64 " twice", key.code);
    entry_shape *shape = GH_NEW(entry_shape);
    gh_map_set(&debug->shapes, &key, sizeof key, shape);
    shape->tag = read_unsigned(c);
    shape->has_children = read_fixed(c, 1);
    for (;;) {
        uint64_t name = read_unsigned(c), form = read_unsigned(c);
        if (c->is_overrun) return gh_fail(GH_BAD_FORMAT, ".debug_abbrev is cut short");
        if (!name && !form) return NULL;
        if (shape->attributes.count == MAX_ATTRIBUTES)
            return gh_fail(GH_UNSUPPORTED, ".debug_abbrev gives an entry more than %d attributes", MAX_ATTRIBUTES);
        GH_PUSH(&shape->attributes, (attribute_shape){name, form});
    }
}

static gh_status read_shapes(dwarf *debug, const uint8_t *section, size_t size) {
    cursor c = {section, section + size, false};
    for (shape_key key = {0}; c.at < c.end;) {
        key.code = read_unsigned(&c);
        if (key.code)
            GH_RETURN_IF_FAILED(read_shape(debug, &c, key));
        else
            key.table = (uint64_t)(c.at - section);
    }
    return NULL;
}

static gh_status damaged(const dwarf *debug, const uint8_t *place, const char *problem) {
    return gh_fail(GH_BAD_FORMAT, "at byte %td of .debug_info, %s", place - debug->info, problem);
}

static gh_status read_entry(dwarf *debug, const dwarf_unit *unit, const uint8_t *start, uint64_t code, cursor *c) {
    const entry_shape *shape = gh_map_get(&debug->shapes, &(shape_key){unit->table, code}, sizeof(shape_key));
    if (!shape) return damaged(debug, start, "an entry has a code that .debug_abbrev lacks");
    GH_EACH (attribute, &shape->attributes) {
        if (read_value(c, unit, attribute->form).class == ABSENT)
            return gh_fail(GH_UNSUPPORTED, "DWARF's form 0x%" PRIx64 " is not supported", attribute->form);
    }
    if (c->is_overrun) return damaged(debug, start, "an entry is cut short");
    GH_PUSH(&debug->entries, (dwarf_entry){.unit = unit, .shape = shape, .start = start});
    return NULL;
}

static gh_status read_entries(dwarf *debug, const dwarf_unit *unit, cursor c) {
    GH_VEC(size_t) parents = {0}; // the entries whose children are being read
    size_t previous = SIZE_MAX;   // the latest child of the innermost
    gh_status status = NULL;
    while (c.at < c.end) {
        const uint8_t *start = c.at;
        uint64_t code = read_unsigned(&c);
        if (!code) {
            if (parents.count) previous = parents.items[--parents.count];
            continue;
        }
        if ((status = read_entry(debug, unit, start, code, &c))) break;
        size_t index = debug->entries.count - 1;
        if (previous != SIZE_MAX)
            debug->entries.items[previous].to_sibling = index - previous;
        else if (parents.count)
            debug->entries.items[index - 1].has_child = true;
        bool opens = debug->entries.items[index].shape->has_children;
        if (opens) GH_PUSH(&parents, index);
        previous = opens ? SIZE_MAX : index;
    }
    GH_VEC_FREE(&parents);
    return status;
}

static gh_status read_unit(dwarf *debug, cursor *section) {
    dwarf_unit *unit = GH_NEW(dwarf_unit);
    GH_PUSH(&debug->units, unit);
    *unit = (dwarf_unit){.owner = debug, .start = section->at};
    value body = read_bytes(section, BLOCK, read_fixed(section, 4));
    unit->end = section->at;
    cursor c = {body.bytes, unit->end, section->is_overrun};
    unit->version = read_fixed(&c, 2);
    unit->table = read_fixed(&c, 4);
    unit->address_size = read_fixed(&c, 1);
    if (c.is_overrun) return damaged(debug, unit->start, "a unit is cut short");
    if (unit->version < 2 || unit->version > 4)
        return gh_fail(GH_UNSUPPORTED, "version %" PRIu64 " of DWARF is not supported", unit->version);
    if (unit->address_size != 4 && unit->address_size != 8)
        return damaged(debug, unit->start, "a unit's addresses have neither 4 nor 8 bytes");
    return read_entries(debug, unit, c);
}

gh_status dwarf_read_sections(gh_bytes abbreviations, gh_bytes info, dwarf **out) {
    dwarf *debug = GH_NEW(dwarf);
    debug->info = gh_copy_bytes(info.size ? info.data : "", info.size);
    gh_status status = abbreviations.size ? read_shapes(debug, abbreviations.data, abbreviations.size) : NULL;
    for (cursor c = {debug->info, debug->info + info.size, false}; !status && c.at < c.end;)
        status = read_unit(debug, &c);
    if (status) dwarf_free(debug);
    *out = status ? NULL : debug;
    return status;
}

gh_status dwarf_read(const char *text, size_t size, dwarf **out) {
    gh_text abbreviations = {0}, info = {0};
    gh_status status = ptx_read_section(text, size, ".debug_abbrev", &abbreviations);
    if (!status) status = ptx_read_section(text, size, ".debug_info", &info);
    if (!status) {
        status = dwarf_read_sections((gh_bytes){abbreviations.data, abbreviations.length},
                                     (gh_bytes){info.data, info.length}, out);
    }
    gh_text_free(&abbreviations);
    gh_text_free(&info);
    return status;
}

void dwarf_free(dwarf *debug) {
    if (!debug) return;
    gh_map_clear(&debug->shapes, free_shape);
    GH_EACH (unit, &debug->units) free(*unit);
    GH_VEC_FREE(&debug->units);
    GH_VEC_FREE(&debug->entries);
    free(debug->info);
    free(debug);
}

const dwarf_entry *dwarf_entry_at(const dwarf *debug, size_t index) {
    return index < debug->entries.count ? &debug->entries.items[index] : NULL;
}

const dwarf_entry *dwarf_first_child(const dwarf_entry *entry) { return entry->has_child ? entry + 1 : NULL; }

const dwarf_entry *dwarf_next_sibling(const dwarf_entry *entry) {
    return entry->to_sibling ? entry + entry->to_sibling : NULL;
}

uint64_t dwarf_tag(const dwarf_entry *entry) { return entry->shape->tag; }

static value find_value(const dwarf_entry *entry, uint64_t name) {
    cursor c = {entry->start, entry->unit->end, false};
    read_unsigned(&c);
    GH_EACH (attribute, &entry->shape->attributes) {
        value found = read_value(&c, entry->unit, attribute->form);
        if (attribute->name == name) return found;
    }
    return (value){ABSENT, 0, NULL};
}

bool dwarf_number(const dwarf_entry *entry, uint64_t attribute, uint64_t *out) {
    value found = find_value(entry, attribute);
    if (found.class == NUMBER) *out = found.number;
    return found.class == NUMBER;
}

const char *dwarf_string(const dwarf_entry *entry, uint64_t attribute) {
    value found = find_value(entry, attribute);
    return found.class == STRING ? (const char *)found.bytes : NULL;
}

static int compare_offset(const void *wanted, const void *item) {
    const dwarf_entry *entry = item;
    uint64_t first = *(const uint64_t *)wanted, second = (uint64_t)(entry->start - entry->unit->owner->info);
    return (first > second) - (first < second);
}

const dwarf_entry *dwarf_reference(const dwarf_entry *entry, uint64_t attribute) {
    const dwarf *debug = entry->unit->owner;
    value found = find_value(entry, attribute);
    if (found.class != REFERENCE) return NULL;
    return bsearch(&found.number, debug->entries.items, debug->entries.count, sizeof *entry, compare_offset);
}

bool dwarf_member_offset(const dwarf_entry *member, uint64_t *out) {
    value found = find_value(member, DW_AT_data_member_location);
    *out = found.number;
    if (found.class != BLOCK) return found.class == NUMBER || found.class == ABSENT;
    cursor c = {found.bytes, found.bytes + found.number, false};
    bool adds = read_fixed(&c, 1) == DW_OP_plus_uconst;
    *out = read_unsigned(&c);
    return adds && c.at == c.end && !c.is_overrun;
}
