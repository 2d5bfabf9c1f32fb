#include "runtime/data/error_map.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_LINES = 32, MAX_CELLS = 64, CELLS_PER_LABEL = 16, SHORTEST_FOLD = 3 };

typedef struct axis {
    uint64_t size;
    uint64_t step; // elements to a cell: a power of two, so that cells line up with tiles
} axis;

typedef struct extent {
    uint64_t lowest, highest;
} extent;

struct gh_error_map {
    const uint64_t *shape;
    size_t rank;
    axis rows, columns;
    uint64_t plane, latest_plane, wrong_planes;
    uint64_t counts[MAX_LINES][MAX_CELLS];
    extent extents[]; // of the errors, by axis
};

static axis fit(uint64_t size, uint64_t most_cells) {
    axis fitted = {size, 1};
    while ((size - 1) / fitted.step >= most_cells) fitted.step *= 2;
    return fitted;
}

static uint64_t cell_count(axis a) { return (a.size - 1) / a.step + 1; }

static uint64_t cell_size(axis a, uint64_t cell) { return GH_MIN(a.step, a.size - cell * a.step); }

gh_error_map *gh_error_map_create(const uint64_t *shape, size_t rank) {
    gh_error_map *map = gh_alloc(1, sizeof *map + rank * sizeof *map->extents);
    map->shape = shape;
    map->rank = rank;
    map->rows = fit(rank > 1 ? shape[rank - 2] : 1, MAX_LINES);
    map->columns = fit(shape[rank - 1], MAX_CELLS);
    for (size_t i = 0; i < rank; i++) map->extents[i].lowest = UINT64_MAX;
    return map;
}

void gh_error_map_add(gh_error_map *map, size_t element) {
    uint64_t column = element % map->columns.size, row = element / map->columns.size % map->rows.size;
    uint64_t plane = element / map->columns.size / map->rows.size;
    if (!map->wrong_planes) map->plane = plane;
    if (!map->wrong_planes || plane != map->latest_plane) map->wrong_planes++;
    map->latest_plane = plane;
    if (plane == map->plane) map->counts[row / map->rows.step][column / map->columns.step]++;
    for (size_t i = map->rank; i--; element /= map->shape[i]) {
        map->extents[i].lowest = GH_MIN(map->extents[i].lowest, element % map->shape[i]);
        map->extents[i].highest = GH_MAX(map->extents[i].highest, element % map->shape[i]);
    }
}

static void add_range(uint64_t lowest, uint64_t highest, gh_text *out) {
    gh_text_printf(out, "%" PRIu64, lowest);
    if (highest > lowest) gh_text_printf(out, "-%" PRIu64, highest);
}

static void add_plane(const gh_error_map *map, gh_text *out) {
    uint64_t planes = 1;
    for (size_t i = 0; i + 2 < map->rank; i++) planes *= map->shape[i];
    gh_text_printf(out, "\n%" PRIu64 " of %" PRIu64 " planes %s errors; this is (", map->wrong_planes, planes,
                   map->wrong_planes == 1 ? "has" : "have");
    for (size_t i = 0; i + 2 < map->rank; i++) {
        planes /= map->shape[i];
        gh_text_printf(out, "%" PRIu64 ", ", map->plane / planes % map->shape[i]);
    }
    gh_text_add(out, ":, :)");
}

static void add_heading(const gh_error_map *map, gh_text *out) {
    gh_text_add(out, "\nerrors lie within (");
    for (size_t i = 0; i < map->rank; i++) {
        gh_text_add(out, i ? ", " : "");
        add_range(map->extents[i].lowest, map->extents[i].highest, out);
    }
    uint64_t height = map->rows.step, width = map->columns.step;
    if (height * width == 1) {
        gh_text_add(out, "); # is a wrong element");
    } else {
        gh_text_printf(out, "); a cell is %" PRIu64 " x %" PRIu64 " elements, # if all are wrong and + if some", height,
                       width);
    }
    if (map->rank > 2) add_plane(map, out);
}

static void add_ruler(const gh_error_map *map, int margin, gh_text *out) {
    gh_text_printf(out, "\n%*s ", margin, "");
    for (uint64_t cell = 0, count = cell_count(map->columns); cell < count; cell += CELLS_PER_LABEL) {
        gh_text_printf(out, "%-*" PRIu64, cell + CELLS_PER_LABEL < count ? CELLS_PER_LABEL : 0,
                       cell * map->columns.step);
    }
}

static void draw_cells(const gh_error_map *map, uint64_t line, char out[MAX_CELLS + 1]) {
    uint64_t count = cell_count(map->columns);
    for (uint64_t cell = 0; cell < count; cell++) {
        uint64_t wrong = map->counts[line][cell];
        out[cell] = (char)(!wrong                                                                ? '.'
                           : wrong == cell_size(map->rows, line) * cell_size(map->columns, cell) ? '#'
                                                                                                 : '+');
    }
    out[count] = '\0';
}

// Several equal lines in a row are drawn once.
void gh_error_map_draw(const gh_error_map *map, gh_text *out) {
    char lines[MAX_LINES][MAX_CELLS + 1];
    uint64_t count = cell_count(map->rows), step = map->rows.step;
    int margin = map->rank > 1 ? 2 * snprintf(NULL, 0, "%" PRIu64, map->rows.size - 1) + 2 : 0;
    add_heading(map, out);
    add_ruler(map, margin, out);
    for (uint64_t line = 0; line < count; line++) draw_cells(map, line, lines[line]);
    for (uint64_t line = 0, end; line < count; line = end) {
        for (end = line + 1; end < count && strcmp(lines[end], lines[line]) == 0;) end++;
        if (end - line < SHORTEST_FOLD) end = line + 1;
        gh_text label = {0};
        if (map->rank > 1) add_range(line * step, GH_MIN(end * step, map->rows.size) - 1, &label);
        gh_text_printf(out, "\n%*s %s", margin, label.data ? label.data : "", lines[line]);
        gh_text_free(&label);
    }
}
