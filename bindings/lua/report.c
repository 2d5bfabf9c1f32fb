// Errors and findings as objects, and the error that skips a test.
#include "bindings/lua/objects.h"

static const gh_lua_class report_class, skip_class;

static gh_report *check_report(lua_State *L, int index) {
    gh_report *report = gh_lua_check_handle(L, index, &report_class);
    // A finalizer of the script's can still reach it.
    if (!report) luaL_error(L, "the report has been collected");
    return report;
}

void gh_lua_push_report(lua_State *L, gh_report *report) {
    if (!report) {
        lua_pushnil(L);
        return;
    }
    *(gh_report **)gh_lua_new(L, &report_class) = report;
}

void gh_lua_raise(lua_State *L, gh_report *report) {
    if (!report->where) report->where = gh_lua_where(L);
    gh_lua_push_report(L, report);
    lua_error(L);
    __builtin_unreachable();
}

void gh_lua_invalid(lua_State *L, const char *format, ...) {
    gh_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(&text, format, arguments);
    va_end(arguments);
    gh_report *report = gh_fail(GH_INVALID_ARGUMENT, "%s", text.data);
    gh_text_free(&text);
    gh_lua_raise(L, report);
}

const gh_report *gh_lua_to_report(lua_State *L, int index) {
    gh_report **object = gh_lua_test(L, index, &report_class);
    return object ? *object : NULL;
}

static int push_string(lua_State *L, const char *string) {
    lua_pushstring(L, string);
    return 1;
}

static int push_integer_if(lua_State *L, bool is_known, int64_t value) {
    if (is_known) lua_pushinteger(L, value);
    return is_known;
}

static int push_triple_if(lua_State *L, bool is_known, const uint32_t values[3]) {
    gh_lua_push_triple(L, values);
    return is_known;
}

static gh_report *self(lua_State *L) { return check_report(L, 1); }
static int field_kind(lua_State *L) { return push_string(L, gh_kind_name(self(L)->kind)); }
static int field_message(lua_State *L) { return push_string(L, self(L)->message); }
static int field_where(lua_State *L) { return push_string(L, self(L)->where); }
static int field_buffer(lua_State *L) { return push_string(L, self(L)->buffer); }
static int field_space(lua_State *L) { return push_string(L, self(L)->space); }
static int field_kernel(lua_State *L) { return push_string(L, self(L)->kernel); }
static int field_file(lua_State *L) { return push_string(L, self(L)->file); }
static int field_stream(lua_State *L) { return push_string(L, self(L)->stream); }
static int field_config(lua_State *L) { return push_string(L, self(L)->config); }
static int field_line(lua_State *L) { return push_integer_if(L, self(L)->line, self(L)->line); }
static int field_count(lua_State *L) { return push_integer_if(L, self(L)->count, (int64_t)self(L)->count); }
static int field_byte_offset(lua_State *L) { return push_integer_if(L, self(L)->has_offset, self(L)->byte_offset); }
static int field_element(lua_State *L) { return push_integer_if(L, self(L)->has_offset, self(L)->element); }
static int field_block(lua_State *L) { return push_triple_if(L, self(L)->has_thread, self(L)->block); }
static int field_thread(lua_State *L) { return push_triple_if(L, self(L)->has_thread, self(L)->thread); }

static int field_other(lua_State *L) {
    gh_lua_push_report(L, gh_report_copy(self(L)->other));
    return 1;
}

