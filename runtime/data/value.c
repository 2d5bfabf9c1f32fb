#include "runtime/data/value.h"

gh_value gh_text_value(const char *text) {
    gh_value value = {.kind = text ? GH_VALUE_BYTES : GH_VALUE_NONE};
    if (text) gh_text_add(&value.bytes, text);
    return value;
}

gh_value gh_triple_value(const uint32_t numbers[3]) {
    gh_value triple = {0};
    for (int axis = 0; axis < 3; axis++) gh_value_add(&triple, NULL, gh_integer_value(numbers[axis]));
    return triple;
}

void gh_value_add(gh_value *table, const char *name, gh_value item) {
    table->kind = GH_VALUE_TABLE;
    free(item.name);
    item.name = gh_copy_string(name);
    GH_PUSH(&table->items, item);
}

void gh_value_free(gh_value *value) {
    GH_EACH (item, &value->items) gh_value_free(item);
    GH_VEC_FREE(&value->items);
    gh_text_free(&value->bytes);
    free(value->name);
    *value = (gh_value){0};
}
