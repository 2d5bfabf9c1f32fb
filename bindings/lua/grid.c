// gpu.show: a buffer or an array as rows and columns.
#include <inttypes.h>

#include "bindings/lua/objects.h"
#include "runtime/data/shape.h"

enum { MAX_ROWS = 24, MAX_COLUMNS = 32, LINE_WIDTH = 100, WRAPPED_COLUMNS = 8, GAP = 2 };

// The part of one plane that is shown.
typedef struct window {
    gh_view view;
    bool is_wrapped; // it has no shape, so rows are labelled by their offsets
    uint64_t start;  // of the plane
    uint64_t rows, columns, top, left;
    uint64_t shown_rows, shown_columns;
    gh_number_text cells[MAX_ROWS][MAX_COLUMNS];
} window;

static gh_number_text format_cell(gh_view array, uint64_t index) {
    bool is_defined;
    gh_view element = {array.storage, array.offset + index * gh_type_size(array.type), 1, array.type, NULL};
    const void *bytes = gh_array_peek(element, &is_defined);
    return is_defined ? gh_element_format(array.type, bytes) : (gh_number_text){"undefined"};
}

static gh_status read_cells(window *w) {
    for (uint64_t row = 0; row < w->shown_rows; row++) {
        uint64_t first = w->start + (w->top + row) * w->columns + w->left;
        gh_view part = w->view, array = {0};
        part.offset += first * gh_type_size(part.type);
        part.count = GH_MIN(w->shown_columns, w->view.count - first);
        GH_RETURN_IF_FAILED(gh_view_snapshot(part, &array));
        for (uint64_t column = 0; column < part.count; column++) w->cells[row][column] = format_cell(array, column);
        gh_view_release(&array);
    }
    return NULL;
}

static int digits_of(uint64_t number) { return snprintf(NULL, 0, "%" PRIu64, number); }

static void draw(const window *w, gh_text *out) {
    uint64_t label_step = w->is_wrapped ? w->columns : 1, count = 0;
    int margin = digits_of((w->top + w->shown_rows - 1) * label_step), used = margin + 1, widths[MAX_COLUMNS];
    for (; count < w->shown_columns; count++) {
        int width = digits_of(w->left + count);
        for (uint64_t row = 0; row < w->shown_rows; row++)
            width = GH_MAX(width, (int)strlen(w->cells[row][count].text));
        used += widths[count] = width + GAP;
        if (used > LINE_WIDTH && !w->is_wrapped) break;
    }
    const char *ending = w->left + count < w->columns ? "  ..." : "";
    gh_text_printf(out, "%*s", margin + 1, "");
    for (uint64_t column = 0; column < count; column++)
        gh_text_printf(out, "%*" PRIu64, widths[column], w->left + column);
    gh_text_add(out, ending);
    for (uint64_t row = 0; row < w->shown_rows; row++) {
        gh_text_printf(out, "\n%*" PRIu64 ":", margin, (w->top + row) * label_step);
        for (uint64_t column = 0; column < count && *w->cells[row][column].text; column++)
            gh_text_printf(out, "%*s", widths[column], w->cells[row][column].text);
    }
    uint64_t left_out = w->rows - w->top - w->shown_rows;
    if (left_out) gh_text_printf(out, "\n... %" PRIu64 " more row%s", left_out, left_out == 1 ? "" : "s");
}

// The element at the coordinates of the option `from`; 0 without it.
static uint64_t first_element(lua_State *L, const gh_lua_shape *shape) {
    if (!gh_lua_push_option(L, 2, "from")) return 0;
    size_t count = gh_lua_list_length(L, -1, "from");
    if (count != shape->rank) gh_lua_invalid(L, "from needs %zu coordinates, not %zu", shape->rank, count);
    uint64_t element = 0;
    for (size_t axis = 0; axis < count; axis++) {
        lua_rawgeti(L, -1, (lua_Integer)axis + 1);
        uint64_t at = gh_lua_size(L, -1, "each coordinate of from"), size = shape->sizes[axis];
        if (at >= size) gh_lua_invalid(L, "coordinate %" PRIu64 " of from is outside an axis of %" PRIu64, at, size);
        element = element * size + at;
        lua_pop(L, 1);
    }
    return element;
}

static void aim(window *w, const gh_lua_shape *shape, uint64_t first) {
    w->is_wrapped = shape->rank < 2;
    w->columns = w->is_wrapped ? GH_MIN(WRAPPED_COLUMNS, w->view.count) : shape->sizes[shape->rank - 1];
    w->rows = w->is_wrapped ? (w->view.count - 1) / w->columns + 1 : shape->sizes[shape->rank - 2];
    w->start = first - first % (w->rows * w->columns);
    w->top = (first - w->start) / w->columns;
    w->left = w->is_wrapped ? 0 : first % w->columns;
    w->shown_rows = GH_MIN(w->rows - w->top, MAX_ROWS);
    w->shown_columns = GH_MIN(w->columns - w->left, MAX_COLUMNS);
}

static int gpu_show(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    window w = {.view = gh_lua_check_view(L, 1)};
    gh_lua_options(L, 2, (const char *const[]){"shape", "from", NULL});
    gh_lua_shape shape = gh_lua_find_shape(L, 2, 1);
    if (!shape.is_known) shape = (gh_lua_shape){.is_known = true, .rank = 1, .sizes = {w.view.count}};
    gh_lua_raise_if(L, gh_shape_check(shape.sizes, shape.rank, w.view.count));
    uint64_t first = first_element(L, &shape);
    gh_text text = {0};
    if (w.view.count) {
        aim(&w, &shape, first);
        gh_lua_enter(L);
        gh_lua_raise_if(L, read_cells(&w));
        if (shape.rank > 2) {
            gh_text_add(&text, "the plane that starts at ");
            gh_shape_describe_position(shape.sizes, shape.rank, w.start, &text);
            gh_text_add(&text, "\n");
        }
        draw(&w, &text);
    } else {
        gh_text_add(&text, "no elements");
    }
    gh_lua_push_text(L, &text);
    return 1;
}

void gh_lua_open_grids(lua_State *L, int gpu) {
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"show", gpu_show}, {NULL, NULL}});
}
