// What the CUDA backend passes on from the driver, and the cards that stand behind the answers.
#include <cuda.h>

#include "runtime/backend.h"
#include "runtime/cuda/card.h"
#include "spec/standin/support.h"

TEST(the_driver_answers_for_devices_and_kernels) {
    standin_start((standin_settings){.arch = 90});
    gh_backend *backend = NULL;
    assert_ok(gh_cuda_open(&backend));
    const gh_backend_calls *calls = backend->calls;
    int value = 0;
    assert_ok(calls->device_attribute(backend, 1, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &value));
    assert_int_equal(value, 9);
    assert_fails(calls->device_attribute(backend, 0, 9999, &value), GH_INVALID_ARGUMENT, "cudaDeviceGetAttribute");
    assert_ok(calls->set_limit(backend, 0, CU_LIMIT_STACK_SIZE, 4096));
    assert_fails(calls->set_limit(backend, 0, CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 4), GH_UNSUPPORTED, "limit");

    gh_code code = {.name = "reduce", .ptx = PTX("8.0", "sm_80", REDUCE)};
    gh_image *image = NULL;
    gh_function_info info = {0};
    assert_ok(calls->load(backend, 0, &code, &image));
    assert_ok(calls->find_function(backend, image, "k", &info));
    assert_ok(calls->function_attribute(backend, 0, info.function, CU_FUNC_ATTRIBUTE_PTX_VERSION, &value));
    assert_int_equal(value, 80);
    assert_ok(calls->unload(backend, image));
    calls->close(backend);
    standin_stop();
}

// The blocks are those of the toolkit's cuda_occupancy.h, and the threads those of the programming guide.
TEST(a_card_has_the_multiprocessor_of_its_capability) {
    static const int rows[][4] = {{7, 0, 2048, 32}, {7, 5, 1024, 16}, {8, 0, 2048, 32},  {8, 6, 1536, 16},
                                  {8, 9, 1536, 24}, {9, 0, 2048, 32}, {10, 0, 2048, 32}, {12, 0, 1536, 24}};
    for (size_t i = 0; i < GH_COUNT(rows); i++) {
        gh_device_info info = {.major = rows[i][0], .minor = rows[i][1]};
        int threads = 0, blocks = 0;
        assert_true(gh_card_attribute(&info, 0, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &threads));
        assert_true(gh_card_attribute(&info, 0, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, &blocks));
        assert_int_equal(threads, rows[i][2]);
        assert_int_equal(blocks, rows[i][3]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_driver_answers_for_devices_and_kernels),
        cmocka_unit_test(a_card_has_the_multiprocessor_of_its_capability),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
