// Checking a launch's arguments and turning them into bytes.
#include "runtime/core/launch/arguments.h"

#include <inttypes.h>

#include "runtime/core/launch/kernel.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

enum { MAX_STRUCT_BYTES = 32764 }; // all that a kernel's parameters may take

static gh_status place(gh_struct *structure, const void *bytes, size_t used, size_t size, size_t align, size_t *out) {
    *out = gh_round_up(structure->bytes.length, align);
    if (*out + size > MAX_STRUCT_BYTES)
        return gh_fail(GH_INVALID_ARGUMENT, "a struct is limited to %d bytes", MAX_STRUCT_BYTES);
    while (structure->bytes.length < *out) gh_text_add_bytes(&structure->bytes, "", 1);
    gh_text_add_bytes(&structure->bytes, bytes, used);
    while (structure->bytes.length < *out + size) gh_text_add_bytes(&structure->bytes, "", 1);
    structure->align = GH_MAX(structure->align, align);
    return NULL;
}

gh_status gh_require_member_buffer(gh_view view) {
    if (!view.storage->device) return gh_fail(GH_INVALID_ARGUMENT, "a host array cannot be in a struct; put it first");
    return gh_view_require_live(view);
}

static gh_status add_buffer(gh_struct *structure, gh_view view) {
    GH_RETURN_IF_FAILED(gh_require_member_buffer(view));
    uint64_t address = gh_buffer_address(view);
    size_t offset;
    GH_RETURN_IF_FAILED(place(structure, &address, sizeof address, sizeof address, sizeof address, &offset));
    GH_PUSH(&structure->buffers, (gh_struct_member){offset, gh_view_retain(view)});
    return NULL;
}

static gh_status add_struct(gh_struct *structure, const gh_struct *inner) {
    size_t offset;
    GH_RETURN_IF_FAILED(place(structure, inner->bytes.data, inner->bytes.length, gh_struct_size(inner),
                              GH_MAX(inner->align, 1), &offset));
    GH_EACH (member, &inner->buffers) {
        GH_PUSH(&structure->buffers, (gh_struct_member){offset + member->offset, gh_view_retain(member->buffer)});
    }
    return NULL;
}

gh_status gh_struct_add(gh_struct *structure, const gh_argument *member) {
    size_t offset, size;
    switch (member->kind) {
    case GH_ARGUMENT_SCALAR:
        size = gh_type_size(member->scalar.type);
        return place(structure, member->scalar.bytes, size, size, size, &offset);
    case GH_ARGUMENT_BOOLEAN: return place(structure, &member->boolean, 1, 1, 1, &offset);
    case GH_ARGUMENT_VIEW: return add_buffer(structure, member->view);
    case GH_ARGUMENT_STRUCT: return add_struct(structure, member->structure);
    case GH_ARGUMENT_NUMBER:
        return gh_fail(GH_INVALID_ARGUMENT, "a plain number has no size; write gpu.scalar(type, value)");
    case GH_ARGUMENT_FIELDS:
        return gh_fail(GH_INVALID_ARGUMENT, "a struct with named members has no size; name the outer one's too");
    default: return gh_fail(GH_INVALID_ARGUMENT, "a member must be a scalar, a boolean, a buffer or a struct");
    }
}

// As in C++, an empty struct takes one byte.
size_t gh_struct_size(const gh_struct *structure) {
    return structure->align ? gh_round_up(structure->bytes.length, structure->align) : 1;
}

void gh_struct_free(gh_struct *structure) {
    GH_EACH (member, &structure->buffers) gh_view_release(&member->buffer);
    GH_VEC_FREE(&structure->buffers);
    gh_text_free(&structure->bytes);
}

static void describe_parameter(const gh_parameter *parameter, gh_text *out) {
    if (parameter->declared) {
        gh_text_add(out, parameter->declared);
    } else if (parameter->form == GH_FORM_BYTES) {
        gh_text_printf(out, "%u bytes", parameter->slot.size);
    } else {
        gh_text_add(out, gh_type_names[parameter->type]);
    }
    if (parameter->name) gh_text_printf(out, "%s%s", out->data[out->length - 1] == '*' ? "" : " ", parameter->name);
}

gh_status gh_about_argument(gh_status status, const gh_kernel *kernel, size_t index) {
    if (!status) return NULL;
    gh_text parameter = {0};
    describe_parameter(&kernel->parameters[index], &parameter);
    gh_report_prefix(status, "argument %zu (%s) of %s: ", index + 1, parameter.data, kernel->name);
    gh_text_free(&parameter);
    return status;
}

void gh_kernel_describe(const gh_kernel *kernel, gh_text *out) {
    size_t count;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &count);
    gh_text_printf(out, "%s(", kernel->name);
    for (size_t i = 0; i < count; i++) {
        gh_text_add(out, i ? ", " : "");
        describe_parameter(&parameters[i], out);
    }
    gh_text_add(out, ")");
}

