#include "runtime/cuda/pool.h"

#include "spec/support/unit.h"

TEST(blocks_are_a_little_larger_than_requests) {
    assert_int_equal(cuda_block_size(0), 512);
    for (size_t bytes = 1; bytes < (size_t)1 << 40; bytes += bytes / 7 + 1) {
        size_t size = cuda_block_size(bytes);
        assert_in_range(size - bytes, 0, GH_MAX(511, GH_MIN(bytes / 8, 2 << 20)));
        assert_int_equal(cuda_block_size(size), size);
    }
}

TEST(a_block_serves_only_its_own_size_and_only_once) {
    char small, large, spare;
    cuda_pool pool = {0};
    cuda_pool_put(&pool, &spare, 512);
    cuda_pool_put(&pool, &small, 512);
    cuda_pool_put(&pool, &large, 4096);
    assert_null(cuda_pool_take(&pool, 1024));
    assert_ptr_equal(cuda_pool_take(&pool, 4096), &large);
    assert_null(cuda_pool_take(&pool, 4096));
    assert_int_equal(pool.bytes, 1024);
    assert_ptr_equal(cuda_pool_take_any(&pool), &small);
    assert_ptr_equal(cuda_pool_take_any(&pool), &spare);
    assert_null(cuda_pool_take_any(&pool));
    assert_int_equal(pool.bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_a_little_larger_than_requests),
        cmocka_unit_test(a_block_serves_only_its_own_size_and_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
