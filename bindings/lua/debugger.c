// The native half of debugger.lua: the plan, the call at each stop, and the questions.
#include <pthread.h>

#include "bindings/lua/objects.h"
#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/core/debugger.h"

static const char *const reason_names[] = {[GH_AT_BREAKPOINT] = "breakpoint",
                                           [GH_AT_WATCHPOINT] = "watchpoint",
                                           [GH_AT_STEP] = "step",
                                           [GH_AT_FINDING] = "finding",
                                           [GH_AT_EXIT] = "exit"};

static const char *const question_names[] = {
    [GH_ASK_BACKTRACE] = "backtrace", [GH_ASK_LOCALS] = "locals",       [GH_ASK_REGISTERS] = "registers",
    [GH_ASK_ARGUMENTS] = "arguments", [GH_ASK_MEMORY] = "memory",       [GH_ASK_VALUE] = "value",
    [GH_ASK_ASSIGN] = "assign",       [GH_ASK_SHARED] = "shared",       [GH_ASK_SOURCE] = "source",
    [GH_ASK_STEP] = "step",           [GH_ASK_NEXT_LINE] = "next_line", [GH_ASK_FINISH] = "finish",
    [GH_ASK_CONTINUE] = "continue",   [GH_QUERY_KINDS] = NULL};

// One for each Lua state, and an upvalue of the functions here.
typedef struct lua_debugger {
    gh_debugger base;
    gh_debug_plan plan;
    gh_lua_state *state;
    pthread_t thread;
    bool is_attached;
    const gh_stop *stop; // while there is one
    gh_value answer;     // kept here, since making Lua values of it may raise
} lua_debugger;

static lua_debugger *self(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static void set_triple(lua_State *L, const char *key, const uint32_t numbers[3]) {
    gh_lua_push_triple(L, numbers);
    lua_setfield(L, -2, key);
}

static int announce(lua_State *L) {
    const gh_stop *stop = lua_touserdata(L, 1);
    gh_lua_push_native(L, "on_stop");
    lua_newtable(L);
    gh_lua_set_string(L, "reason", reason_names[stop->reason]);
    gh_lua_set_integer(L, "launch", (int64_t)stop->launch);
    gh_lua_set_integer(L, "moment", (int64_t)stop->moment);
    gh_lua_set_integer(L, "point", (int64_t)stop->point);
    gh_lua_set_string(L, "kernel", stop->kernel);
    gh_lua_set_string(L, "where", stop->where);
    set_triple(L, "block", stop->block);
    set_triple(L, "thread", stop->thread);
    gh_lua_push_report(L, gh_report_copy(stop->finding));
    lua_setfield(L, -2, "finding");
    if (stop->reason == GH_AT_WATCHPOINT) {
        gh_lua_push_number(L, stop->old_value);
        lua_setfield(L, -2, "old");
        gh_lua_push_number(L, stop->new_value);
        lua_setfield(L, -2, "new");
    }
    lua_call(L, 1, 0);
    return 0;
}

static int stringify(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    return 1;
}

static gh_status stopped(gh_debugger *base, gh_stop *stop) {
    lua_debugger *debugger = (lua_debugger *)base;
    gh_lua_state *state = debugger->state;
    if (!pthread_equal(debugger->thread, pthread_self()))
        return gh_fail(GH_UNSUPPORTED, "a kernel that another thread of a library launches cannot be stopped");
    lua_State *L = state->main;
    if (!lua_checkstack(L, 3)) return gh_fail(GH_CALLBACK_FAILED, "Lua's stack has no room for a stop");
    int top = lua_gettop(L);
    lua_pushcfunction(L, stringify);
    lua_pushcfunction(L, announce);
    lua_pushlightuserdata(L, stop);
    bool was_in_callback = state->is_in_callback;
    gh_transfer_policy guard = gh_transfer_policy_override((gh_transfer_policy){0});
    state->is_in_callback = state->is_at_stop = true;
    debugger->stop = stop;
    gh_status status = NULL;
    if (lua_pcall(L, 1, 0, top + 1) != LUA_OK) {
        const char *message = lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error without a message";
        status = gh_interrupted() ? gh_fail(GH_INTERRUPTED, "at a stop of the kernel")
                                  : gh_fail(GH_CALLBACK_FAILED, "the function of a stop failed: %s", message);
    }
    debugger->stop = NULL;
    state->is_at_stop = false;
    state->is_in_callback = was_in_callback;
    gh_transfer_policy_override(guard);
    lua_settop(L, top);
    return status;
}

static bool read_triple(lua_State *L, int table, const char *key, uint32_t out[3]) {
    bool is_there = lua_getfield(L, table, key) == LUA_TTABLE;
    for (int axis = 0; is_there && axis < 3; axis++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, axis + 1);
        out[axis] = (uint32_t)lua_tointeger(L, -1);
    }
    lua_pop(L, 1);
    return is_there;
}

