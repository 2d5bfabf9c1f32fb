// The CUDA backend against runtime/backend.h: one tour of every call, then the same tour with each CUDA call failing.
#include <unistd.h>

#include "kernels/abi.h"
#include "runtime/backend.h"
#include "runtime/base/interrupt.h"
#include "runtime/cuda/version.h"
#include "runtime/ptx/ptx.h"
#include "spec/standin/support.h"

enum { DEVICES = 2, PAGINGS = 3, WORDS = 4, BYTES = WORDS * 8, MOST_ARGUMENT_BYTES = 64 };

// Everything that a tour holds, so that it can be released from any point.
typedef struct tour {
    gh_backend *backend;
    gh_queue *queues[DEVICES];
    gh_image *probes[DEVICES], *own;
    gh_memory memory[DEVICES][PAGINGS];
    uint64_t *host, mapped_words[WORDS];
    gh_memory mapped;
    GH_VEC(gh_marker *) markers;
} tour;

#define CALL(t, name, ...) (t)->backend->calls->name((t)->backend, __VA_ARGS__)
#define TRY(t, name, ...) GH_RETURN_IF_FAILED(CALL(t, name, __VA_ARGS__))

static gh_status record(tour *t, int device, bool timed, gh_marker **out) {
    TRY(t, record, t->queues[device], timed, out);
    GH_PUSH(&t->markers, *out);
    return NULL;
}

static gh_status drain(tour *t, int device) {
    gh_marker *marker;
    GH_RETURN_IF_FAILED(record(t, device, false, &marker));
    for (bool is_reached = false; !is_reached;) TRY(t, poll, marker, &is_reached);
    return NULL;
}

static gh_status allocate(tour *t, int device, uint64_t bytes, gh_paging paging, gh_memory *out) {
    gh_memory_request request = {gh_identity_create("buffer", GH_U8, bytes, NULL), .paging = paging};
    gh_memory memory;
    gh_status status = CALL(t, allocate, device, &request, &memory);
    gh_identity_release(request.identity);
    if (!status) *out = memory;
    return status;
}

static gh_status load(tour *t, int device, gh_code code, gh_image **out) {
    gh_image *image = NULL;
    code.name = "code";
    TRY(t, load, device, &code, &image);
    *out = image;
    return NULL;
}

static gh_status open_device(tour *t, int device) {
    gh_device_info info;
    gh_queue *queue;
    TRY(t, describe, device, &info);
    assert_int_equal(info.max_block[2], 64);
    TRY(t, create_queue, device, &queue);
    t->queues[device] = queue;
    for (int paging = 0; paging < PAGINGS; paging++) {
        GH_RETURN_IF_FAILED(allocate(t, device, BYTES, (gh_paging)paging, &t->memory[device][paging]));
    }
    return load(t, device, (gh_code){.ptx = probes_ptx()}, &t->probes[device]);
}

static gh_status open_tour(tour *t) {
    gh_backend *backend;
    void *host;
    GH_RETURN_IF_FAILED(gh_cuda_open(&backend));
    t->backend = backend;
    for (int device = 0; device < DEVICES; device++) GH_RETURN_IF_FAILED(open_device(t, device));
    TRY(t, allocate_host, BYTES, &host);
    t->host = host;
    return load(t, 0, (gh_code){.binary = gh_kernels_fatbin, .binary_size = gh_kernels_fatbin_size}, &t->own);
}

// Each parameter takes the low bytes of one of `values`.
static gh_status launch(tour *t, int device, gh_image *image, const char *name, gh_launch shape,
                        const uint64_t *values) {
    gh_function_info info;
    uint8_t arguments[MOST_ARGUMENT_BYTES];
    TRY(t, find_function, image, name, &info);
    for (size_t i = 0; i < info.parameter_count; i++) {
        memcpy(arguments + info.parameters[i].offset, &values[i], info.parameters[i].size);
    }
    shape.function = info.function;
    shape.arguments = arguments;
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = GH_MAX(shape.grid[axis], 1);
        shape.block[axis] = GH_MAX(shape.block[axis], 1);
    }
    return CALL(t, launch, t->queues[device], &shape);
}

