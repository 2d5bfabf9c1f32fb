// Events and gates.
#include "bindings/lua/objects.h"

static gh_event *enter_with_event(lua_State *L) {
    gh_event *event = gh_lua_check_handle(L, 1, &gh_event_class);
    gh_lua_enter(L);
    return event;
}

static int event_sync(lua_State *L) {
    gh_lua_raise_if(L, gh_event_sync(enter_with_event(L)));
    lua_settop(L, 1);
    return 1;
}

static int event_done(lua_State *L) {
    bool is_done;
    gh_lua_raise_if(L, gh_event_query(enter_with_event(L), &is_done));
    lua_pushboolean(L, is_done);
    return 1;
}

static int event_since(lua_State *L) {
    gh_event *event = enter_with_event(L);
    double milliseconds = 0;
    gh_lua_raise_if(L, gh_event_elapsed(gh_lua_check_handle(L, 2, &gh_event_class), event, &milliseconds));
    lua_pushnumber(L, milliseconds);
    return 1;
}

static void describe_event(void *object, gh_text *out) { gh_event_describe(*(gh_event **)object, out); }

static void release_event(void *object) { gh_event_release(*(gh_event **)object); }

const gh_lua_class gh_event_class = {
    .name = "gpuharness.event",
    .size = sizeof(gh_event *),
    .methods = (const luaL_Reg[]){{"sync", event_sync}, {"done", event_done}, {"since", event_since}, {NULL, NULL}},
    .describe = describe_event,
    .release = release_event,
};

static int gate_open(lua_State *L) {
    gh_gate *gate = gh_lua_check_handle(L, 1, &gh_gate_class);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_gate_open(gate));
    return 0;
}

static void describe_gate(void *object, gh_text *out) {
    gh_text_add(out, gh_gate_is_open(*(gh_gate **)object) ? "(open)" : "(holding)");
}

static void release_gate(void *object) { gh_gate_release(*(gh_gate **)object); }

const gh_lua_class gh_gate_class = {
    .name = "gpuharness.gate",
    .size = sizeof(gh_gate *),
    .methods = (const luaL_Reg[]){{"open", gate_open}, {NULL, NULL}},
    .describe = describe_gate,
    .release = release_gate,
    .close = gate_open,
};

void gh_lua_open_events(lua_State *L) {
    gh_lua_define(L, &gh_event_class);
    gh_lua_define(L, &gh_gate_class);
}
