// The core's C API from several threads, with no Lua.
#include <pthread.h>
#include <semaphore.h>

#include "runtime/core/checks.h"
#include "runtime/core/transfer.h"
#include "runtime/core/transfer_guard.h"
#include "spec/support/unit.h"

enum { THREADS = 4, ROUNDS = 200 };

typedef struct worker {
    pthread_t thread;
    gh_runtime *runtime;
    pthread_barrier_t *barrier;
    gh_transfer_level level;
    int refusals, callbacks;
    gh_status failure; // cmocka can only fail on the main thread
} worker;

static gh_runtime *open_runtime(void) {
    gh_runtime *runtime = NULL;
    gh_backend *backend = NULL;
    assert_ok(gh_emu_open(&(gh_emu_options){.checks = GH_CHECK_ALL, .threads = 1, .arch = 80}, &backend));
    assert_ok(gh_runtime_open(backend, &(gh_runtime_options){0}, &runtime));
    return runtime;
}

static void run_workers(gh_runtime *runtime, worker workers[THREADS], void *(*work)(void *)) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i].runtime = runtime;
        workers[i].barrier = &barrier;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&barrier);
    for (int i = 0; i < THREADS; i++) assert_ok(workers[i].failure);
}

static gh_status put_one(gh_runtime *runtime) {
    gh_view array, buffer = {0};
    GH_RETURN_IF_FAILED(gh_array_create(runtime, GH_I32, 1, NULL, &array));
    gh_status status = gh_buffer_put(gh_default_allocator(gh_runtime_chosen_device(runtime)), array, NULL, &buffer);
    gh_view_release(&buffer);
    gh_view_release(&array);
    return status;
}

static void *put_under_own_level(void *context) {
    worker *self = context;
    gh_transfer_policy_override((gh_transfer_policy){{[GH_HOST_TO_DEVICE] = self->level}});
    pthread_barrier_wait(self->barrier);
    for (int round = 0; round < ROUNDS; round++) {
        gh_status status = put_one(self->runtime);
        bool is_refusal = status && status->kind == GH_TRANSFER_DISALLOWED;
        self->refusals += is_refusal;
        if (is_refusal) gh_report_free(status);
        if (!is_refusal) self->failure = gh_first_failure(self->failure, status);
    }
    return NULL;
}

TEST(an_override_belongs_to_its_thread_and_may_be_weaker) {
    gh_runtime *runtime = open_runtime();
    gh_transfer_policy_set_global(runtime, (gh_transfer_policy){{GH_LEVEL_DISALLOW_EXPLICIT}});
    gh_transfer_policy before = gh_transfer_policy_override((gh_transfer_policy){{GH_LEVEL_ALLOW}});
    worker workers[THREADS] = {{.level = GH_LEVEL_UNSET},
                               {.level = GH_LEVEL_ALLOW},
                               {.level = GH_LEVEL_DISALLOW},
                               {.level = GH_LEVEL_DISALLOW_EXPLICIT}};
    run_workers(runtime, workers, put_under_own_level);
    const int refusals[THREADS] = {ROUNDS, 0, 0, ROUNDS};
    for (int i = 0; i < THREADS; i++) assert_int_equal(workers[i].refusals, refusals[i]);
    assert_ok(put_one(runtime));
    gh_transfer_policy_override(before);
    assert_fails(put_one(runtime), GH_TRANSFER_DISALLOWED, "host-to-device");
    gh_runtime_close(runtime);
}

typedef struct lane {
    worker *owner;
    gh_stream *stream;
    gh_view buffer, array;
} lane;

static gh_status require_next_value(void *context) {
    lane *self = context;
    int32_t value = *(int32_t *)gh_array_access(self->array, 0, 1, GH_READ);
    return value == self->owner->callbacks++ ? NULL : gh_fail(GH_CALLBACK_FAILED, "%d came out of order", value);
}

static gh_status fill_and_read_back(lane *self, gh_callback *callback) {
    gh_device *device = gh_runtime_chosen_device(self->owner->runtime);
    GH_RETURN_IF_FAILED(gh_stream_create(device, NULL, &self->stream));
    GH_RETURN_IF_FAILED(gh_buffer_alloc(gh_default_allocator(device), GH_I32, 1, NULL, &self->buffer));
    GH_RETURN_IF_FAILED(gh_array_create(self->owner->runtime, GH_I32, 1, NULL, &self->array));
    for (int32_t round = 0; round < ROUNDS; round++) {
        GH_RETURN_IF_FAILED(gh_stream_fill(self->stream, self->buffer, &round));
        GH_RETURN_IF_FAILED(gh_stream_copy(self->stream, self->array, self->buffer));
        GH_RETURN_IF_FAILED(gh_stream_callback(self->stream, callback));
        if (round % 7 == 0) GH_RETURN_IF_FAILED(gh_stream_sync(self->stream));
    }
    return gh_buffer_free(self->buffer);
}

static void *drive_a_stream(void *context) {
    lane self = {.owner = context};
    gh_callback_options options = {.run = require_next_value, .context = &self};
    gh_callback *callback = gh_callback_create(self.owner->runtime, &options);
    pthread_barrier_wait(self.owner->barrier);
    self.owner->failure = fill_and_read_back(&self, callback);
    gh_callback_release(callback);
    gh_view_release(&self.buffer);
    gh_view_release(&self.array);
    gh_stream_release(self.stream);
    return NULL;
}