static gh_endpoint on_device(const tour *t, int device, int paging) {
    return (gh_endpoint){.device = device, .address = t->memory[device][paging].address};
}

static gh_status fetch(tour *t, gh_endpoint from, uint64_t bytes) {
    TRY(t, copy, t->queues[from.device], (gh_endpoint){.host = t->host}, from, bytes);
    return drain(t, from.device);
}

// A kernel's result crosses to the other device, and passes through each kind of memory there.
static gh_status visit_copies(tour *t) {
    gh_marker *start, *end;
    gh_endpoint source = on_device(t, 0, GH_PAGES_BEHIND);
    GH_RETURN_IF_FAILED(record(t, 0, true, &start));
    TRY(t, poison, t->queues[0], source.address, BYTES);
    uint64_t arguments[] = {100, 10, WORDS - 1, source.address};
    GH_RETURN_IF_FAILED(launch(t, 0, t->own, GH_KERNEL_BATCH_POINTERS, (gh_launch){0}, arguments));
    GH_RETURN_IF_FAILED(record(t, 0, true, &end));
    TRY(t, wait, t->queues[1], end);
    for (int paging = 0; paging < PAGINGS; source = on_device(t, 1, paging++)) {
        TRY(t, copy, t->queues[1], on_device(t, 1, paging), source, BYTES);
    }
    GH_RETURN_IF_FAILED(fetch(t, source, BYTES));
    assert_memory_equal(t->host, ((uint64_t[]){100, 110, 120, UINT64_MAX}), BYTES);
    double milliseconds = -1;
    TRY(t, elapsed, start, end, &milliseconds);
    assert_true(milliseconds >= 0);
    return NULL;
}

static gh_status visit_shared_memory(tour *t, int device) {
    gh_launch shape = {.shared_bytes = 64 << 10, .cooperative = true, .cluster = {1, 1, 1}};
    gh_endpoint out = on_device(t, device, GH_PAGES_NONE);
    GH_RETURN_IF_FAILED(
        launch(t, device, t->probes[device], "through_shared", shape, (uint64_t[]){65532, out.address}));
    GH_RETURN_IF_FAILED(fetch(t, out, 4));
    assert_int_equal((uint32_t)t->host[0], 65532);
    return NULL;
}

static gh_status visit_variable(tour *t, int device, gh_image *image) {
    gh_identity *identity = gh_identity_create("answer", GH_U32, 0, NULL);
    gh_endpoint variable = {.device = device};
    gh_status status = CALL(t, find_variable, image, "answer", identity, &variable.address);
    uint64_t bytes = identity->bytes;
    gh_identity_release(identity);
    GH_RETURN_IF_FAILED(status);
    assert_int_equal(bytes, 4);
    GH_RETURN_IF_FAILED(fetch(t, variable, 4));
    assert_int_equal((uint32_t)t->host[0], 42);
    return NULL;
}

static gh_status write_words(tour *t, uint64_t first, uint64_t address) {
    uint64_t arguments[] = {first, 1, WORDS, address};
    GH_RETURN_IF_FAILED(launch(t, 0, t->own, GH_KERNEL_BATCH_POINTERS, (gh_launch){0}, arguments));
    return drain(t, 0);
}

// A kernel writes the caller's own memory, and then the other device's.
static gh_status visit_distant_memory(tour *t) {
    gh_memory_request request = {gh_identity_create("words", GH_U8, BYTES, NULL), .host = t->mapped_words};
    gh_status status = CALL(t, allocate, 0, &request, &t->mapped);
    gh_identity_release(request.identity);
    GH_RETURN_IF_FAILED(status);
    GH_RETURN_IF_FAILED(write_words(t, 7, t->mapped.address));
    assert_memory_equal(t->mapped_words, ((uint64_t[]){7, 8, 9, 10}), BYTES);
    bool can = false;
    TRY(t, can_reach, 0, 1, &can);
    assert_true(can);
    TRY(t, set_reach, 0, 1, true);
    GH_RETURN_IF_FAILED(write_words(t, 20, t->memory[1][GH_PAGES_NONE].address));
    TRY(t, set_reach, 0, 1, false);
    GH_RETURN_IF_FAILED(fetch(t, on_device(t, 1, GH_PAGES_NONE), BYTES));
    assert_memory_equal(t->host, ((uint64_t[]){20, 21, 22, 23}), BYTES);
    return NULL;
}

