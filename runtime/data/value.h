// Trees of plain values, in which a debugger's answers travel.
#pragma once

#include "runtime/data/number.h"

typedef enum gh_value_kind {
    GH_VALUE_NONE,
    GH_VALUE_BOOLEAN, // `number` is the integer 0 or 1
    GH_VALUE_NUMBER,
    GH_VALUE_BYTES,
    GH_VALUE_TABLE, // its items have names, or else count from 1
} gh_value_kind;

// All zeros is none. A value owns its name, its bytes and its items.
typedef struct gh_value {
    gh_value_kind kind;
    char *name; // within a table; may be NULL
    gh_number number;
    gh_text bytes;
    GH_VEC(struct gh_value) items;
} gh_value;

static inline gh_value gh_number_value(gh_number number) { return (gh_value){GH_VALUE_NUMBER, .number = number}; }

static inline gh_value gh_integer_value(int64_t integer) { return gh_number_value(gh_integer(integer)); }

// None for NULL.
gh_value gh_text_value(const char *text);
gh_value gh_triple_value(const uint32_t numbers[3]);

// Makes `table` one, and gives it the item, which it takes. `name` is copied, and may be NULL.
void gh_value_add(gh_value *table, const char *name, gh_value item);
// Leaves none.
void gh_value_free(gh_value *value);
