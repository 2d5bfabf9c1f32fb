// Reading the REPL's lines: through libedit on a terminal, and plainly elsewhere.

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#include "bindings/cli/common/libraries.h"
#include "bindings/cli/supervisor/process.h"
#include "runtime/base/files.h"

enum { HISTORY_LINES = 1000 };
// The arguments of editor.edit.
enum { PROMPT = 1, COMPLETE = 2 };

// There is one terminal, so there is one editor.
static struct {
    EditLine *line;
    History *history;
    char *history_path;
    lua_State *L; // inside editor.edit
    int signal;   // the one that cut the latest read short
} editor;

// One byte at a time, so that what follows a line is left for the code on that line to read.
static bool read_byte(char *out) {
    editor.signal = gh_wait_for_input(STDIN_FILENO);
    return !editor.signal && TEMP_FAILURE_RETRY(read(STDIN_FILENO, out, 1)) == 1;
}

static int read_character(GH_UNUSED EditLine *line, wchar_t *out) {
    mbstate_t state = {0};
    for (char byte = 0; read_byte(&byte);) {
        size_t size = mbrtowc(out, &byte, 1, &state);
        if (size <= 1) return 1;
        if (size == (size_t)-1) state = (mbstate_t){0};
    }
    errno = EINTR;
    return -1;
}

static const char *prompt(GH_UNUSED EditLine *line) { return lua_tostring(editor.L, PROMPT); }

static unsigned char complete(EditLine *line, GH_UNUSED int key) {
    lua_State *L = editor.L;
    const LineInfo *typed = el_line(line);
    int top = lua_gettop(L);
    lua_pushvalue(L, COMPLETE);
    lua_pushlstring(L, typed->buffer, (size_t)(typed->cursor - typed->buffer));
    bool answered = lua_pcall(L, 1, 2, 0) == LUA_OK;
    const char *addition = answered ? lua_tostring(L, -2) : NULL;
    const char *choices = answered ? lua_tostring(L, -1) : NULL;
    if (addition) el_insertstr(line, addition);
    if (choices) printf("\n%s\n", choices);
    lua_settop(L, top);
    return choices ? CC_REDISPLAY : addition ? CC_REFRESH : CC_ERROR;
}

// libedit drops the characters that the locale lacks, and the C locale has only ASCII.
static void choose_character_set(void) {
    setlocale(LC_CTYPE, "");
    if (strcmp(nl_langinfo(CODESET), "ANSI_X3.4-1968") == 0) setlocale(LC_CTYPE, "C.UTF-8");
}

static void open_history(const char *path) {
    HistEvent event;
    editor.history = history_init();
    if (!editor.history) gh_out_of_host_memory();
    editor.history_path = gh_copy_string(path);
    history(editor.history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor.history, &event, H_SETUNIQUE, 1);
    if (path) history(editor.history, &event, H_LOAD, path);
}

static int editor_open(lua_State *L) {
    const char *history_path = luaL_optstring(L, 1, NULL);
    if (editor.line) return 0;
    choose_character_set();
    editor.line = el_init("gpuharness", stdin, stdout, stderr);
    if (!editor.line) return luaL_error(L, "cannot start the line editor");
    open_history(history_path);
    el_set(editor.line, EL_EDITOR, "emacs");
    el_set(editor.line, EL_HIST, history, editor.history);
    el_set(editor.line, EL_PROMPT, prompt);
    el_set(editor.line, EL_GETCFN, read_character);
    el_wset(editor.line, EL_ADDFN, L"complete", L"Complete a name", complete); // el_set would leak both strings
    el_set(editor.line, EL_BIND, "^I", "complete", NULL);
    el_set(editor.line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor.line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor.line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor.line, NULL);
    return 0;
}

static int editor_close(GH_UNUSED lua_State *L) {
    if (!editor.line) return 0;
    el_end(editor.line);
    history_end(editor.history);
    free(editor.history_path);
    editor.line = NULL;
    return 0;
}

// In libedit's format. Its own H_SAVE empties the file first, and does not notice a full disk.
static void save_history(void) {
    gh_text text = {0};
    gh_text_add(&text, "_HiStOrY_V2_\n");
    HistEvent event;
    for (int step = H_LAST; history(editor.history, &event, step) == 0; step = H_PREV) {
        for (const unsigned char *at = (const unsigned char *)event.str; *at; at++) {
            gh_text_printf(&text, *at <= ' ' || *at > '~' || *at == '\\' ? "\\%03o" : "%c", *at);
        }
        gh_text_add(&text, "\n");
    }
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    gh_report_free(gh_file_write(editor.history_path, &(gh_bytes){text.data, text.length}, 1));
    umask(mask);
    gh_text_free(&text);
}

static void remember(const char *text) {
    HistEvent event;
    history(editor.history, &event, H_ENTER, text);
    if (editor.history_path) save_history();
}

static int push_no_line(lua_State *L) {
    lua_pushnil(L);
    if (editor.signal) lua_pushinteger(L, editor.signal);
    return editor.signal ? 2 : 1;
}

static int editor_edit(lua_State *L) {
    luaL_checkstring(L, PROMPT);
    luaL_checktype(L, COMPLETE, LUA_TFUNCTION);
    if (!editor.line) return luaL_error(L, "the line editor is not open");
    editor.L = L;
    editor.signal = 0;
    el_resize(editor.line);
    el_set(editor.line, EL_PREP_TERM, 1); // before the prompt, or keys typed at once would miss the editor
    int size = 0;
    const char *text = el_gets(editor.line, &size);
    if (!text || editor.signal) return push_no_line(L);
    lua_pushlstring(L, text, strcspn(text, "\n"));
    if (text[strspn(text, " \t\n")]) remember(lua_tostring(L, -1));
    return 1;
}

static int editor_read(lua_State *L) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    char byte = 0;
    while (read_byte(&byte) && byte != '\n') luaL_addchar(&text, byte);
    bool is_line = !editor.signal && (byte == '\n' || luaL_bufflen(&text) > 0);
    luaL_pushresult(&text);
    return is_line ? 1 : push_no_line(L);
}

int gh_open_editor(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", editor_open}, {"close", editor_close}, {"edit", editor_edit}, {"read", editor_read}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