static gh_status take_tour(tour *t) {
    GH_RETURN_IF_FAILED(open_tour(t));
    GH_RETURN_IF_FAILED(visit_copies(t));
    for (int device = 0; device < DEVICES; device++) {
        GH_RETURN_IF_FAILED(visit_shared_memory(t, device));
        GH_RETURN_IF_FAILED(visit_variable(t, device, t->probes[device]));
    }
    return visit_distant_memory(t);
}

static gh_status close_device(tour *t, int device) {
    gh_status status = t->probes[device] ? CALL(t, unload, t->probes[device]) : NULL;
    for (int paging = 0; paging < PAGINGS; paging++) {
        gh_memory memory = t->memory[device][paging];
        if (memory.address) status = gh_first_failure(status, CALL(t, release, device, memory));
    }
    return gh_first_failure(status, t->queues[device] ? CALL(t, destroy_queue, t->queues[device]) : NULL);
}

// Stops the stand-in too, which aborts on a leak.
static gh_status release_all(tour *t) {
    gh_status status = NULL;
    GH_EACH (marker, &t->markers) status = gh_first_failure(status, CALL(t, release_marker, *marker));
    GH_VEC_FREE(&t->markers);
    if (t->own) status = gh_first_failure(status, CALL(t, unload, t->own));
    if (t->mapped.address) status = gh_first_failure(status, CALL(t, release, 0, t->mapped));
    if (t->host) status = gh_first_failure(status, CALL(t, release_host, t->host, BYTES));
    for (int device = 0; device < DEVICES; device++) status = gh_first_failure(status, close_device(t, device));
    if (t->backend) t->backend->calls->close(t->backend);
    standin_stop();
    return status;
}

static gh_status close_tour(tour *t) {
    standin_finish_work();
    return release_all(t);
}

static gh_status run_tour(standin_settings settings) {
    tour t = {0};
    standin_start(settings);
    gh_status status = take_tour(&t);
    return gh_first_failure(status, close_tour(&t));
}

static tour start_tour(uint64_t seed) {
    tour t = {0};
    standin_start((standin_settings){.seed = seed});
    assert_ok(open_tour(&t));
    return t;
}

TEST(the_tour_gives_right_answers_in_any_order_of_streams) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) assert_ok(run_tour((standin_settings){.seed = seed}));
}

// A tour may absorb a failure, since it checks its answers. One that it reports must name CUDA's error.
static void fail_each_call(standin_failure failure) {
    uint64_t call = 1, reported = 0;
    for (;; call++) {
        gh_status status = run_tour((standin_settings){.failing_call = call, .failure = failure});
        if (!standin_failed_call()) {
            assert_ok(status);
            break;
        }
        if (!status) continue;
        reported++;
        assert_int_not_equal(status->kind, GH_NOT_FOUND); // which would make `--device auto` take the emulator
        if (!strstr(status->message, "cudaError")) fail_msg("from %s: %s", standin_failed_call(), status->message);
        gh_report_free(status);
    }
    assert_true(reported > call / 2);
}

TEST(each_call_may_fail_once) { fail_each_call(STANDIN_ONCE); }

TEST(each_call_may_fail_for_good) { fail_each_call(STANDIN_LASTING); }

TEST(each_call_may_find_the_device_lost) { fail_each_call(STANDIN_FAULT); }

static void assert_faults(const char *kernel, uint64_t (*argument)(const tour *), gh_kind kind) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        tour t = start_tour(seed);
        gh_image *image = kind == GH_TRAP ? t.own : t.probes[0];
        assert_ok(launch(&t, 0, image, kernel, (gh_launch){0}, (uint64_t[]){argument ? argument(&t) : 0}));
        assert_fails(drain(&t, 0), kind, "");
        assert_fails(drain(&t, 1), kind, "");
        assert_ok(release_all(&t));
    }
}

