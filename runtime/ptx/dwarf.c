// .debug_abbrev gives each shape of entry a code: its tag, and the name and form of each attribute. .debug_info is a
// series of units, each a header and then entries in preorder: a code and the attributes' values, with a code of 0
// after the last child. Reading indexes the entries; an attribute is decoded again each time that it is asked for.
#include "runtime/ptx/dwarf.h"

#include <inttypes.h>

#include "runtime/base/map.h"

enum { MAX_ATTRIBUTES = 64, MAX_ORIGINS = 4 };

enum {
    DW_OP_addr = 0x03,
    DW_OP_constu = 0x10,
    DW_OP_consts = 0x11,
    DW_OP_plus_uconst = 0x23,
    DW_OP_lit0 = 0x30,
    DW_OP_lit31 = 0x4f,
    DW_OP_regx = 0x90,
    DW_OP_bregx = 0x92,
    DW_OP_stack_value = 0x9f,
};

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
    dwarf_sections sections;
    const uint8_t *info; // that section's bytes
    gh_map shapes;       // by shape_key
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
    const uint8_t *bytes; // of a string or a block; for a number, where it stands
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

static cursor start_of(const ptx_section *section) {
    const uint8_t *bytes = (const uint8_t *)(section->bytes.length ? section->bytes.data : "");
    return (cursor){bytes, bytes + section->bytes.length, false};
}

static void free_sections(dwarf_sections *sections) {
    ptx_section_free(&sections->abbreviations);
    ptx_section_free(&sections->info);
    ptx_section_free(&sections->locations);
}

gh_status dwarf_read_sections(dwarf_sections sections, dwarf **out) {
    dwarf *debug = GH_NEW(dwarf);
    cursor c = start_of(&sections.info);
    debug->sections = sections;
    debug->info = c.at;
    gh_status status = read_shapes(debug, start_of(&sections.abbreviations).at, sections.abbreviations.bytes.length);
    while (!status && c.at < c.end) status = read_unit(debug, &c);
    if (status) dwarf_free(debug);
    *out = status ? NULL : debug;
    return status;
}

gh_status dwarf_find_sections(const char *text, size_t size, dwarf_sections *out) {
    *out = (dwarf_sections){0};
    gh_status status = ptx_read_section(text, size, ".debug_abbrev", &out->abbreviations);
    if (!status) status = ptx_read_section(text, size, ".debug_info", &out->info);
    if (!status) status = ptx_read_section(text, size, ".debug_loc", &out->locations);
    if (status) free_sections(out);
    return status;
}

gh_status dwarf_read(const char *text, size_t size, dwarf **out) {
    dwarf_sections sections;
    GH_RETURN_IF_FAILED(dwarf_find_sections(text, size, &sections));
    return dwarf_read_sections(sections, out);
}

void dwarf_free(dwarf *debug) {
    if (!debug) return;
    gh_map_clear(&debug->shapes, free_shape);
    GH_EACH (unit, &debug->units) free(*unit);
    GH_VEC_FREE(&debug->units);
    GH_VEC_FREE(&debug->entries);
    free_sections(&debug->sections);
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
        const uint8_t *start = c.at;
        value found = read_value(&c, entry->unit, attribute->form);
        if (found.class == NUMBER) found.bytes = start;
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

static const char *symbol_at(const ptx_section *section, const uint8_t *place) {
    return ptx_section_use_at(section, (size_t)(place - start_of(section).at));
}

const char *dwarf_label(const dwarf_entry *entry, uint64_t attribute) {
    value found = find_value(entry, attribute);
    return found.class == NUMBER ? symbol_at(&entry->unit->owner->sections.info, found.bytes) : NULL;
}

const dwarf_entry *dwarf_origin(const dwarf_entry *entry, uint64_t attribute) {
    for (int i = 0; i < MAX_ORIGINS && find_value(entry, attribute).class == ABSENT; i++) {
        const dwarf_entry *origin = dwarf_reference(entry, DW_AT_abstract_origin);
        if (!origin) origin = dwarf_reference(entry, DW_AT_specification);
        if (origin) entry = origin;
    }
    return entry;
}

// A register's number is the characters of its name, the last one lowest.
static void read_register(cursor *c, dwarf_location *out) {
    uint64_t number = read_unsigned(c);
    size_t length = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
        if (number >> shift) out->register_name[length++] = (char)(number >> shift);
    }
}