gh_status gh_check_argument_count(const gh_kernel *kernel, size_t count) {
    size_t wanted;
    gh_kernel_parameters(kernel, &wanted);
    if (count == wanted) return NULL;
    gh_text signature = {0};
    gh_kernel_describe(kernel, &signature);
    gh_report *report = gh_fail(GH_INVALID_ARGUMENT, "%s takes %zu argument%s, but got %zu", signature.data, wanted,
                                wanted == 1 ? "" : "s", count);
    gh_text_free(&signature);
    return report;
}

static gh_status refuse(const gh_parameter *parameter, const char *given) {
    static const char *const wanted[] = {
        [GH_FORM_POINTER] = "a buffer, gpu.null or gpu.scalar(\"ptr\", address)",
        [GH_FORM_INTEGER] = "an integer",
        [GH_FORM_FLOAT] = "a number",
        [GH_FORM_BYTES] =
            "gpu.scalar(type, value), gpu.struct{...} or a string of its bytes, since only its size is known",
    };
    return gh_fail(GH_INVALID_ARGUMENT, "got %s, but it takes %s", given,
                   wanted[parameter->takes_number ? GH_FORM_FLOAT : parameter->form]);
}

// A doubt if the number fits `type` only with the other sign. `slot` already holds its bits.
static gh_report *doubt_sign(gh_type type, gh_number number, const uint8_t *slot) {
    gh_report *doubt = gh_number_store(type, number, &(uint64_t){0});
    if (!doubt) return NULL;
    gh_type other = gh_integer_of_size((uint32_t)gh_type_size(type), !gh_type_is_signed_integer(type));
    return gh_report_append(doubt, " and arrives as %s; if its bits are meant, pass gpu.scalar(\"%s\", %s)",
                            gh_element_format(type, slot).text, gh_type_names[other], gh_number_format(number).text);
}

static gh_status pack_number(const gh_parameter *parameter, gh_number number, const char *given, uint8_t *slot,
                             gh_report **doubt) {
    if (parameter->takes_number) return gh_number_store(parameter->element, number, slot);
    if (parameter->form != GH_FORM_INTEGER && parameter->form != GH_FORM_FLOAT) return refuse(parameter, given);
    double value = gh_number_to_double(number);
    if (parameter->is_bool && value != 0 && value != 1) {
        return gh_fail(GH_INVALID_ARGUMENT, "got %s, but it takes true, false, 1 or 0", gh_number_format(number).text);
    }
    GH_RETURN_IF_FAILED(gh_number_store_argument(parameter->type, number, slot));
    if (parameter->knows_sign) *doubt = gh_first_failure(*doubt, doubt_sign(parameter->type, number, slot));
    return NULL;
}

static gh_status pack_bytes(const gh_parameter *parameter, const char *given, size_t size, gh_text bytes,
                            uint8_t *slot) {
    if (size != parameter->slot.size) {
        return gh_fail(GH_INVALID_ARGUMENT, "got %s of %zu bytes, but it has %u", given, size, parameter->slot.size);
    }
    if (bytes.length) memcpy(slot, bytes.data, bytes.length);
    return NULL;
}

static bool takes_scalar(const gh_parameter *parameter, gh_type type) {
    if (parameter->form == GH_FORM_BYTES) return true;
    if (type == GH_PTR) return parameter->form == GH_FORM_POINTER || parameter->may_be_pointer;
    // Without a signature, PTX may show a 16-bit or 8-bit float as an integer.
    if (parameter->form == GH_FORM_INTEGER)
        return !gh_type_is_float(type) || (!parameter->declared && gh_type_size(type) <= 2);
    return parameter->form == GH_FORM_FLOAT && gh_type_is_float(type);
}

// A bf16 fits the bytes of a __half, but is another number there.
static bool is_other_float(const gh_parameter *parameter, gh_type type) {
    return parameter->form == GH_FORM_BYTES && gh_type_is_float(parameter->element) && gh_type_is_float(type) &&
           type != parameter->element && gh_type_size(type) == gh_type_size(parameter->element);
}

static gh_status pack_scalar(const gh_parameter *parameter, const gh_scalar *scalar, uint8_t *slot) {
    if (is_other_float(parameter, scalar->type)) {
        return gh_fail(GH_INVALID_ARGUMENT, "got a scalar of type %s, but it holds %s", gh_type_names[scalar->type],
                       gh_type_names[parameter->element]);
    }
    char *given = gh_format("a scalar of type %s", gh_type_names[scalar->type]);
    size_t size = gh_type_size(scalar->type);
    gh_status status = takes_scalar(parameter, scalar->type)
                           ? pack_bytes(parameter, given, size, (gh_text){(char *)scalar->bytes, size, 0}, slot)
                           : refuse(parameter, given);
    free(given);
    return status;
}