static uint64_t behind_the_data(const tour *t) { return t->memory[0][GH_PAGES_BEHIND].address + BYTES; }

static uint64_t before_the_data(const tour *t) { return t->memory[0][GH_PAGES_IN_FRONT].address - 1; }

static uint64_t odd_address(const tour *t) { return t->memory[0][GH_PAGES_NONE].address + 1; }

TEST(a_fault_has_its_kind_and_sticks_and_releasing_still_succeeds) {
    assert_faults("read_byte", behind_the_data, GH_ILLEGAL_ADDRESS);
    assert_faults("read_byte", before_the_data, GH_ILLEGAL_ADDRESS);
    assert_faults("spin_while_zero", odd_address, GH_MISALIGNED);
    assert_faults("fail_claim", NULL, GH_DEVICE_ASSERT);
    assert_faults(GH_KERNEL_TRAP, NULL, GH_TRAP);
}

TEST(refusals_leave_the_device_usable) {
    tour t = start_tour(1);
    gh_memory memory;
    gh_function_info info;
    void *host;
    for (int paging = 0; paging < PAGINGS; paging++) {
        assert_fails(allocate(&t, 0, UINT64_C(1) << 42, (gh_paging)paging, &memory), GH_OUT_OF_MEMORY, "");
    }
    assert_fails(CALL(&t, allocate_host, (size_t)1 << 42, &host), GH_OUT_OF_MEMORY, "");
    assert_fails(CALL(&t, find_function, t.own, "absent", &info), GH_NOT_FOUND, "absent");
    assert_fails(visit_variable(&t, 0, t.own), GH_NOT_FOUND, "answer");
    gh_launch too_large = {.grid = {1 << 24}, .cooperative = true};
    assert_fails(launch(&t, 0, t.probes[0], "nothing", too_large, NULL), GH_INVALID_LAUNCH, "");
    assert_ok(visit_copies(&t));
    assert_ok(close_tour(&t));
}

TEST(memory_that_was_released_serves_a_request_of_another_size) {
    tour t = start_tour(1);
    gh_memory memory;
    for (uint64_t gibibytes = 50; gibibytes < 53; gibibytes++) {
        gh_marker *marker;
        assert_ok(allocate(&t, 0, gibibytes << 30, GH_PAGES_NONE, &memory));
        if (gibibytes == 51) assert_ok(record(&t, 0, false, &marker)); // a busy device keeps the block in its pool
        assert_ok(CALL(&t, release, 0, memory));
    }
    assert_ok(close_tour(&t));
}

TEST(thousands_of_markers_leave_no_event_behind) {
    tour t = start_tour(1);
    gh_marker *marker;
    for (int i = 0; i < 3000; i++) assert_ok(record(&t, 0, false, &marker));
    assert_ok(drain(&t, 0));
    assert_ok(close_tour(&t));
}

TEST(giving_up_finishes_what_runs_and_loses_the_device) {
    tour t = start_tour(0);
    gh_report *reason = gh_fail(GH_DEVICE_LOST, "no marker");
    assert_ok(CALL(&t, poison, t.queues[1], t.memory[1][GH_PAGES_BEHIND].address, BYTES));
    CALL(&t, give_up, reason);
    gh_report_free(reason);
    assert_fails(drain(&t, 0), GH_DEVICE_LOST, "no marker");
    assert_ok(release_all(&t)); // unmapping under the queued memset would abort
}

// The stand-in would hang in any call that may wait for the device.
TEST(closing_after_an_interruption_does_not_wait_for_an_endless_kernel) {
    tour t = start_tour(1);
    gh_marker *marker;
    gh_image *image = NULL;
    assert_ok(load(&t, 0, (gh_code){.ptx = PTX("7.0", "sm_75", ".entry spin() { again: bra again; }")}, &image));
    assert_ok(launch(&t, 0, image, "spin", (gh_launch){0}, NULL));
    assert_ok(record(&t, 0, false, &marker));
    bool is_reached = false;
    for (int polls = 0; polls < 100; polls++) assert_ok(CALL(&t, poll, marker, &is_reached));
    assert_false(is_reached);
    gh_interrupt_request();
    assert_ok(CALL(&t, unload, image));
    assert_ok(release_all(&t));
    gh_interrupt_clear();
}

