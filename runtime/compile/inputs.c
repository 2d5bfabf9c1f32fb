#include "runtime/compile/inputs.h"

#include "runtime/base/paths.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 30,
    // File times are coarse, so a file this young can change again and keep its stamp.
    SETTLING_SECONDS = 2,
};

static double seconds(struct timespec time) { return (double)time.tv_sec + (double)time.tv_nsec * 1e-9; }

double gh_real_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return seconds(now);
}

static bool is_regular(const char *path, struct stat *info) { return stat(path, info) == 0 && S_ISREG(info->st_mode); }

static uint64_t stamp_of(const struct stat *info) {
    int64_t facts[] = {info->st_size,         (int64_t)info->st_ino, info->st_mtim.tv_sec,
                       info->st_mtim.tv_nsec, info->st_ctim.tv_sec,  info->st_ctim.tv_nsec};
    return gh_digest_of(facts, sizeof facts).low | 1;
}

uint64_t gh_file_stamp(const char *path) {
    struct stat info;
    return is_regular(path, &info) ? stamp_of(&info) : 0;
}

static uint64_t settled_stamp(const char *path) {
    struct stat info;
    return is_regular(path, &info) && seconds(info.st_ctim) + SETTLING_SECONDS < gh_real_time() ? stamp_of(&info) : 0;
}

static bool is_listed(const gh_inputs *inputs, const char *path) {
    return gh_map_get(&inputs->listed, path, strlen(path));
}

static void add(gh_inputs *inputs, const char *path, gh_input input) {
    if (is_listed(inputs, path)) return;
    input.path = gh_copy_string(path);
    GH_PUSH(&inputs->files, input);
    gh_map_set(&inputs->listed, path, strlen(path), input.path);
}

// The stamp is taken first, so that a change in between shows next time.
static gh_status read_input(const char *path, gh_text *text, gh_input *out) {
    *out = (gh_input){.exists = true, .stamp = settled_stamp(path)};
    GH_RETURN_IF_FAILED(gh_file_read(path, MAX_FILE_BYTES, text));
    out->content = gh_digest_of(text->data, text->length);
    return NULL;
}

static bool look_at(const char *path, gh_input *out) {
    if (!gh_file_stamp(path)) return false;
    gh_text text = {0};
    gh_status status = read_input(path, &text, out);
    bool readable = !status;
    gh_report_free(status);
    gh_text_free(&text);
    return readable;
}

gh_status gh_inputs_read(gh_inputs *inputs, const char *path, gh_text *out) {
    gh_input input;
    GH_RETURN_IF_FAILED(read_input(path, out, &input));
    if (!gh_file_stamp(path)) {
        inputs->incomplete = true; // a pipe, say
        return NULL;
    }
    char *absolute = path[0] == '/' ? gh_copy_string(path) : gh_absolute_path(path);
    add(inputs, absolute, input);
    free(absolute);
    return NULL;
}

void gh_inputs_add_read_since(gh_inputs *inputs, const char *path, double since) {
    if (is_listed(inputs, path)) return;
    gh_input input;
    struct stat info;
    if (look_at(path, &input) && is_regular(path, &info) && seconds(info.st_ctim) < since)
        add(inputs, path, input);
    else
        inputs->incomplete = true;
}

// Only the first missing part of the path is listed, so one entry stands for everything below a missing folder.
void gh_inputs_add_absent(gh_inputs *inputs, const char *folder, const char *name) {
    char *path = gh_format("%s/%s", folder, name);
    for (size_t end = strlen(folder); path[end]; end += 1 + strcspn(path + end + 1, "/")) {
        path[end] = '\0';
        if (end > 0 && access(path, F_OK) != 0) break;
        path[end] = '/';
    }
    if (access(path, F_OK) != 0) add(inputs, path, (gh_input){0});
    free(path);
}

void gh_inputs_add_all(gh_inputs *inputs, const gh_inputs *more) {
    GH_EACH (input, &more->files) add(inputs, input->path, *input);
    inputs->incomplete |= more->incomplete;
}

static bool is_unchanged(gh_input *input) {
    if (!input->exists) return access(input->path, F_OK) != 0;
    if (input->stamp && input->stamp == gh_file_stamp(input->path)) return true;
    gh_input now;
    if (!look_at(input->path, &now) || !gh_same_digest(now.content, input->content)) return false;
    input->stamp = now.stamp;
    return true;
}

const char *gh_inputs_find_change(gh_inputs *inputs) {
    GH_EACH (input, &inputs->files) {
        if (!is_unchanged(input)) return input->path;
    }
    return NULL;
}

void gh_inputs_save(const gh_inputs *inputs, gh_text *record) {
    gh_record_add_number(record, inputs->files.count);
    GH_EACH (input, &inputs->files) {
        gh_record_add_string(record, input->path);
        gh_record_add_number(record, input->exists);
        gh_record_add_number(record, input->content.low);
        gh_record_add_number(record, input->content.high);
        gh_record_add_number(record, input->stamp);
    }
}

void gh_inputs_load(gh_record_reader *reader, gh_inputs *out) {
    for (uint64_t left = gh_record_read_number(reader); left && !reader->failed; left--) {
        char *path = gh_record_read_string(reader);
        gh_input input = {.exists = gh_record_read_number(reader)};
        input.content.low = gh_record_read_number(reader);
        input.content.high = gh_record_read_number(reader);
        input.stamp = gh_record_read_number(reader);
        add(out, path, input);
        free(path);
    }
}

void gh_inputs_free(gh_inputs *inputs) {
    GH_EACH (input, &inputs->files) free(input->path);
    GH_VEC_FREE(&inputs->files);
    gh_map_clear(&inputs->listed, NULL);
    inputs->incomplete = false;
}
