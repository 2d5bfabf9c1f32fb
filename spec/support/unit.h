// cmocka with the headers it needs first, and assertions on a gh_status.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/base/report.h"

#define TEST(name) static void name(GH_UNUSED void **state)

#define assert_ok(call) \
    do { \
        gh_status status_ = (call); \
        if (status_) fail_msg("%s: %s", gh_kind_name(status_->kind), status_->message); \
    } while (0)

// Requires a failure of `expected_kind` whose message holds `text`.
#define assert_fails(call, expected_kind, text) \
    do { \
        gh_status status_ = (call); \
        assert_non_null(status_); \
        assert_string_equal(gh_kind_name(status_->kind), gh_kind_name(expected_kind)); \
        if (!strstr(status_->message, text)) fail_msg("no \"%s\" in: %s", text, status_->message); \
        gh_report_free(status_); \
    } while (0)