TEST(a_large_cluster_is_opted_into) {
    tour t = start_tour(1);
    gh_launch shape = {.grid = {16}, .cluster = {16, 1, 1}};
    assert_ok(launch(&t, 0, t.probes[0], "nothing", shape, NULL));
    assert_ok(drain(&t, 0));
    assert_ok(close_tour(&t));
}

TEST(a_kernels_own_large_cluster_is_opted_into) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    gh_code code = {.ptx = PTX("8.0", "sm_90", ".entry k() .explicitcluster .reqnctapercluster 4, 2, 2 { ret; }")};
    assert_ok(load(&t, 0, code, &image));
    assert_ok(launch(&t, 0, image, "k", (gh_launch){.grid = {4, 2, 2}}, NULL));
    assert_ok(drain(&t, 0));
    assert_ok(CALL(&t, unload, image));
    assert_ok(close_tour(&t));
}

TEST(a_tensor_map_is_moved_at_any_alignment) {
    tour t = start_tour(1);
    gh_tensor_map map = {.rank = 1, .address = 256, .shape = {32}, .box = {16}, .element_strides = {1}};
    _Alignas(GH_TENSOR_MAP_ALIGN) uint8_t moved[GH_TENSOR_MAP_BYTES + 1], made[GH_TENSOR_MAP_BYTES];
    assert_ok(CALL(&t, encode_tensor_map, 0, &map, moved + 1));
    map.address = 512;
    assert_ok(CALL(&t, encode_tensor_map, 0, &map, made));
    assert_memory_not_equal(moved + 1, made, sizeof made);
    assert_ok(CALL(&t, move_tensor_map, 0, moved + 1, map.address));
    assert_memory_equal(moved + 1, made, sizeof made);
    assert_ok(close_tour(&t));
}

TEST(ptx_that_is_only_stamped_newer_than_the_driver_loads) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    assert_ok(load(&t, 0, (gh_code){.ptx = PTX("19.4", "sm_80", REDUCE)}, &image));
    assert_ok(launch(&t, 0, image, "k", (gh_launch){0}, NULL));
    assert_ok(drain(&t, 0));
    assert_ok(CALL(&t, unload, image));
    assert_ok(close_tour(&t));
}

// The pairs of versions are from the release notes in the PTX manual.
TEST(only_a_newer_version_is_lowered) {
    const struct {
        int driver;
        const char *ptx, *lowered;
    } cases[] = {
        {13000, ".version 9.4\n.target", ".version 9.0\n.target"},
        {13010, "// .version 1.0\n/* .version 2.0 */ .version\t10.0 x",
         "// .version 1.0\n/* .version 2.0 */ .version\t9.1 x"},
        {12040, ".version 8.10", ".version 8.4"},
        {12060, ".version 9.0", ".version 8.5"},
        {12080, ".version 9.0", ".version 8.7"},
        {12090, ".version 9.0", ".version 8.8"},
        {13000, ".version 9.0", NULL},
        {13000, ".version 8.8", NULL},
        {13000, ".version 10", NULL},
        {13000, "/* .version 9.4", NULL},
        {13000, "", NULL},
    };
    for (size_t i = 0; i < GH_COUNT(cases); i++) {
        char *lowered = cuda_lower_ptx_version(cases[i].ptx, cases[i].driver);
        assert_string_equal(lowered ? lowered : "none", cases[i].lowered ? cases[i].lowered : "none");
        free(lowered);
    }
}

