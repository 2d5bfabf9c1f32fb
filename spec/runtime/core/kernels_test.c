// The harness's own kernels, run by the emulator and compared with plain loops.
#include "kernels/abi.h"

#include "runtime/backend.h"
#include "runtime/base/rng.h"
#include "runtime/ptx/ptx.h"
#include "spec/support/unit.h"

enum { LANE_BYTES = 512, ARENA_BYTES = GH_MAX_ZONES * LANE_BYTES, ROUNDS = 40 };

static gh_backend *backend;
static ptx_module *tree;
static gh_code code;
static gh_image *image;
static gh_queue *queue;
static gh_memory arena, slots;
static uint64_t rng = 1;

static gh_memory allocate(uint64_t bytes) {
    gh_identity *identity = gh_identity_create("memory", GH_U8, bytes, NULL);
    gh_memory memory;
    assert_ok(backend->calls->allocate(backend, 0, &(gh_memory_request){.identity = identity}, &memory));
    gh_identity_release(identity);
    return memory;
}

static int set_up(GH_UNUSED void **state) {
    assert_ok(gh_emu_open(&(gh_emu_options){.threads = 1, .arch = 80}, &backend));
    assert_ok(ptx_parse("kernels.ptx", gh_kernels_ptx, gh_kernels_ptx_size, &tree));
    code = (gh_code){.name = "kernels", .ptx = gh_kernels_ptx, .tree = tree};
    assert_ok(backend->calls->load(backend, 0, &code, &image));
    assert_ok(backend->calls->create_queue(backend, 0, &queue));
    arena = allocate(ARENA_BYTES);
    slots = allocate(GH_MAX_ZONES * sizeof(gh_zone_damage));
    return 0;
}

static int tear_down(GH_UNUSED void **state) {
    assert_ok(backend->calls->release(backend, 0, arena));
    assert_ok(backend->calls->release(backend, 0, slots));
    assert_ok(backend->calls->destroy_queue(backend, queue));
    assert_ok(backend->calls->unload(backend, image));
    backend->calls->close(backend);
    ptx_free(tree);
    return 0;
}

static void upload(gh_memory to, void *from, size_t bytes) {
    assert_ok(
        backend->calls->copy(backend, queue, (gh_endpoint){.address = to.address}, (gh_endpoint){.host = from}, bytes));
}

static void assert_holds(gh_memory memory, const void *expected, size_t bytes) {
    static uint8_t found[ARENA_BYTES];
    assert_ok(backend->calls->copy(backend, queue, (gh_endpoint){.host = found},
                                   (gh_endpoint){.address = memory.address}, bytes));
    assert_memory_equal(found, expected, bytes);
}

static uint32_t below(uint32_t limit) { return (uint32_t)(gh_rng_next(&rng) % limit); }

// With a random shape, down to a single thread. `arguments` is a struct of the kernel's parameters.
static void launch(const char *name, uint32_t rows, const void *arguments) {
    gh_function_info info;
    assert_ok(backend->calls->find_function(backend, image, name, &info));
    const gh_launch request = {
        .function = info.function,
        .grid = {1 + below(3), rows, 1},
        .block = {1 + below(below(2) ? 2 : 70), 1, 1},
        .arguments = arguments,
    };
    assert_ok(backend->calls->launch(backend, queue, &request));
}

static void scramble_arena(uint8_t model[ARENA_BYTES]) {
    for (size_t i = 0; i < ARENA_BYTES; i++) model[i] = (uint8_t)below(256);
    upload(arena, model, ARENA_BYTES);
}

// Each zone has a lane of the arena to itself. Half are short enough to lie within one chunk or two.
static gh_zones plan_zones(uint8_t model[ARENA_BYTES]) {
    gh_zones zones;
    for (size_t i = 0; i < GH_MAX_ZONES; i++) {
        size_t start = i * LANE_BYTES + below(32);
        gh_zone zone = {arena.address + start, below(i % 2 ? 20 : LANE_BYTES - 32), gh_rng_next(&rng)};
        for (size_t at = start; at < start + zone.bytes; at++) model[at] = (uint8_t)(zone.pattern >> 8 * (at % 8));
        zones.zone[i] = zone;
    }
    return zones;
}

TEST(fill_writes_the_zones_and_nothing_else) {
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t model[ARENA_BYTES];
        scramble_arena(model);
        gh_zones zones = plan_zones(model);
        launch(GH_KERNEL_FILL_ZONES, GH_MAX_ZONES, &zones);
        assert_holds(arena, model, ARENA_BYTES);
    }
}

// Flips a bit in none, a few or all of the zone's bytes.
static gh_zone_damage damage(gh_zone zone, uint8_t memory[ARENA_BYTES]) {
    static const uint32_t percentages[] = {0, 1, 10, 100};
    uint32_t percent = percentages[below(GH_COUNT(percentages))];
    gh_zone_damage done = {0};
    for (uint64_t offset = 0; offset < zone.bytes; offset++) {
        if (below(100) >= percent) continue;
        memory[zone.address - arena.address + offset] ^= 1U << below(8);
        if (done.wrong_bytes++ == 0) done.inverted_lowest = ~offset;
        done.highest = offset;
    }
    return done;
}

TEST(check_reports_and_repairs_exactly_the_damage) {
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t model[ARENA_BYTES], damaged[ARENA_BYTES];
        gh_zone_damage expected[GH_MAX_ZONES] = {0};
        upload(slots, expected, sizeof expected);
        scramble_arena(model);
        struct {
            gh_zones zones;
            uint64_t slots;
        } arguments = {plan_zones(model), slots.address};
        memcpy(damaged, model, ARENA_BYTES);
        for (size_t i = 0; i < GH_MAX_ZONES; i++) expected[i] = damage(arguments.zones.zone[i], damaged);
        upload(arena, damaged, ARENA_BYTES);
        launch(GH_KERNEL_CHECK_ZONES, GH_MAX_ZONES, &arguments);
        assert_holds(slots, expected, sizeof expected);
        assert_holds(arena, model, ARENA_BYTES);
    }
}

TEST(batch_pointers_counts_in_64_bits) {
    const uint64_t base = UINT64_C(0x7F0000000000), stride = -(UINT64_C(5) << 32);
    uint64_t model[301] = {0};
    upload(arena, model, sizeof model);
    for (size_t i = 0; i < 300; i++) model[i] = base + i * stride;
    launch(GH_KERNEL_BATCH_POINTERS, 1, (uint64_t[]){base, stride, 300, arena.address});
    assert_holds(arena, model, sizeof model);
}

TEST(poke_and_flip_bit_touch_only_their_bytes) {
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t model[ARENA_BYTES];
        scramble_arena(model);
        uint32_t start = below(64), flipped = 1000 + below(64), bit = below(8);
        struct {
            uint64_t address, count;
            gh_poke_bytes bytes;
        } poke = {.address = arena.address + start, .count = round ? below(GH_POKE_BYTES) : GH_POKE_BYTES};
        for (size_t i = 0; i < poke.count; i++) model[start + i] = poke.bytes.byte[i] = (uint8_t)below(256);
        model[flipped] ^= 1U << bit;
        launch(GH_KERNEL_POKE, 1, &poke);
        launch(GH_KERNEL_FLIP_BIT, 1, (uint64_t[]){arena.address + flipped, bit});
        assert_holds(arena, model, ARENA_BYTES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fill_writes_the_zones_and_nothing_else),
        cmocka_unit_test(check_reports_and_repairs_exactly_the_damage),
        cmocka_unit_test(batch_pointers_counts_in_64_bits),
        cmocka_unit_test(poke_and_flip_bit_touch_only_their_bytes),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
