// Checking a launch's arguments, and turning them into bytes.
#pragma once

#include "runtime/core/launch/launch.h"

// Checks a value and writes it to its slot. A view's address is written as it stands, and fields are refused. If the
// value is doubtful, `doubt` gets a report for gh_doubt; otherwise it is left alone.
GH_MUST_USE gh_status gh_pack_value(const gh_parameter *parameter, const gh_argument *argument, uint8_t *slot,
                                    gh_report **doubt);
// The same for a kernel's parameter, with what the kernel was promised about it.
GH_MUST_USE gh_status gh_pack_argument(const gh_kernel *kernel, size_t index, const gh_argument *argument,
                                       uint8_t *slot, gh_report **doubt);
// Puts `argument 2 (float *y) of saxpy: ` before the message.
gh_status gh_about_argument(gh_status status, const gh_kernel *kernel, size_t index);
GH_MUST_USE gh_status gh_check_argument_count(const gh_kernel *kernel, size_t count);
void gh_warn_about_element_type(const gh_kernel *kernel, size_t index, gh_view view);
void gh_warn_about_member_type(const gh_kernel *kernel, size_t index, const char *member, const gh_layout *pointer,
                               gh_view view);
