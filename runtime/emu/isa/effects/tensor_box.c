#include "runtime/emu/isa/effects/tensor_box.h"

enum { CHUNK_BYTES = 16, LINE_BYTES = 128 };

// An interleaved tensor counts its first dimension in slices of channels, and a row is one of those.
static unsigned slice_bytes(const gh_tensor_map *map) { return CHUNK_BYTES * (unsigned)map->interleave; }

static int64_t bytes_of(const gh_tensor_map *map, int64_t elements) {
    return elements * (int64_t)gh_tensor_element_bits(map->element) / 8;
}

static uint32_t row_bytes(const gh_tensor_map *map) {
    return map->interleave ? slice_bytes(map) : (uint32_t)bytes_of(map, (int64_t)map->box[0]);
}

// The first dimension in which rows follow one another.
static uint32_t first_outer(const gh_tensor_map *map) { return map->interleave ? 0 : 1; }

static uint64_t steps_in(const gh_tensor_map *map, uint32_t dimension) {
    return (map->box[dimension] + map->element_strides[dimension] - 1) / map->element_strides[dimension];
}

static uint64_t count_rows(const gh_tensor_map *map, emu_box_mode mode) {
    if (mode != EMU_TILE) return mode == EMU_IM2COL ? map->box[1] : 4;
    uint64_t rows = 1;
    for (uint32_t i = first_outer(map); i < map->rank; i++) rows *= steps_in(map, i);
    return rows;
}

uint64_t emu_box_bytes(const gh_tensor_map *map, emu_box_mode mode) { return count_rows(map, mode) * row_bytes(map); }

// Adds the part within the tensor of the row that starts at `at`, and at `offset` in the cargo.
static void add_row(const gh_tensor_map *map, const int64_t *at, uint32_t offset, emu_runs *out) {
    uint64_t address = map->address;
    for (uint32_t i = first_outer(map); i < map->rank; i++) {
        if ((uint64_t)at[i] >= map->shape[i]) return;
        address += (uint64_t)at[i] * (i ? map->strides[i - 1] : slice_bytes(map));
    }
    emu_run run = {address, offset, slice_bytes(map)};
    if (!map->interleave) {
        int64_t begin = GH_MAX(at[0], 0), end = GH_MIN(at[0] + (int64_t)map->box[0], (int64_t)map->shape[0]);
        if (begin >= end) return;
        run = (emu_run){address + (uint64_t)bytes_of(map, begin), offset + (uint32_t)bytes_of(map, begin - at[0]),
                        (uint32_t)bytes_of(map, end - begin)};
    }
    emu_run *last = out->count ? &out->items[out->count - 1] : NULL;
    if (last && last->address + last->length == run.address && last->offset + last->length == run.offset)
        last->length += run.length;
    else
        GH_PUSH(out, run);
}

static void step_in_tile(const gh_tensor_map *map, const emu_box_request *request, int64_t *at) {
    for (uint32_t i = first_outer(map); i < map->rank; i++) {
        at[i] += (int64_t)map->element_strides[i];
        if (at[i] < request->coordinates[i] + (int64_t)map->box[i]) return;
        at[i] = request->coordinates[i];
    }
}

// The filter's base walks the bounding box, and goes on in the next image. The offsets move the whole walk.
static void step_in_column(const gh_tensor_map *map, const emu_box_request *request, int64_t *at) {
    for (uint32_t i = 1; i + 1 < map->rank; i++) {
        at[i] += (int64_t)map->element_strides[i];
        if (at[i] - request->offsets[i - 1] < (int64_t)map->shape[i] + map->upper[i - 1]) return;
        at[i] = map->lower[i - 1] + request->offsets[i - 1];
    }
    at[map->rank - 1]++;
}

void emu_box_list_runs(const gh_tensor_map *map, const emu_box_request *request, emu_runs *out) {
    int64_t at[GH_TENSOR_MAX_RANK];
    memcpy(at, request->coordinates, sizeof at);
    for (int i = 0; i < GH_TENSOR_MAX_PIXEL_RANK; i++) at[i + 1] += request->offsets[i];
    uint32_t rows = (uint32_t)count_rows(map, request->mode), bytes = row_bytes(map);
    for (uint32_t row = 0; row < rows; row++) {
        if (request->mode == EMU_FOUR_ROWS) at[1] = request->coordinates[1 + row];
        add_row(map, at, row * bytes, out);
        if (request->mode == EMU_TILE) step_in_tile(map, request, at);
        if (request->mode == EMU_IM2COL) step_in_column(map, request, at);
    }
}

unsigned emu_box_chunk_load(const gh_tensor_map *map) {
    return gh_tensor_element_is_padded(map->element) ? (unsigned)bytes_of(map, CHUNK_BYTES) : CHUNK_BYTES;
}

// The number of a 128-byte line chooses which of its parts change places.
static uint32_t swizzled(gh_tensor_swizzle swizzle, uint32_t address) {
    static const struct {
        uint8_t lines, atom;
    } patterns[GH_SWIZZLE_COUNT] = {{1, 16}, {2, 16}, {4, 16}, {8, 16}, {4, 32}, {4, 32}, {2, 64}};
    return address ^ (address / LINE_BYTES & (patterns[swizzle].lines - 1U)) * patterns[swizzle].atom;
}

void emu_box_place_chunks(const gh_tensor_map *map, uint32_t start, uint32_t count, uint32_t *out) {
    uint32_t chunks_in_row = row_bytes(map) / emu_box_chunk_load(map), pitch = chunks_in_row * CHUNK_BYTES;
    // A row that is narrower than its swizzle still takes the swizzle's width.
    if (!map->interleave) pitch = GH_MAX(pitch, gh_tensor_swizzle_span(map->swizzle));
    for (uint32_t done = 0, row = start; done < count; row += pitch) {
        for (uint32_t i = 0; i < chunks_in_row; i++) out[done++] = swizzled(map->swizzle, row + i * CHUNK_BYTES);
    }
}