// The PTX here is not the binary's source, so that it shows which was loaded.
TEST(the_binary_comes_first_unless_it_lacks_a_kernel) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    gh_function_info info;
    gh_code code = {.ptx = probes_ptx(), .binary = gh_kernels_fatbin, .binary_size = gh_kernels_fatbin_size};
    assert_ok(load(&t, 0, code, &image));
    assert_ok(CALL(&t, find_function, image, GH_KERNEL_TRAP, &info));
    assert_ok(CALL(&t, unload, image));

    ptx_module *tree;
    assert_ok(ptx_parse("probes.ptx", code.ptx, strlen(code.ptx), &tree));
    code.tree = tree;
    assert_ok(load(&t, 0, code, &image));
    assert_ok(CALL(&t, find_function, image, "nothing", &info));
    assert_ok(CALL(&t, unload, image));
    assert_ok(close_tour(&t));
    ptx_free(tree);
}

TEST(pages_released_during_an_interruption_are_gone_by_the_next_launch) {
    tour t = start_tour(0);
    gh_memory memory = {0};
    gh_marker *busy;
    assert_ok(allocate(&t, 0, BYTES, GH_PAGES_BEHIND, &memory));
    assert_ok(record(&t, 0, false, &busy));
    gh_interrupt_request();
    assert_ok(CALL(&t, release, 0, memory));
    gh_interrupt_clear();
    assert_ok(launch(&t, 0, t.probes[0], "read_byte", (gh_launch){0}, &memory.address));
    assert_fails(drain(&t, 0), GH_ILLEGAL_ADDRESS, "");
    assert_ok(release_all(&t));
}

TEST(code_that_the_driver_refuses_says_why) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    gh_code broken = {.ptx = PTX("7.0", "sm_75", ".entry k() { no_such_opcode; }")};
    assert_fails(load(&t, 0, broken, &image), GH_COMPILE_ERROR, "no_such_opcode");
    gh_code too_new = {.ptx = PTX("20.0", "sm_75", ".entry k() { future_opcode; }")};
    assert_fails(load(&t, 0, too_new, &image), GH_UNSUPPORTED, "newer than the driver");
    assert_fails(load(&t, 0, too_new, &image), GH_UNSUPPORTED, "future_opcode");
    assert_ok(close_tour(&t));
}

TEST(ptx_serves_where_the_binary_is_for_another_architecture) {
    tour t = {0};
    gh_code code = {.binary = gh_kernels_fatbin, .binary_size = gh_kernels_fatbin_size};
    standin_start((standin_settings){.arch = 50});
    assert_ok(gh_cuda_open(&t.backend));
    assert_fails(load(&t, 0, code, &t.own), GH_UNSUPPORTED, "another architecture");
    code.ptx = PTX("7.0", "sm_50", ".entry k() { ret; }");
    assert_ok(load(&t, 0, code, &t.own));
    assert_string_equal(CALL(&t, kernel_name, t.own, 0), "k");
    assert_ok(close_tour(&t));
}

TEST(ptx_may_have_accents_in_its_comments) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    assert_ok(load(&t, 0, (gh_code){.ptx = PTX("7.0", "sm_75", ".entry k() { ret; } // d\xE9j\xC3\xA0")}, &image));
    assert_ok(CALL(&t, unload, image));
    assert_ok(close_tour(&t));
}

TEST(a_library_may_have_only_a_managed_variable) {
    tour t = start_tour(1);
    gh_image *image = NULL;
    gh_code code = {.ptx = PTX("7.0", "sm_75", ".visible .global .attribute(.managed) .u32 answer = 42;")};
    assert_ok(load(&t, 0, code, &image));
    assert_null(CALL(&t, kernel_name, image, 0));
    assert_ok(visit_variable(&t, 0, image));
    assert_ok(CALL(&t, unload, image));
    assert_ok(close_tour(&t));
}

TEST(guard_pages_are_unsupported_where_the_driver_cannot_map) {
    assert_fails(run_tour((standin_settings){.machine = STANDIN_NO_MAPPING}), GH_UNSUPPORTED, "guard");
    assert_fails(run_tour((standin_settings){.machine = STANDIN_NO_ENTRY_POINTS}), GH_UNSUPPORTED, "guard");
}

static gh_status start_on(standin_machine machine) { return run_tour((standin_settings){.machine = machine}); }

