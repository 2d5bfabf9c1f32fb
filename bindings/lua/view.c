// What arrays and buffers have in common.
#include <inttypes.h>

#include "bindings/lua/objects.h"

enum { ELEMENTS_SHOWN = 8 };

const gh_view *gh_lua_test_view(lua_State *L, int index) {
    if (gh_lua_test(L, index, &gh_array_class)) return gh_lua_check(L, index, &gh_array_class);
    return gh_lua_test(L, index, &gh_buffer_class) ? gh_lua_check(L, index, &gh_buffer_class) : NULL;
}

gh_view gh_lua_check_view(lua_State *L, int index) {
    const gh_view *view = gh_lua_test_view(L, index);
    if (!view) gh_lua_wrong_type(L, index, NULL, "a buffer or an array");
    return *view;
}

gh_view gh_lua_check_buffer(lua_State *L, int index) { return *(gh_view *)gh_lua_check(L, index, &gh_buffer_class); }

uint64_t gh_lua_position(lua_State *L, int index, gh_view view) {
    int64_t key = gh_lua_integer(L, index, "an index");
    if (key < 1 || (uint64_t)key > view.count) {
        gh_lua_invalid(L, "index %" PRId64 " is outside \"%s\", whose elements are 1 to %" PRIu64, key,
                       gh_view_name(view), view.count);
    }
    return (uint64_t)key - 1;
}

bool gh_lua_is_end_of_ipairs(lua_State *L, int index, gh_view view) {
    lua_Debug caller;
    if ((uint64_t)lua_tointeger(L, index) != view.count + 1 || !lua_getstack(L, 1, &caller)) return false;
    lua_getinfo(L, "f", &caller);
    gh_lua_push_native(L, "ipairs_step");
    bool is_ipairs = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return is_ipairs;
}

static const gh_view *encode_pointer(lua_State *L, int index, const char *what, void *element) {
    const gh_scalar *scalar = gh_lua_test_scalar(L, index);
    if (scalar && scalar->type == GH_PTR) {
        memcpy(element, scalar->bytes, sizeof(uint64_t));
        return NULL;
    }
    if (!gh_lua_test(L, index, &gh_buffer_class)) gh_lua_wrong_type(L, index, what, "a buffer, gpu.null or an address");
    const gh_view *buffer = gh_lua_check(L, index, &gh_buffer_class);
    gh_lua_raise_if(L, gh_view_require_live(*buffer));
    uint64_t address = gh_buffer_address(*buffer);
    memcpy(element, &address, sizeof address);
    return buffer;
}

const gh_view *gh_lua_encode(lua_State *L, int index, gh_type type, uint64_t position, void *element) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        gh_status status = gh_number_store(type, gh_lua_number(L, index, NULL), element);
        if (status) gh_lua_raise(L, position ? gh_report_prefix(status, "value %" PRIu64 ": ", position) : status);
        return NULL;
    }
    char what[32] = "the value";
    if (position) snprintf(what, sizeof what, "value %" PRIu64, position);
    if (type != GH_PTR) gh_lua_wrong_type(L, index, what, "a number");
    return encode_pointer(L, index, what, element);
}

static void add_elements(gh_view array, bool is_cut, gh_text *out) {
    gh_text_add(out, " {");
    for (gh_view element = {array.storage, array.offset, 1, array.type, NULL}; array.count--;) {
        bool is_defined;
        const void *bytes = gh_array_peek(element, &is_defined);
        gh_text_printf(out, "%s%s", is_defined ? gh_element_format(array.type, bytes).text : "undefined",
                       array.count ? ", " : "");
        element.offset += gh_type_size(array.type);
    }
    gh_text_add(out, is_cut ? ", ...}" : "}");
}

void gh_lua_describe_view(void *object, gh_text *out) {
    gh_view view = *(gh_view *)object, shown = view, array = {0};
    if (gh_view_device(view)) gh_text_printf(out, "\"%s\" ", gh_view_name(view));
    gh_text_printf(out, "%" PRIu64 " x %s", view.count, gh_type_names[view.type]);
    shown.count = GH_MIN(view.count, ELEMENTS_SHOWN);
    gh_status status = gh_view_snapshot(shown, &array);
    if (status) gh_text_printf(out, " (%s)", status->kind == GH_USE_AFTER_FREE ? "freed" : gh_kind_name(status->kind));
    if (!status) add_elements(array, view.count > shown.count, out);
    gh_report_free(status);
    gh_view_release(&array);
}

void gh_lua_release_view(void *object) { gh_view_release(object); }

int gh_lua_view_slice(lua_State *L) {
    gh_lua_no_more_than(L, 4);
    gh_view view = gh_lua_check_view(L, 1);
    int64_t offset = gh_lua_integer(L, 2, NULL);
    int64_t count = lua_isnil(L, 3) ? -1 : (int64_t)gh_lua_size(L, 3, NULL);
    gh_type type = lua_isnil(L, 4) ? view.type : gh_lua_type(L, 4);
    gh_view *slice = gh_lua_new(L, gh_view_device(view) ? &gh_buffer_class : &gh_array_class);
    gh_lua_raise_if(L, gh_view_slice(view, offset, count, type, slice));
    return 1;
}

int gh_lua_view_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)gh_lua_check_view(L, 1).count);
    return 1;
}

int gh_lua_view_type(lua_State *L) {
    lua_pushstring(L, gh_type_names[gh_lua_check_view(L, 1).type]);
    return 1;
}

int gh_lua_view_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)gh_view_bytes(gh_lua_check_view(L, 1)));
    return 1;
}
