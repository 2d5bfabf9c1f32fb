// Turns members by name into the struct that a parameter's layout calls for.
//
// The walk follows the layout, and each member takes the field of its name. As in C++, the members of anonymous
// structs and unions and of base classes count as the class's own, and its own hide those of a base. Every member that
// holds data must get a value, but for a union, of which exactly one must; and every field must be taken. Padding is 0.
#include "runtime/core/launch/lay_out.h"

#include <inttypes.h>

#include "runtime/compile/nearest.h"
#include "runtime/core/fields.h"
#include "runtime/core/launch/arguments.h"
#include "runtime/core/launch/kernel.h"

typedef struct walk {
    const gh_kernel *kernel;
    size_t index; // of the parameter
    gh_struct *out;
    gh_report **doubt;
    gh_text path; // of the current member, as in C: "rows[0].n"
} walk;

// The fields that were given for one class.
typedef struct scope {
    const gh_fields *fields;
    bool *is_taken;
    gh_words missing;
} scope;

static gh_status place(walk *w, const gh_layout_member *member, uint64_t owner, const gh_argument *value);

static void shorten(gh_text *text, size_t length) { text->data[text->length = length] = '\0'; }

static const char *dot(const walk *w) { return w->path.length ? "." : ""; }

static gh_report *about_member(const walk *w, const gh_layout *layout, gh_report *report) {
    return w->path.length ? gh_report_prefix(report, "member %s (%s): ", w->path.data, layout->name) : report;
}

static bool is_integer(const gh_layout *layout) {
    return layout->kind >= GH_LAYOUT_BOOL && layout->kind <= GH_LAYOUT_EITHER_SIGN;
}

// A member is converted as a parameter of its type would be.
static gh_parameter as_parameter(const gh_layout *layout) {
    gh_parameter parameter = {.form = GH_FORM_BYTES, .element = layout->element, .declared = layout->name};
    parameter.slot.size = (uint32_t)layout->size;
    if (layout->kind == GH_LAYOUT_POINTER) {
        parameter.form = GH_FORM_POINTER;
        parameter.type = GH_PTR;
    } else if (layout->kind == GH_LAYOUT_FLOAT) {
        parameter.form = GH_FORM_FLOAT;
        parameter.type = layout->element;
    } else if (is_integer(layout) && layout->size <= sizeof(uint64_t)) {
        parameter.form = GH_FORM_INTEGER;
        parameter.type = gh_integer_of_size(parameter.slot.size, layout->kind != GH_LAYOUT_UNSIGNED);
        parameter.is_bool = layout->kind == GH_LAYOUT_BOOL;
        parameter.knows_sign = layout->kind != GH_LAYOUT_EITHER_SIGN;
    } else {
        parameter.takes_number = gh_type_is_float(layout->element);
    }
    return parameter;
}

static gh_status to_integer(const gh_argument *value, int64_t *out) {
    if (value->kind == GH_ARGUMENT_NUMBER) return gh_number_store(GH_I64, value->number, out);
    if (value->kind == GH_ARGUMENT_BOOLEAN) return gh_number_store(GH_I64, gh_integer(value->boolean), out);
    if (value->kind != GH_ARGUMENT_SCALAR || gh_type_is_float(value->scalar.type))
        return gh_fail(GH_INVALID_ARGUMENT, "it takes an integer");
    *out = gh_number_load(value->scalar.type, value->scalar.bytes).integer;
    return NULL;
}

// For the widths that no gh_type has: bit-fields and __int128.
static gh_status pack_bits(const gh_layout *layout, uint64_t first, uint64_t bits, const gh_argument *value,
                           uint8_t *bytes, gh_report **doubt) {
    int64_t integer = 0;
    GH_RETURN_IF_FAILED(to_integer(value, &integer));
    uint64_t pattern = (uint64_t)integer, magnitude = integer < 0 ? ~pattern : pattern;
    bool fits_signed = layout->kind != GH_LAYOUT_BOOL && (bits >= 64 || magnitude >> (bits - 1) == 0);
    bool fits_unsigned = bits == 64 || (integer >= 0 && (bits > 64 || pattern >> bits == 0));
    if (!fits_signed && !fits_unsigned)
        return gh_fail(GH_INVALID_ARGUMENT, "%" PRId64 " does not fit %" PRIu64 " bits", integer, bits);
    bool flips = layout->kind == GH_LAYOUT_SIGNED ? !fits_signed : layout->kind == GH_LAYOUT_UNSIGNED && !fits_unsigned;
    if (flips && value->kind == GH_ARGUMENT_NUMBER) {
        *doubt =
            gh_fail(GH_INVALID_ARGUMENT, "%" PRId64 " fits %" PRIu64 " bits only with the other sign", integer, bits);
    }
    if (bits > 64 && value->kind == GH_ARGUMENT_SCALAR && !gh_type_is_signed_integer(value->scalar.type)) bits = 64;
    for (uint64_t bit = 0; bit < bits; bit++)
        bytes[(first + bit) / 8] |= (uint8_t)((pattern >> GH_MIN(bit, 63) & 1) << (first + bit) % 8);
    return NULL;
}