static lua_Integer read_integer(lua_State *L, int table, const char *key) {
    lua_getfield(L, table, key);
    lua_Integer value = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static const char *read_name(lua_State *L, int table, const char *key) {
    lua_getfield(L, table, key);
    const char *name = gh_intern(lua_tostring(L, -1));
    lua_pop(L, 1);
    return name;
}

static int native_set_plan(lua_State *L) {
    lua_debugger *debugger = self(L);
    debugger->plan.stops_at_findings = lua_toboolean(L, 2);
    debugger->plan.points.count = 0;
    for (lua_Integer i = 1; lua_settop(L, 2), lua_rawgeti(L, 1, i) == LUA_TTABLE; i++) {
        gh_point point = {(uint64_t)read_integer(L, 3, "number"), read_name(L, 3, "kernel"), read_name(L, 3, "file"),
                          (uint32_t)read_integer(L, 3, "line"), .address = (uint64_t)read_integer(L, 3, "address")};
        point.has_block = read_triple(L, 3, "block", point.block);
        point.has_thread = read_triple(L, 3, "thread", point.thread);
        if (lua_getfield(L, 3, "type") != LUA_TNIL) point.type = gh_lua_type(L, 4);
        GH_PUSH(&debugger->plan.points, point);
    }
    if (!debugger->is_attached) gh_set_debugger(debugger->state->runtime, &debugger->base);
    debugger->is_attached = true;
    return 0;
}

static void push_value(lua_State *L, const gh_value *value) {
    luaL_checkstack(L, 3, NULL);
    switch (value->kind) {
    case GH_VALUE_NONE: lua_pushnil(L); break;
    case GH_VALUE_BOOLEAN: lua_pushboolean(L, value->number.integer != 0); break;
    case GH_VALUE_NUMBER: gh_lua_push_number(L, value->number); break;
    case GH_VALUE_BYTES: lua_pushlstring(L, value->bytes.data, value->bytes.length); break;
    case GH_VALUE_TABLE: lua_newtable(L); break;
    }
    GH_EACH (item, &value->items) {
        push_value(L, item);
        if (item->name) {
            lua_setfield(L, -2, item->name);
        } else {
            lua_rawseti(L, -2, item - value->items.items + 1);
        }
    }
}

static void push_array(lua_State *L, gh_runtime *runtime, gh_type type, const gh_text *bytes) {
    gh_view *array = gh_lua_new(L, &gh_array_class);
    gh_lua_raise_if(L, gh_array_create(runtime, type, (int64_t)(bytes->length / gh_type_size(type)), NULL, array));
    if (array->count) memcpy(gh_array_peek(*array, NULL), bytes->data, gh_view_bytes(*array));
    gh_lua_account(L, gh_view_bytes(*array));
}

// Arguments: the kind, a table with `block`, `thread` and `level`, a text (for memory a count), a type and a number.
static int native_ask(lua_State *L) {
    lua_debugger *debugger = self(L);
    gh_query question = {(gh_query_kind)luaL_checkoption(L, 1, NULL, question_names), .text = "",
                         .type = GH_TYPE_COUNT};
    lua_settop(L, 5);
    read_triple(L, 2, "block", question.block);
    read_triple(L, 2, "thread", question.thread);
    question.level = (uint32_t)read_integer(L, 2, "level");
    if (question.kind >= GH_ASK_VALUE && question.kind <= GH_ASK_SOURCE)
        question.text = gh_lua_string(L, 3, "the name");
    if (question.kind == GH_ASK_MEMORY) question.count = gh_lua_size(L, 3, "the count");
    bool gives_array = question.kind == GH_ASK_SHARED || question.kind == GH_ASK_MEMORY;
    if (gives_array || !lua_isnil(L, 4)) question.type = (gh_type)gh_lua_choice(L, 4, "the type", gh_type_names);
    if (question.kind == GH_ASK_ASSIGN || question.kind == GH_ASK_SOURCE)
        question.number = gh_lua_number(L, 5, "the value");
    if (question.kind == GH_ASK_MEMORY) question.number = gh_lua_number(L, 5, "the address");
    if (!debugger->stop) gh_lua_invalid(L, "no kernel is stopped");
    gh_value_free(&debugger->answer);
    gh_lua_raise_if(L, debugger->stop->ask(debugger->stop, &question, &debugger->answer));
    if (gives_array) {
        push_array(L, gh_lua_enter(L), question.type, &debugger->answer.bytes);
    } else {
        push_value(L, &debugger->answer);
    }
    return 1;
}

static int native_can_debug(lua_State *L) {
    lua_pushboolean(L, gh_can_debug(self(L)->state->runtime));
    return 1;
}

static int native_set_post_mortem(lua_State *L) {
    gh_set_post_mortem(self(L)->state->runtime, lua_toboolean(L, 1));
    return 0;
}

static int native_element_address(lua_State *L) {
    gh_view buffer = gh_lua_check_buffer(L, 1);
    uint64_t offset = gh_lua_size(L, 2, "the offset");
    gh_lua_raise_if(L, gh_view_require_live(buffer));
    if (offset >= buffer.count) {
        gh_lua_invalid(L, "offset %zu is outside \"%s\", which has %zu elements; offsets start at 0", (size_t)offset,
                       gh_view_name(buffer), (size_t)buffer.count);
    }
    uint64_t address = gh_buffer_address(buffer) + offset * gh_type_size(buffer.type);
    lua_pushinteger(L, (lua_Integer)address);
    return 1;
}

static int native_kernel_name(lua_State *L) {
    if (!gh_lua_test(L, 1, &gh_kernel_class)) return 0;
    lua_pushstring(L, gh_kernel_name(((gh_lua_kernel *)gh_lua_check(L, 1, &gh_kernel_class))->kernel));
    return 1;
}

static int native_script_line(lua_State *L) {
    lua_pushstring(L, gh_lua_where(L));
    return 1;
}

static int native_path_for_display(lua_State *L) {
    lua_pushstring(L, gh_path_for_display(luaL_checkstring(L, 1)));
    return 1;
}

static int native_keep_not_found(lua_State *L) {
    const char *message = luaL_checkstring(L, 1), *where = gh_intern(lua_tostring(L, 2));
    gh_report *failure = gh_fail(GH_NOT_FOUND, "%s", message);
    failure->where = where;
    gh_keep_failure(self(L)->state->runtime, failure);
    return 0;
}

static int detach(lua_State *L) {
    lua_debugger *debugger = lua_touserdata(L, 1);
    if (debugger->is_attached) gh_set_debugger(debugger->state->runtime, NULL);
    gh_set_post_mortem(debugger->state->runtime, false);
    GH_VEC_FREE(&debugger->plan.points);
    gh_value_free(&debugger->answer);
    return 0;
}

void gh_lua_open_debugger(lua_State *L, int native) {
    static const luaL_Reg functions[] = {{"set_plan", native_set_plan},
                                         {"ask", native_ask},
                                         {"can_debug", native_can_debug},
                                         {"set_post_mortem", native_set_post_mortem},
                                         {"element_address", native_element_address},
                                         {"kernel_name", native_kernel_name},
                                         {"script_line", native_script_line},
                                         {"path_for_display", native_path_for_display},
                                         {"keep_not_found", native_keep_not_found},
                                         {NULL, NULL}};
    lua_pushvalue(L, native);
    lua_debugger *debugger = lua_newuserdatauv(L, sizeof *debugger, 0);
    *debugger = (lua_debugger){{&debugger->plan, stopped}, .state = gh_lua_state_of(L), .thread = pthread_self()};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, detach);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    luaL_setfuncs(L, functions, 1);
    lua_pop(L, 1);
}