// Only GH_NOT_FOUND lets `--device auto` take the emulator.
TEST(starting_tells_an_absent_gpu_from_an_unusable_one) {
    gh_kind without_driver = access("/dev/nvidiactl", F_OK) == 0 ? GH_UNSUPPORTED : GH_NOT_FOUND;
    assert_fails(start_on(STANDIN_NO_DRIVER), without_driver, "libcuda.so.1");
    assert_fails(start_on(STANDIN_STUB_DRIVER), without_driver, "stubs folder");
    assert_fails(start_on(STANDIN_NO_DEVICE), GH_NOT_FOUND, "--device emu");
    assert_fails(start_on(STANDIN_OLD_DRIVER), GH_UNSUPPORTED, "too old");
    assert_fails(start_on(STANDIN_MISMATCHED_DRIVER), GH_UNSUPPORTED, "reboot");
    assert_fails(start_on(STANDIN_BUSY), GH_UNSUPPORTED, "busy");
}

TEST(a_driver_that_lacks_a_call_is_unsupported_rather_than_lost) {
    assert_fails(run_tour((standin_settings){.machine = STANDIN_NO_LIBRARIES}), GH_UNSUPPORTED, "too old");
    assert_fails(start_on(STANDIN_NO_KERNEL_CALLS), GH_UNSUPPORTED, "too old to have cuKernelGetName");
}

TEST(a_kernel_whose_parameters_the_driver_hides_is_not_loaded) {
    tour t = {0};
    ptx_module *tree;
    assert_ok(ptx_parse("probes.ptx", probes_ptx(), strlen(probes_ptx()), &tree));
    standin_start((standin_settings){.machine = STANDIN_NO_PARAMETERS});
    assert_ok(gh_cuda_open(&t.backend));
    assert_fails(load(&t, 0, (gh_code){.ptx = probes_ptx(), .tree = tree}, &t.own), GH_UNSUPPORTED, "only 0 of the");
    assert_ok(close_tour(&t));
    ptx_free(tree);
}

TEST(the_tour_needs_no_clusters) { assert_ok(run_tour((standin_settings){.arch = 75})); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tour_gives_right_answers_in_any_order_of_streams),
        cmocka_unit_test(each_call_may_fail_once),
        cmocka_unit_test(each_call_may_fail_for_good),
        cmocka_unit_test(each_call_may_find_the_device_lost),
        cmocka_unit_test(a_fault_has_its_kind_and_sticks_and_releasing_still_succeeds),
        cmocka_unit_test(refusals_leave_the_device_usable),
        cmocka_unit_test(memory_that_was_released_serves_a_request_of_another_size),
        cmocka_unit_test(thousands_of_markers_leave_no_event_behind),
        cmocka_unit_test(giving_up_finishes_what_runs_and_loses_the_device),
        cmocka_unit_test(closing_after_an_interruption_does_not_wait_for_an_endless_kernel),
        cmocka_unit_test(a_large_cluster_is_opted_into),
        cmocka_unit_test(a_kernels_own_large_cluster_is_opted_into),
        cmocka_unit_test(a_tensor_map_is_moved_at_any_alignment),
        cmocka_unit_test(ptx_that_is_only_stamped_newer_than_the_driver_loads),
        cmocka_unit_test(only_a_newer_version_is_lowered),
        cmocka_unit_test(the_binary_comes_first_unless_it_lacks_a_kernel),
        cmocka_unit_test(pages_released_during_an_interruption_are_gone_by_the_next_launch),
        cmocka_unit_test(code_that_the_driver_refuses_says_why),
        cmocka_unit_test(ptx_serves_where_the_binary_is_for_another_architecture),
        cmocka_unit_test(ptx_may_have_accents_in_its_comments),
        cmocka_unit_test(a_library_may_have_only_a_managed_variable),
        cmocka_unit_test(guard_pages_are_unsupported_where_the_driver_cannot_map),
        cmocka_unit_test(starting_tells_an_absent_gpu_from_an_unusable_one),
        cmocka_unit_test(a_driver_that_lacks_a_call_is_unsupported_rather_than_lost),
        cmocka_unit_test(a_kernel_whose_parameters_the_driver_hides_is_not_loaded),
        cmocka_unit_test(the_tour_needs_no_clusters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
