// The files that a result depends on: those that were read, and those that would have been if they existed.
#pragma once

#include "runtime/base/map.h"
#include "runtime/compile/record.h"

typedef struct gh_input {
    char *path;
    bool exists;
    gh_digest content;
    uint64_t stamp; // a hash of size, times and inode that vouches for `content`; 0 while the file is too young for one
} gh_input;

// All zeros is empty.
typedef struct gh_inputs {
    GH_VEC(gh_input) files;
    gh_map listed;
    bool incomplete; // the result depends on something that cannot be watched, so it must not be reused
} gh_inputs;

// A hash of a regular file's size, times and inode; 0 if there is no such file.
uint64_t gh_file_stamp(const char *path);

// Reads a file as gh_file_read does, and lists it.
GH_MUST_USE gh_status gh_inputs_read(gh_inputs *inputs, const char *path, gh_text *out);
// Lists a file that another program has read at some time since `since`, in seconds of the real-time clock.
void gh_inputs_add_read_since(gh_inputs *inputs, const char *path, double since);
// Lists the absence of `name`, a relative path, from `folder`. Does nothing if it is there.
void gh_inputs_add_absent(gh_inputs *inputs, const char *folder, const char *name);
void gh_inputs_add_all(gh_inputs *inputs, const gh_inputs *more);
// The path of a file that has changed, appeared or gone; NULL if none has. Renews the stamps that it can.
const char *gh_inputs_find_change(gh_inputs *inputs);

double gh_real_time(void);

void gh_inputs_save(const gh_inputs *inputs, gh_text *record);
void gh_inputs_load(gh_record_reader *reader, gh_inputs *out);
void gh_inputs_free(gh_inputs *inputs);
