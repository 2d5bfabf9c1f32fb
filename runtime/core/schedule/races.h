// Stream races: accesses to the same bytes, of which neither happens before the other.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Sets `out` to the caller's vector clock: the host's, joined with the stream's inside a callback.
void gh_publish_moment(gh_runtime *runtime, gh_moment *out);
// From now on `moment` happens before all that the host does.
void gh_order_host_after(gh_runtime *runtime, const gh_moment *moment);
// These check an access and remember it. The operation is being submitted.
void gh_races_check_uses(gh_op *op);
void gh_races_check_touch(gh_op *op, const gh_touch *touch);
void gh_races_check_script(gh_view array, gh_access access);
void gh_races_close(gh_runtime *runtime);
// Records the race, or warns of it if it is not certain.
void gh_report_race(gh_storage *storage, const gh_access_record *record, const gh_conflict *conflict);
// Checks that every use so far is ordered before the operation, which frees the buffer.
void gh_races_check_free(gh_op *op, gh_storage *storage);
// The same for a free by the host that does not wait. Held work that uses the buffer is reported when it runs.
void gh_races_check_host_free(gh_storage *storage);
// Records the use of a buffer that a stream has freed.
void gh_report_late_use(gh_view buffer, const gh_op_label *label);
