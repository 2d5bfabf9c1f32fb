// gpu.inject and its rules.
#include <lualib.h>

#include "bindings/lua/objects.h"
#include "runtime/core/inject.h"

enum { FIND = 1, PATTERN = 2 }; // on a matcher's stack
#define MAX_DELAY_MILLISECONDS 86400e3

// A matcher is a Lua state of its own: the runtime asks while it holds its lock, when no finalizer may run.
static int try_match(lua_State *matcher, const char *name) {
    lua_settop(matcher, PATTERN);
    lua_pushvalue(matcher, FIND);
    lua_pushstring(matcher, name);
    lua_pushvalue(matcher, PATTERN);
    return lua_pcall(matcher, 2, 1, 0);
}

static bool matches(void *matcher, const char *name) {
    return try_match(matcher, name) == LUA_OK && !lua_isnil(matcher, -1);
}

static void close_matcher(void *matcher) { lua_close(matcher); }

gh_status gh_lua_name_filter(const char *pattern, gh_name_filter *out) {
    lua_State *matcher = luaL_newstate();
    if (!matcher) gh_out_of_host_memory();
    luaopen_string(matcher);
    lua_getfield(matcher, -1, "find");
    lua_replace(matcher, FIND);
    lua_settop(matcher, FIND);
    lua_pushstring(matcher, pattern);
    // Lua reports a malformed pattern only when matching reaches the flaw. Matching its own text usually does.
    if (try_match(matcher, pattern + (pattern[0] == '^')) == LUA_OK) {
        *out = (gh_name_filter){matches, close_matcher, matcher};
        return NULL;
    }
    gh_report *report = gh_fail(GH_INVALID_ARGUMENT, "name \"%s\": %s", pattern, lua_tostring(matcher, -1));
    lua_close(matcher);
    return report;
}

static uint64_t count_option(lua_State *L, const char *key, uint64_t otherwise) {
    if (gh_lua_size_option(L, 1, key, &otherwise) && otherwise == 0) gh_lua_invalid(L, "%s must be 1 or more", key);
    return otherwise;
}

static void read_schedule(lua_State *L, gh_rule_options *options) {
    options->probability = 1;
    bool is_random = gh_lua_real_option(L, 1, "probability", &options->probability);
    if (!(options->probability >= 0 && options->probability <= 1)) gh_lua_invalid(L, "probability must be from 0 to 1");
    options->nth = count_option(L, "nth", 1);
    if (gh_lua_push_option(L, 1, "times") && lua_type(L, -1) == LUA_TSTRING) {
        if (strcmp(lua_tostring(L, -1), "always") != 0) gh_lua_wrong_type(L, -1, "times", "a count or \"always\"");
        options->times = GH_ALWAYS;
    } else {
        options->times = count_option(L, "times", is_random ? GH_ALWAYS : 1);
    }
}

static void read_effect(lua_State *L, gh_rule_options *options) {
    int effect = GH_EFFECT_ERROR;
    uint64_t byte_offset = 0, bit = 0;
    gh_lua_choice_option(L, 1, "effect", gh_effect_names, &effect);
    bool has_ms = gh_lua_real_option(L, 1, "ms", &options->milliseconds);
    bool has_offset = gh_lua_size_option(L, 1, "byte_offset", &byte_offset),
         has_bit = gh_lua_size_option(L, 1, "bit", &bit);
    if (has_ms != (effect == GH_EFFECT_DELAY)) gh_lua_invalid(L, "`ms` and the effect \"delay\" need each other");
    if (!(options->milliseconds >= 0 && options->milliseconds <= MAX_DELAY_MILLISECONDS)) {
        gh_lua_invalid(L, "ms must be from 0 to a day");
    }
    if ((has_offset || has_bit) && effect != GH_EFFECT_FLIP)
        gh_lua_invalid(L, "`byte_offset` and `bit` need the effect \"flip\"");
    if (bit > 7) gh_lua_invalid(L, "bit must be from 0 to 7");
    options->effect = (gh_effect)effect;
    options->byte_offset = has_offset ? (int64_t)byte_offset : -1;
    options->bit = has_bit ? (int)bit : -1;
}

static const gh_lua_class rule_class;

static int gpu_inject(lua_State *L) {
    static const char *const keys[] = {"op", "name",        "nth", "times",    "probability", "effect",
                                       "ms", "byte_offset", "bit", "optional", NULL};
    gh_lua_no_more_than(L, 1);
    gh_lua_require(L, 1, LUA_TTABLE, NULL);
    gh_lua_options(L, 1, keys);
    if (!gh_lua_push_option(L, 1, "op")) lua_pushnil(L);
    gh_rule_options options = {.target = (gh_target)gh_lua_choice(L, -1, "op", gh_target_names)};
    read_schedule(L, &options);
    read_effect(L, &options);
    gh_lua_boolean_option(L, 1, "optional", &options.optional);
    const char *pattern = gh_lua_push_option(L, 1, "name") ? gh_lua_string(L, -1, "name") : NULL;
    gh_rule **rule = gh_lua_new(L, &rule_class);
    gh_runtime *runtime = gh_lua_enter(L);
    if (pattern) gh_lua_raise_if(L, gh_lua_name_filter(pattern, &options.filter));
    gh_lua_raise_if(L, gh_rule_create(runtime, &options, rule));
    return 1;
}

static int rule_fired(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)gh_rule_fired(gh_lua_check_handle(L, 1, &rule_class)));
    return 1;
}

static int rule_close(lua_State *L) {
    gh_rule_close(gh_lua_check_handle(L, 1, &rule_class));
    return 0;
}

static void describe(void *object, gh_text *out) {
    gh_text_printf(out, "(fired %zu times)", (size_t)gh_rule_fired(*(gh_rule **)object));
}

static void release(void *object) { gh_rule_release(*(gh_rule **)object); }

static const gh_lua_class rule_class = {
    .name = "gpuharness.rule",
    .size = sizeof(gh_rule *),
    .fields = (const luaL_Reg[]){{"fired", rule_fired}, {NULL, NULL}},
    .describe = describe,
    .release = release,
    .close = rule_close,
};

void gh_lua_open_rules(lua_State *L, int gpu) {
    gh_lua_define(L, &rule_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"inject", gpu_inject}, {NULL, NULL}});
}