static void keep_buffers(walk *w, const gh_layout *layout, uint64_t offset, const gh_argument *value) {
    if (value->kind == GH_ARGUMENT_VIEW) {
        GH_PUSH(&w->out->buffers, (gh_struct_member){offset, gh_view_retain(value->view)});
        gh_warn_about_member_type(w->kernel, w->index, w->path.data, layout, value->view);
    }
    if (value->kind != GH_ARGUMENT_STRUCT) return;
    GH_EACH (inner, &value->structure->buffers)
        GH_PUSH(&w->out->buffers, (gh_struct_member){offset + inner->offset, gh_view_retain(inner->buffer)});
}

// A value that is no table. `at` is in bits.
static gh_status pack_whole(walk *w, const gh_layout_member *member, uint64_t at, const gh_argument *value,
                            gh_report **doubt) {
    const gh_layout *layout = member->layout;
    uint8_t *bytes = (uint8_t *)w->out->bytes.data;
    bool is_string = value->kind == GH_ARGUMENT_BYTES;
    if (member->bits || (is_integer(layout) && layout->size > sizeof(uint64_t) && !is_string))
        return pack_bits(layout, at, member->bits ? member->bits : 8 * layout->size, value, bytes, doubt);
    gh_parameter parameter = as_parameter(layout);
    bool takes_table = layout->kind >= GH_LAYOUT_ARRAY && !parameter.takes_number;
    if (takes_table && !is_string && value->kind != GH_ARGUMENT_STRUCT && value->kind != GH_ARGUMENT_SCALAR)
        return gh_fail(GH_INVALID_ARGUMENT, "it takes a table of its %s", layout->item ? "items" : "members");
    bool is_short_text = is_string && layout->item && strcmp(layout->item->name, "char") == 0;
    if (is_short_text && value->bytes.size < layout->size) parameter.slot.size = (uint32_t)value->bytes.size;
    GH_RETURN_IF_FAILED(gh_pack_value(&parameter, value, bytes + at / 8, doubt));
    keep_buffers(w, layout, at / 8, value);
    return NULL;
}

static gh_status place_named(walk *w, const gh_layout_member *member, uint64_t owner, const gh_argument *value) {
    size_t length = w->path.length;
    if (member->name) gh_text_printf(&w->path, "%s%s", dot(w), member->name);
    gh_status status = place(w, member, owner, value);
    shorten(&w->path, length);
    return status;
}

static gh_status wrong_length(const walk *w, const gh_layout *layout, size_t given, uint64_t wanted) {
    return about_member(w, layout,
                        gh_fail(GH_INVALID_ARGUMENT, "got a list of %zu, but it takes %" PRIu64, given, wanted));
}

static gh_status place_items(walk *w, const gh_layout *array, uint64_t at, const gh_fields *items) {
    if (items->list.count != array->count) return wrong_length(w, array, items->list.count, array->count);
    size_t length = w->path.length;
    for (size_t i = 0; i < items->list.count; i++) {
        gh_layout_member item = {.bit_offset = 8 * i * array->item->size, .layout = array->item};
        gh_text_printf(&w->path, "[%zu]", i);
        GH_RETURN_IF_FAILED(place(w, &item, at, &items->list.items[i].value));
        shorten(&w->path, length);
    }
    return NULL;
}