// Empty for a line that was not inlined.
static int field_callers(lua_State *L) {
    const gh_report *report = self(L);
    if (!report->line && !report->callers) return 0;
    lua_newtable(L);
    for (const gh_report *call = report->callers; call; call = call->next) {
        lua_createtable(L, 0, 2);
        gh_lua_set_string(L, "file", call->file);
        gh_lua_set_integer(L, "line", call->line);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

// A field that the API's Lua code has attached.
static int field_attached(lua_State *L) {
    self(L);
    if (lua_getiuservalue(L, 1, 1) != LUA_TTABLE) return 0;
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    return 1;
}

static int report_to_string(lua_State *L) {
    gh_text text = {0};
    gh_report_describe(self(L), &text);
    gh_lua_push_text(L, &text);
    return 1;
}

static int report_concatenate(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

static int report_collect(lua_State *L) {
    gh_report **object = gh_lua_check(L, 1, &report_class);
    gh_report_free(*object);
    *object = NULL;
    return 0;
}

static const gh_lua_class report_class = {
    .name = "gpuharness.report",
    .size = sizeof(gh_report *),
    .fields =
        (const luaL_Reg[]){{"kind", field_kind},         {"message", field_message}, {"where", field_where},
                           {"buffer", field_buffer},     {"space", field_space},     {"kernel", field_kernel},
                           {"file", field_file},         {"stream", field_stream},   {"config", field_config},
                           {"line", field_line},         {"count", field_count},     {"byte_offset", field_byte_offset},
                           {"element", field_element},   {"block", field_block},     {"thread", field_thread},
                           {"other", field_other},       {"case", field_attached},   {"round", field_attached},
                           {"findings", field_attached}, {"callers", field_callers}, {NULL, NULL}},
    .metamethods =
        (const luaL_Reg[]){
            {"__tostring", report_to_string}, {"__concat", report_concatenate}, {"__gc", report_collect}, {NULL, NULL}},
};

const char *gh_lua_to_skip(lua_State *L, int index) {
    const char **reason = gh_lua_test(L, index, &skip_class);
    return reason ? *reason : NULL;
}

static void describe_skip(void *object, gh_text *out) { gh_text_printf(out, "(%s)", *(const char **)object); }

static const gh_lua_class skip_class = {.name = "gpuharness.skip", .size = sizeof(char *), .describe = describe_skip};

static int native_skip(lua_State *L) {
    const char *reason = gh_intern(gh_lua_string(L, 1, NULL));
    *(const char **)gh_lua_new(L, &skip_class) = reason;
    return lua_error(L);
}

static int native_raise(lua_State *L) {
    gh_kind kind = (gh_kind)gh_lua_choice(L, 1, NULL, gh_kind_names);
    gh_lua_require(L, 2, LUA_TSTRING, NULL);
    gh_lua_raise(L, gh_fail(kind, "%s", lua_tostring(L, 2)));
}

// Returns the operation's serial number and whether a rule made it fail; nothing for a value that is no report.
static int native_cause(lua_State *L) {
    const gh_report *report = gh_lua_to_report(L, 1);
    if (!report) return 0;
    lua_pushinteger(L, (lua_Integer)report->operation);
    lua_pushboolean(L, report->injected);
    return 2;
}

static int native_was_strict(lua_State *L) {
    lua_pushboolean(L, self(L)->is_strict);
    return 1;
}

// (report, field): whether the accesses that the report stands for differ in that field.
static int native_varies(lua_State *L) {
    static const struct {
        const char *field;
        unsigned bit;
    } bits[] = {{"byte_offset", GH_VARIES_OFFSET},
                {"element", GH_VARIES_OFFSET},
                {"block", GH_VARIES_BLOCK},
                {"thread", GH_VARIES_THREAD},
                {"stream", GH_VARIES_STREAM}};
    const char *field = gh_lua_string(L, 2, NULL);
    unsigned varies = 0;
    for (size_t i = 0; i < GH_COUNT(bits); i++) {
        if (strcmp(field, bits[i].field) == 0) varies = self(L)->varies & bits[i].bit;
    }
    lua_pushboolean(L, varies != 0);
    return 1;
}

// (report, a line for its message)
static int native_note(lua_State *L) {
    gh_report_append(self(L), "\n%s", gh_lua_string(L, 2, NULL));
    return 0;
}

// (report, key, value [, a line for its message])
static int native_attach(lua_State *L) {
    gh_report *report = self(L);
    if (lua_isstring(L, 4)) gh_report_append(report, "\n%s", lua_tostring(L, 4));
    if (lua_getiuservalue(L, 1, 1) != LUA_TTABLE) lua_newtable(L);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, 3);
    lua_rawset(L, -3);
    lua_setiuservalue(L, 1, 1);
    return 0;
}

// A copy of the first report of a list, which prints with all the others.
static int native_chain(lua_State *L) {
    size_t count = gh_lua_list_length(L, 1, NULL);
    gh_report **link = gh_lua_new(L, &report_class);
    for (size_t i = 1; i <= count; i++, link = &(*link)->next) {
        lua_rawgeti(L, 1, (lua_Integer)i);
        *link = gh_report_copy(check_report(L, -1));
        lua_pop(L, 1);
    }
    return 1;
}

static void push_kinds(lua_State *L) {
    lua_newtable(L);
    for (gh_kind kind = 0; kind < GH_KIND_COUNT; kind++) {
        lua_newtable(L);
        gh_lua_set_string(L, "name", gh_kind_name(kind));
        gh_lua_set_string(L, "class",
                          kind >= GH_ILLEGAL_ADDRESS ? "fault"
                          : kind >= GH_OOB_WRITE     ? "finding"
                                                     : "error");
        lua_rawseti(L, -2, kind + 1);
    }
}

void gh_lua_open_reports(lua_State *L, int native) {
    static const luaL_Reg functions[] = {
        {"skip", native_skip},     {"raise", native_raise},           {"cause", native_cause},
        {"attach", native_attach}, {"chain", native_chain},           {"varies", native_varies},
        {"note", native_note},     {"was_strict", native_was_strict}, {NULL, NULL}};
    gh_lua_define(L, &report_class);
    gh_lua_define(L, &skip_class);
    gh_lua_add_functions(L, native, functions);
    push_kinds(L);
    lua_setfield(L, native, "kinds");
}
