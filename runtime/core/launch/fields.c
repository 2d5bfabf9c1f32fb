#include "runtime/core/fields.h"
#include "runtime/core/launch/launch.h"

gh_fields *gh_fields_create(void) {
    gh_fields *fields = GH_NEW(gh_fields);
    *fields = (gh_fields){.references = 1, .depth = 1};
    return fields;
}

static void free_struct(gh_struct *structure) {
    gh_struct_free(structure);
    free(structure);
}

static gh_status copy_struct(gh_argument *value) {
    gh_struct *copy = GH_NEW(gh_struct);
    gh_status status = gh_struct_add(copy, value);
    if (status)
        free_struct(copy);
    else
        value->structure = copy;
    return status;
}

static gh_status take_ownership(gh_argument *value) {
    switch (value->kind) {
    case GH_ARGUMENT_VIEW:
        GH_RETURN_IF_FAILED(gh_require_member_buffer(value->view));
        gh_view_retain(value->view);
        return NULL;
    case GH_ARGUMENT_STRUCT: return copy_struct(value);
    case GH_ARGUMENT_FIELDS: value->fields->references++; return NULL;
    case GH_ARGUMENT_BYTES: value->bytes.data = gh_copy_bytes(value->bytes.data, value->bytes.size); return NULL;
    default: return NULL;
    }
}

gh_status gh_fields_add(gh_fields *fields, const char *name, const gh_argument *value) {
    const gh_fields *inner = value->kind == GH_ARGUMENT_FIELDS ? value->fields : &(gh_fields){0};
    size_t depth = GH_MAX(fields->depth, inner->depth + 1), total = fields->total + inner->total + 1;
    if (depth > GH_MAX_FIELD_DEPTH || total > GH_MAX_FIELDS) {
        return gh_fail(GH_INVALID_ARGUMENT, "a struct is limited to %d levels and %d values", GH_MAX_FIELD_DEPTH,
                       GH_MAX_FIELDS);
    }
    gh_argument own = *value;
    GH_RETURN_IF_FAILED(take_ownership(&own));
    GH_PUSH(&fields->list, (gh_field){gh_copy_string(name), own});
    fields->depth = depth;
    fields->total = total;
    return NULL;
}

void gh_fields_release(gh_fields *fields) {
    if (--fields->references) return;
    GH_EACH (field, &fields->list) {
        gh_argument *value = &field->value;
        if (value->kind == GH_ARGUMENT_VIEW) gh_view_release(&value->view);
        if (value->kind == GH_ARGUMENT_STRUCT) free_struct((gh_struct *)value->structure);
        if (value->kind == GH_ARGUMENT_FIELDS) gh_fields_release(value->fields);
        if (value->kind == GH_ARGUMENT_BYTES) free((void *)value->bytes.data);
        free(field->name);
    }
    GH_VEC_FREE(&fields->list);
    free(fields);
}