// A list gives a struct's members in order, as for a float4. One that only wraps an array or a base, as std::array
// does, passes the list on.
static gh_status place_in_order(walk *w, const gh_layout *layout, uint64_t at, const gh_argument *list) {
    const gh_layout_member *last = NULL;
    size_t count = 0, given = list->fields->list.count;
    GH_EACH (member, &layout->members) {
        if (member->layout->is_empty) continue;
        last = member;
        count++;
    }
    if (count == 1 && (last->is_base || last->layout->kind == GH_LAYOUT_ARRAY)) return place_named(w, last, at, list);
    if (count != given) return wrong_length(w, layout, given, count);
    const gh_field *next = list->fields->list.items;
    GH_EACH (member, &layout->members) {
        if (!member->layout->is_empty) GH_RETURN_IF_FAILED(place_named(w, member, at, &next++->value));
    }
    return NULL;
}

// The field that is left for a member, or NULL.
static const gh_field *field_for(const scope *s, const gh_layout_member *member) {
    for (size_t i = 0; member->name && i < s->fields->list.count; i++) {
        const gh_field *field = &s->fields->list.items[i];
        if (!s->is_taken[i] && strcmp(field->name, member->name) == 0) return field;
    }
    return NULL;
}

static bool lends_members(const gh_layout_member *member) { return !member->name || member->is_base; }

// The name of a field that is left for the member or, if it is anonymous, for one of its own; or NULL.
static const char *mention_of(const scope *s, const gh_layout_member *member) {
    if (member->name) return field_for(s, member) ? member->name : NULL;
    GH_EACH (inner, &member->layout->members) {
        const char *name = mention_of(s, inner);
        if (name) return name;
    }
    return NULL;
}

static void list_names(const gh_layout *layout, gh_words *out) {
    GH_EACH (member, &layout->members) {
        if (lends_members(member))
            list_names(member->layout, out);
        else
            gh_words_add(out, member->name);
    }
}

static void join(gh_text *out, const gh_words *words, const char *separator) {
    for (size_t i = 0; i < words->count; i++) gh_text_printf(out, "%s%s", i ? separator : "", words->items[i]);
}

static gh_status take_members(walk *w, scope *s, const gh_layout *layout, uint64_t at, const char *base);

// `base` names the base class that declares the member, if any does.
static gh_status take_member(walk *w, scope *s, const gh_layout_member *member, uint64_t owner, const char *base) {
    const gh_field *field = field_for(s, member);
    if (field) {
        s->is_taken[field - s->fields->list.items] = true;
        return place_named(w, member, owner, &field->value);
    }
    if (lends_members(member))
        return take_members(w, s, member->layout, owner + member->bit_offset, member->is_base ? member->name : base);
    if (member->layout->is_empty) return NULL;
    char *name = gh_format("%s%s%s", w->path.data, dot(w), member->name);
    gh_words_take(&s->missing, base ? gh_format("%s (of the base class %s)", name, base) : gh_copy_string(name));
    free(name);
    return NULL;
}

static gh_status take_alternative(walk *w, scope *s, const gh_layout *layout, uint64_t at, const char *base) {
    const gh_layout_member *chosen = NULL;
    GH_EACH (member, &layout->members) {
        if (!mention_of(s, member)) continue;
        if (chosen) {
            return gh_fail(GH_INVALID_ARGUMENT, "members %s%s%s and %s share a union; give only one", w->path.data,
                           dot(w), mention_of(s, chosen), mention_of(s, member));
        }
        chosen = member;
    }
    if (chosen) return take_member(w, s, chosen, at, base);
    if (layout->is_empty) return NULL;
    gh_words names = {0};
    gh_text choice = {0};
    list_names(layout, &names);
    gh_text_printf(&choice, "%s%s", w->path.data, dot(w));
    join(&choice, &names, " or ");
    gh_words_take(&s->missing, gh_text_take(&choice));
    gh_words_free(&names);
    return NULL;
}

static gh_status take_members(walk *w, scope *s, const gh_layout *layout, uint64_t at, const char *base) {
    if (layout->kind == GH_LAYOUT_UNION) return take_alternative(w, s, layout, at, base);
    GH_EACH (member, &layout->members) {
        if (!member->is_base) GH_RETURN_IF_FAILED(take_member(w, s, member, at, base));
    }
    GH_EACH (member, &layout->members) {
        if (member->is_base) GH_RETURN_IF_FAILED(take_member(w, s, member, at, base));
    }
    return NULL;
}