static gh_status pack_view(const gh_parameter *parameter, gh_view view, uint8_t *slot) {
    if (parameter->form != GH_FORM_POINTER && !parameter->may_be_pointer) {
        return refuse(parameter, view.storage->device ? "a buffer" : "an array");
    }
    uint64_t address = view.storage->device ? gh_buffer_address(view) : 0;
    memcpy(slot, &address, sizeof address);
    return NULL;
}

gh_status gh_pack_value(const gh_parameter *parameter, const gh_argument *argument, uint8_t *slot, gh_report **doubt) {
    bool takes_bytes = parameter->form == GH_FORM_BYTES;
    switch (argument->kind) {
    case GH_ARGUMENT_NUMBER: return pack_number(parameter, argument->number, "a number", slot, doubt);
    case GH_ARGUMENT_BOOLEAN: return pack_number(parameter, gh_integer(argument->boolean), "a boolean", slot, doubt);
    case GH_ARGUMENT_SCALAR: return pack_scalar(parameter, &argument->scalar, slot);
    case GH_ARGUMENT_VIEW: return pack_view(parameter, argument->view, slot);
    case GH_ARGUMENT_STRUCT:
        if (!takes_bytes) return refuse(parameter, "a struct");
        return pack_bytes(parameter, "a struct", gh_struct_size(argument->structure), argument->structure->bytes, slot);
    case GH_ARGUMENT_FIELDS: return refuse(parameter, "a struct");
    case GH_ARGUMENT_RAW: memcpy(slot, argument->bytes.data, parameter->slot.size); return NULL;
    default:
        if (!takes_bytes) return refuse(parameter, "a string");
        return pack_bytes(parameter, "a string", argument->bytes.size,
                          (gh_text){(char *)argument->bytes.data, argument->bytes.size, 0}, slot);
    }
}

static bool holds_other_elements(gh_view view, gh_type wanted) {
    bool are_integers = !gh_type_is_float(wanted) && !gh_type_is_float(view.type);
    if (wanted == GH_U8 || view.type == GH_U8 || view.type == wanted) return false;
    return !are_integers || gh_type_size(wanted) != gh_type_size(view.type);
}

// Kernels do reinterpret memory on purpose, so this is no error. `member` and `declared` may be NULL.
static void warn_about_elements(const gh_kernel *kernel, size_t index, const char *member, const char *declared,
                                gh_type wanted, gh_view view) {
    if (!holds_other_elements(view, wanted)) return;
    GH_LOCKED(view.storage->runtime);
    gh_text text = {0};
    if (member) gh_text_printf(&text, "member %s of ", member);
    gh_text_printf(&text, "argument %zu of %s ", index + 1, kernel->name);
    gh_text_printf(&text, "%s %s", declared ? "is" : "points to", declared ? declared : gh_type_names[wanted]);
    gh_warn(view.storage->runtime, "%s: %s, but got elements of %s; if that is meant, pass a view of %s",
            gh_where_text(gh_caller()), text.data, gh_type_names[view.type], gh_type_names[wanted]);
    gh_text_free(&text);
}

void gh_warn_about_element_type(const gh_kernel *kernel, size_t index, gh_view view) {
    const gh_parameter *parameter = &kernel->parameters[index];
    // Beside a C++ type that is no pointer, `element` is what the parameter itself holds.
    if (parameter->form == GH_FORM_POINTER || !parameter->declared)
        warn_about_elements(kernel, index, NULL, parameter->declared, parameter->element, view);
}

void gh_warn_about_member_type(const gh_kernel *kernel, size_t index, const char *member, const gh_layout *pointer,
                               gh_view view) {
    warn_about_elements(kernel, index, member, pointer->name, pointer->element, view);
}

static gh_status check_multiple(const gh_parameter *parameter, uint32_t multiple, const uint8_t *slot) {
    uint64_t value = 0;
    memcpy(&value, slot, GH_MIN(parameter->slot.size, sizeof value));
    if (!multiple || value % multiple == 0) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "the kernel was compiled for %s that is a multiple of %u",
                   parameter->form == GH_FORM_POINTER ? "an address" : "a value", multiple);
}

gh_status gh_pack_argument(const gh_kernel *kernel, size_t index, const gh_argument *argument, uint8_t *slot,
                           gh_report **doubt) {
    const gh_parameter *parameter = &kernel->parameters[index];
    GH_RETURN_IF_FAILED(gh_pack_value(parameter, argument, slot, doubt));
    return kernel->preset.multiples ? check_multiple(parameter, kernel->preset.multiples[index], slot) : NULL;
}
