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

static gh_report *self(lua_State *L) { return check_report(L, 1); }

// Each of these pushes a member of `report`, and returns whether that is known.
typedef bool pusher(lua_State *L, const gh_report *report, const void *member);

static bool push_kind(lua_State *L, const gh_report *report, GH_UNUSED const void *member) {
    return lua_pushstring(L, gh_kind_name(report->kind));
}

static bool push_string(lua_State *L, GH_UNUSED const gh_report *report, const void *member) {
    return lua_pushstring(L, *(const char *const *)member);
}

static bool push_line(lua_State *L, const gh_report *report, GH_UNUSED const void *member) {
    lua_pushinteger(L, report->line);
    return report->line;
}

static bool push_count(lua_State *L, const gh_report *report, GH_UNUSED const void *member) {
    lua_pushinteger(L, (lua_Integer)report->count);
    return report->count;
}

static bool push_offset(lua_State *L, const gh_report *report, const void *member) {
    lua_pushinteger(L, *(const int64_t *)member);
    return report->has_offset;
}

static bool push_coordinates(lua_State *L, const gh_report *report, const void *member) {
    gh_lua_push_triple(L, member);
    return report->has_thread;
}

static bool push_part(lua_State *L, GH_UNUSED const gh_report *report, const void *member) {
    const gh_report *part = *(gh_report *const *)member;
    gh_lua_push_report(L, gh_report_copy(part));
    return part;
}

// Empty for a line that was not inlined.
static bool push_callers(lua_State *L, const gh_report *report, GH_UNUSED const void *member) {
    lua_newtable(L);
    for (const gh_report *call = report->callers; call; call = call->next) {
        lua_createtable(L, 0, 2);
        gh_lua_set_string(L, "file", call->file);
        gh_lua_set_integer(L, "line", call->line);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return report->line || report->callers;
}

typedef struct report_field {
    const char *name;
    size_t offset;
    pusher *push;             // NULL for a field that the API's Lua code attaches to the object
    const char *pattern_type; // the Lua type that a pattern gives it; NULL if no pattern may name it
    unsigned varies;          // its GH_VARIES_ bit
    bool is_hidden;           // from scripts: only the program's reports have it
} report_field;

#define MEMBER(member) .name = #member, .offset = offsetof(gh_report, member)

// The one list behind a report object, a pattern, and a failure in the program's reports.
static const report_field report_fields[] = {
    {MEMBER(kind), push_kind, "string"},
    {MEMBER(message), push_string, "string"},
    {MEMBER(where), push_string, "string"},
    {MEMBER(buffer), push_string, "string"},
    {MEMBER(byte_offset), push_offset, "number", GH_VARIES_OFFSET},
    {MEMBER(element), push_offset, "number", GH_VARIES_OFFSET},
    {MEMBER(space), push_string, "string"},
    {MEMBER(kernel), push_string, "string"},
    {MEMBER(file), push_string, "string"},
    {MEMBER(line), push_line, "number"},
    {MEMBER(quote), push_string, .is_hidden = true},
    {MEMBER(callers), push_callers},
    {MEMBER(block), push_coordinates, "table", GH_VARIES_BLOCK},
    {MEMBER(thread), push_coordinates, "table", GH_VARIES_THREAD},
    {MEMBER(count), push_count, "number"},
    {MEMBER(stream), push_string, "string", GH_VARIES_STREAM},
    {MEMBER(config), push_string, "string"},
    {MEMBER(other), push_part, "table", GH_VARIES_OTHER},
    {MEMBER(writer), push_part},
    {MEMBER(origin), push_part},
    {MEMBER(unexplained), push_string},
    {.name = "case", .pattern_type = "table"},
    {.name = "round"},
    {.name = "findings"},
};

#define EACH_FIELD(field) \
    for (const report_field *field = report_fields; field < report_fields + GH_COUNT(report_fields); field++)

static const report_field *field_named(const char *name) {
    EACH_FIELD(field) {
        if (strcmp(field->name, name) == 0) return field;
    }
    return NULL;
}

static bool push_field(lua_State *L, const gh_report *report, const report_field *field) {
    return field->push(L, report, (const char *)report + field->offset);
}

// (report, the name of a field)
static int get_field(lua_State *L) {
    const gh_report *report = self(L);
    const report_field *field = field_named(lua_tostring(L, 2));
    if (field->push) return push_field(L, report, field);
    if (lua_getiuservalue(L, 1, 1) != LUA_TTABLE) return 0;
    lua_getfield(L, -1, field->name);
    return 1;
}

void gh_lua_push_report_table(lua_State *L, const gh_report *report) {
    luaL_checkstack(L, 4, NULL);
    lua_newtable(L);
    EACH_FIELD(field) {
        if (!field->push || (field->push == push_callers && !report->callers)) continue;
        if (field->push == push_part) {
            const gh_report *part = *(gh_report *const *)((const char *)report + field->offset);
            if (!part) continue;
            gh_lua_push_report_table(L, part);
            lua_setfield(L, -2, field->name);
        } else if (push_field(L, report, field)) {
            lua_setfield(L, -2, field->name);
        } else {
            lua_pop(L, 1);
        }
    }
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

// Filled in from report_fields.
static luaL_Reg visible_fields[GH_COUNT(report_fields) + 1];

static const gh_lua_class report_class = {
    .name = "gpuharness.report",
    .size = sizeof(gh_report *),
    .fields = visible_fields,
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
    const report_field *field = field_named(gh_lua_string(L, 2, NULL));
    lua_pushboolean(L, field && self(L)->varies & field->varies);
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
    luaL_Reg *visible = visible_fields;
    lua_newtable(L);
    EACH_FIELD(field) {
        if (!field->is_hidden) *visible++ = (luaL_Reg){field->name, get_field};
        gh_lua_set_string(L, field->name, field->pattern_type);
    }
    lua_setfield(L, native, "field_types");
    gh_lua_define(L, &report_class);
    gh_lua_define(L, &skip_class);
    gh_lua_add_functions(L, native, functions);
    push_kinds(L);
    lua_setfield(L, native, "kinds");
}