// Compilers of PTX write only a few shapes of expression, so there is no stack machine.
static dwarf_location read_location(const dwarf_unit *unit, const ptx_section *section, value block) {
    cursor c = {block.bytes, block.bytes + block.number, false};
    dwarf_location location = {0};
    uint64_t operation = read_fixed(&c, 1);
    if (operation == DW_OP_addr) {
        location.symbol = symbol_at(section, c.at);
        location.kind = location.symbol ? DWARF_AT_SYMBOL : DWARF_NOWHERE;
        location.offset = read_fixed(&c, unit->address_size);
    } else if (operation == DW_OP_regx || operation == DW_OP_bregx) {
        location.kind = operation == DW_OP_regx ? DWARF_IN_REGISTER : DWARF_AT_REGISTER;
        read_register(&c, &location);
        if (operation == DW_OP_bregx) location.offset = read_leb128(&c, true);
    } else if (operation == DW_OP_constu || operation == DW_OP_consts) {
        location = (dwarf_location){DWARF_CONSTANT, .offset = read_leb128(&c, operation == DW_OP_consts)};
    } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        location = (dwarf_location){DWARF_CONSTANT, .offset = operation - DW_OP_lit0};
    }
    while (c.at < c.end && location.kind) {
        operation = read_fixed(&c, 1);
        bool is_address = location.kind == DWARF_AT_SYMBOL || location.kind == DWARF_AT_REGISTER;
        if (operation == DW_OP_plus_uconst && is_address)
            location.offset += read_unsigned(&c);
        else if (operation == DW_OP_stack_value && location.kind == DWARF_AT_REGISTER && !location.offset)
            location.kind = DWARF_IN_REGISTER;
        else if (operation != DW_OP_stack_value || is_address)
            location.kind = DWARF_NOWHERE;
    }
    return c.is_overrun ? (dwarf_location){0} : location;
}

// list = (begin end size expression)* 0 0
static void read_location_list(const dwarf_unit *unit, uint64_t offset, dwarf_locations *out) {
    const ptx_section *section = &unit->owner->sections.locations;
    cursor c = start_of(section);
    for (skip(&c, offset); !c.is_overrun;) {
        const char *begin = symbol_at(section, c.at);
        skip(&c, unit->address_size);
        const char *end = symbol_at(section, c.at);
        skip(&c, unit->address_size);
        value block = read_bytes(&c, BLOCK, read_fixed(&c, 2));
        if (!begin || !end || c.is_overrun) return;
        dwarf_location location = read_location(unit, section, block);
        location.begin = begin;
        location.end = end;
        GH_PUSH(out, location);
    }
}

void dwarf_locate(const dwarf_entry *variable, dwarf_locations *out) {
    value found = find_value(variable, DW_AT_location), constant = find_value(variable, DW_AT_const_value);
    if (found.class == BLOCK) GH_PUSH(out, read_location(variable->unit, &variable->unit->owner->sections.info, found));
    if (found.class == NUMBER) read_location_list(variable->unit, found.number, out);
    if (constant.class == BLOCK && constant.number <= sizeof constant.number) {
        cursor c = {constant.bytes, constant.bytes + constant.number, false};
        constant = number_value(read_fixed(&c, constant.number));
    }
    if (constant.class == NUMBER) GH_PUSH(out, (dwarf_location){DWARF_CONSTANT, .offset = constant.number});
}