TEST(threads_drive_their_streams_side_by_side) {
    gh_runtime *runtime = open_runtime();
    worker workers[THREADS] = {0};
    run_workers(runtime, workers, drive_a_stream);
    for (int i = 0; i < THREADS; i++) assert_int_equal(workers[i].callbacks, ROUNDS);
    assert_ok(gh_check_all(runtime));
    gh_report_list findings = gh_take_findings(runtime);
    assert_int_equal(findings.count, 0);
    gh_runtime_close(runtime);
}

typedef struct bench {
    gh_runtime *runtime;
    gh_stream *legacy, *streams[2];
    gh_view buffer, array;
    sem_t signal;
} bench;

static void open_bench(bench *self, bool are_blocking) {
    self->runtime = open_runtime();
    gh_device *device = gh_runtime_chosen_device(self->runtime);
    self->legacy = gh_default_stream(device);
    for (int i = 0; i < 2; i++) {
        assert_ok(gh_stream_create(device, NULL, &self->streams[i]));
        if (are_blocking) gh_stream_make_blocking(self->streams[i]);
    }
    assert_ok(gh_buffer_alloc(gh_default_allocator(device), GH_I32, 1, NULL, &self->buffer));
    assert_ok(gh_array_create(self->runtime, GH_I32, 1, NULL, &self->array));
    sem_init(&self->signal, 0, 0);
}

// Returns whether there was a race.
static bool close_bench(bench *self) {
    assert_ok(gh_check_all(self->runtime));
    gh_report_list findings = gh_take_findings(self->runtime);
    bool has_raced = findings.count > 0;
    GH_EACH (finding, &findings) assert_int_equal((*finding)->kind, GH_STREAM_RACE);
    gh_report_list_free(&findings);
    for (int i = 0; i < 2; i++) gh_stream_release(self->streams[i]);
    gh_view_release(&self->buffer);
    gh_view_release(&self->array);
    gh_runtime_close(self->runtime);
    sem_destroy(&self->signal);
    return has_raced;
}

// `script` has a letter for each step. L, A and B fill the buffer on the default stream and on the two others; l, a and
// b sync those; r records an event on the default stream; q queries A.
static bool races(const char *script, bool are_blocking) {
    bench self;
    open_bench(&self, are_blocking);
    for (const char *step = script; *step; step++) {
        gh_stream *stream = strchr("Llr", *step) ? self.legacy : self.streams[strchr("Bb", *step) != NULL];
        gh_event *event = NULL;
        bool is_done;
        if (strchr("LAB", *step)) assert_ok(gh_stream_fill(stream, self.buffer, &(int32_t){*step}));
        if (strchr("lab", *step)) assert_ok(gh_stream_sync(stream));
        if (*step == 'r') assert_ok(gh_stream_record(stream, &event));
        if (*step == 'q') assert_ok(gh_stream_query_reluctantly(stream, &is_done));
        gh_event_release(event);
    }
    return close_bench(&self);
}

TEST(the_default_stream_and_blocking_streams_wait_for_each_other) {
    const char *const ordered[] = {"LA", "AL", "ALB", "ArB", "AlB", "LaB", "ALALBL"};
    for (size_t i = 0; i < GH_COUNT(ordered); i++) {
        assert_false(races(ordered[i], true));
        assert_true(races(ordered[i], false));
    }
    assert_true(races("AB", true));
    assert_true(races("LAB", true));
    assert_true(races("ALAB", true));
}

TEST(only_a_second_query_gives_order) {
    assert_true(races("AqB", false));
    assert_false(races("AqqB", false));
}

static gh_status give_signal(void *context) {
    sem_post(&((bench *)context)->signal);
    return NULL;
}

TEST(an_asynchronous_callback_can_signal_a_host_that_never_waits) {
    bench self;
    open_bench(&self, false);
    gh_callback_options options = {.run = give_signal, .context = &self, .is_asynchronous = true};
    gh_callback *callback = gh_callback_create(self.runtime, &options);
    for (int32_t round = 0; round < 20; round++) {
        assert_ok(gh_stream_fill(self.streams[0], self.buffer, &round));
        assert_ok(gh_stream_copy(self.streams[0], self.array, self.buffer));
        assert_ok(gh_stream_callback(self.streams[0], callback));
        if (round % 2) assert_ok(gh_stream_sync(self.streams[0]));
        sem_wait(&self.signal);
        assert_int_equal(*(int32_t *)gh_array_access(self.array, 0, 1, GH_READ), round);
    }
    gh_callback_release(callback);
    assert_false(close_bench(&self));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_override_belongs_to_its_thread_and_may_be_weaker),
        cmocka_unit_test(threads_drive_their_streams_side_by_side),
        cmocka_unit_test(the_default_stream_and_blocking_streams_wait_for_each_other),
        cmocka_unit_test(only_a_second_query_gives_order),
        cmocka_unit_test(an_asynchronous_callback_can_signal_a_host_that_never_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