static int by_text(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void describe_unknown(const walk *w, const scope *s, const gh_layout *layout, gh_text *out) {
    gh_words unknown = {0}, known = {0};
    for (size_t i = 0; i < s->fields->list.count; i++) {
        if (!s->is_taken[i]) gh_words_add(&unknown, s->fields->list.items[i].name);
    }
    if (!unknown.count) return;
    qsort(unknown.items, unknown.count, sizeof *unknown.items, by_text);
    list_names(layout, &known);
    gh_text_printf(out, "%s has no member ", layout->name);
    for (size_t i = 0; i < unknown.count; i++)
        gh_text_printf(out, "%s\"%s%s%s\"", i ? " or " : "", w->path.data, dot(w), unknown.items[i]);
    if (known.count) {
        gh_text_add(out, " (nearest: ");
        gh_add_nearest_names(out, unknown.items[0], &known);
        gh_text_add(out, ")");
    }
    gh_words_free(&unknown);
    gh_words_free(&known);
}

static gh_status check_complete(const walk *w, const scope *s, const gh_layout *layout) {
    gh_text text = {0};
    describe_unknown(w, s, layout, &text);
    if (s->missing.count) {
        gh_text_printf(&text, "%smissing member%s ", text.length ? "; " : "", s->missing.count > 1 ? "s" : "");
        join(&text, &s->missing, ", ");
    }
    gh_status status = text.length ? gh_fail(GH_INVALID_ARGUMENT, "%s", text.data) : NULL;
    gh_text_free(&text);
    return status;
}

static gh_status place_by_name(walk *w, const gh_layout *layout, uint64_t at, const gh_fields *fields) {
    scope s = {.fields = fields, .is_taken = gh_alloc(fields->list.count, sizeof(bool))};
    gh_status status = take_members(w, &s, layout, at, NULL);
    if (!status) status = check_complete(w, &s, layout);
    gh_words_free(&s.missing);
    free(s.is_taken);
    return status;
}

static gh_status place_table(walk *w, const gh_layout *layout, uint64_t at, const gh_argument *table) {
    const gh_fields *fields = table->fields;
    bool has_names = fields->list.count && fields->list.items[0].name, is_list = fields->list.count && !has_names;
    if (layout->kind == GH_LAYOUT_ARRAY && !has_names) return place_items(w, layout, at, fields);
    if (layout->kind == GH_LAYOUT_STRUCT && is_list) return place_in_order(w, layout, at, table);
    if (layout->kind >= GH_LAYOUT_STRUCT && !is_list) return place_by_name(w, layout, at, fields);
    const char *problem = layout->kind == GH_LAYOUT_ARRAY   ? "got members by name, but it takes a list"
                          : layout->kind == GH_LAYOUT_UNION ? "got a list, but it takes one member by name"
                                                            : "got a table, but it has no members";
    return about_member(w, layout, gh_fail(GH_INVALID_ARGUMENT, "%s", problem));
}

// `owner` is where the member's class or array starts, in bits.
static gh_status place(walk *w, const gh_layout_member *member, uint64_t owner, const gh_argument *value) {
    const gh_layout *layout = member->layout;
    uint64_t at = owner + member->bit_offset;
    if (value->kind == GH_ARGUMENT_FIELDS) return place_table(w, layout, at, value);
    // An empty class may share its byte with another member.
    if (layout->is_empty) return about_member(w, layout, gh_fail(GH_INVALID_ARGUMENT, "it is empty; leave it out"));
    gh_report *doubt = NULL;
    gh_status status = pack_whole(w, member, at, value, &doubt);
    *w->doubt = gh_first_failure(*w->doubt, about_member(w, layout, doubt));
    return about_member(w, layout, status);
}

gh_status gh_lay_out(gh_kernel *kernel, size_t index, const gh_argument *fields, gh_struct *out, gh_report **doubt) {
    const gh_layout *layout;
    GH_RETURN_IF_FAILED(gh_kernel_layout(kernel, index, &layout));
    *out = (gh_struct){.bytes = {gh_alloc(layout->size + 1, 1), layout->size, layout->size + 1}, .align = 1};
    walk w = {.kernel = kernel, .index = index, .out = out, .doubt = doubt};
    gh_text_add(&w.path, "");
    gh_status status = place_table(&w, layout, 0, fields);
    gh_text_free(&w.path);
    return status;
}
