#include "runtime/compile/executable.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/compile/cache.h"
#include "runtime/compile/compilers.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/process.h"

enum { MAX_ARCHITECTURES = 128 };

typedef struct recipe {
    char *source; // absolute
    gh_settings settings;
    gh_toolkit toolkit;
    char *scratch;
} recipe;

static gh_status write_file(const char *folder, const char *name, const gh_text *text) {
    char *path = gh_format("%s/%s", folder, name);
    gh_status status = gh_file_write(path, &(gh_bytes){text->data, text->length}, 1);
    if (status) status->kind = GH_UNSUPPORTED;
    free(path);
    return status;
}

// nvcc hands its arguments to a shell, so the user's paths and macros reach the preprocessor in files.
static gh_status write_inputs(const recipe *job) {
    const gh_settings *settings = &job->settings;
    if (strpbrk(job->source, "\"\r\n")) {
        return gh_fail(GH_UNSUPPORTED, "nvcc cannot include a file with a path like %s", job->source);
    }
    gh_text unit = {0}, flags = {0};
    gh_text_add(&unit, settings->directives.data);
    GH_EACH (name, &settings->preincludes) {
        char *path = gh_file_stamp(*name) ? gh_absolute_path(*name) : gh_copy_string(*name);
        gh_text_printf(&unit, "#include \"%s\"\n", path);
        free(path);
    }
    gh_text_printf(&unit, "#include \"%s\"\n", job->source);
    gh_text_add(&flags, "-H"); // lists each header, in the device's pass and the host's
    GH_EACH (macro, &settings->macros) {
        gh_text_add(&flags, "\n");
        gh_add_quoted(&flags, *macro);
    }
    GH_EACH (folder, &settings->folders) {
        gh_text_add(&flags, "\n-I ");
        gh_add_quoted(&flags, *folder);
    }
    gh_status status =
        gh_first_failure(write_file(job->scratch, "unit.cu", &unit), write_file(job->scratch, "preprocessor", &flags));
    gh_text_free(&unit);
    gh_text_free(&flags);
    return status;
}

// NVIDIA's wheels keep their libraries where nvcc does not look, and have no libcudart.so for the linker.
static void link_wheel_libraries(const recipe *job) {
    static const char *const names[][2] = {{"libcudart.so.1[2-9]", "libcudart.so"},
                                           {"libcublas.so.1[2-9]", "libcublas.so"},
                                           {"libcublasLt.so.1[2-9]", "libcublasLt.so"},
                                           {"libcudadevrt.a", "libcudadevrt.a"}};
    char *bin = gh_folder_of(job->toolkit.nvcc);
    for (size_t i = 0; i < GH_COUNT(names); i++) {
        char *pattern = gh_format("%s/../lib/%s", bin, names[i][0]),
             *link = gh_format("%s/%s", job->scratch, names[i][1]);
        glob_t found;
        // If this fails, the linker says what it lacks.
        if (glob(pattern, 0, NULL, &found) == 0 && symlink(found.gl_pathv[0], link) != 0) unlink(link);
        globfree(&found);
        free(pattern);
        free(link);
    }
    free(bin);
}

// A device may be newer than the compiler.
static gh_status choose_target(const recipe *job, gh_arch_flag *out) {
    gh_words command = {(char *[]){job->toolkit.nvcc, "--list-gpu-code"}, 2, 2};
    gh_text list = {0};
    bool succeeded = false;
    GH_RETURN_IF_FAILED(gh_process_run(&command, job->scratch, &list, &succeeded));
    int known[MAX_ARCHITECTURES];
    size_t count = 0;
    for (char *at = list.data; count < GH_COUNT(known) && (at = strstr(at, "sm_"));) {
        known[count++] = (int)strtol(at + strlen("sm_"), &at, 10);
    }
    gh_status status =
        succeeded ? gh_choose_arch_flag(&job->settings, "nvcc", known, count, out) : gh_diagnose(list.data);
    gh_text_free(&list);
    return status;
}

static gh_status command_for(const recipe *job, gh_words *out) {
    static const char *const fixed[] = {"--debug", "--generate-line-info", "--disable-warnings", "--no-compress",
                                        "--linker-options=--trace"};
    const gh_settings *settings = &job->settings;
    gh_arch_flag target;
    GH_RETURN_IF_FAILED(choose_target(job, &target));
    gh_words_add(out, job->toolkit.nvcc);
    gh_words_add(out, target.flag);
    for (size_t i = 0; i < GH_COUNT(fixed); i++) gh_words_add(out, fixed[i]);
    gh_words_take(out, gh_format("--compiler-options=@%s/preprocessor", job->scratch));
    gh_words_take(out, gh_format("--library-path=%s", job->scratch));
    gh_words_take(out, gh_format("%s/unit.cu", job->scratch));
    gh_words_add_all(out, &settings->common_flags);
    gh_words_add_all(out, &settings->nvcc_flags);
    gh_words_add(out, "--cudart=shared");
    gh_words_take(out, gh_format("--output-file=%s/program", job->scratch));
    return NULL;
}

static void add_input(const recipe *job, const char *name, double started, gh_inputs *inputs) {
    char *path = gh_absolute_path(name);
    if (!gh_starts_with(name, job->scratch) && !gh_lies_below(&job->toolkit.nvcc_headers, path)) {
        gh_inputs_add_read_since(inputs, path, started);
        // A new header could shadow this one, by any suffix of its path.
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
            GH_EACH (folder, &job->settings.folders) gh_inputs_add_absent(inputs, *folder, slash + 1);
        }
    }
    free(path);
}

// The lines of the log that name a file are the inputs of the preprocessor and the linker. The rest is returned.
static char *sort_log(const recipe *job, const char *log, double started, gh_inputs *inputs) {
    gh_text rest = {0};
    for (const char *at = log; *at; at += *at == '\n') {
        char *line = gh_copy_bytes(at, strcspn(at, "\n"));
        at += strlen(line);
        size_t depth = strspn(line, ".");
        const char *name = depth && line[depth] == ' ' ? line + depth + 1 : line;
        if (gh_file_stamp(name)) {
            add_input(job, name, started, inputs);
        } else if (!gh_starts_with(name, job->scratch) || strstr(line, ": ")) {
            if (!gh_starts_with(line, "Multiple include guards")) gh_text_printf(&rest, "%s\n", line);
        }
        free(line);
    }
    GH_EACH (word, &job->settings.nvcc_flags) {
        if (gh_file_stamp(*word)) add_input(job, *word, started, inputs); // a further source
    }
    GH_EACH (file, &job->settings.option_files) add_input(job, *file, started, inputs);
    // Without the source in the list, the host's compiler has not listed the headers either.
    inputs->incomplete |= !gh_map_get(&inputs->listed, job->source, strlen(job->source));
    return gh_text_take(&rest);
}

static gh_status explain(const recipe *job, const char *log) {
    if (strstr(log, "undefined reference to `cublas")) {
        return gh_report_append(gh_diagnose(log), "\nLink cuBLAS: set NVCC_APPEND_FLAGS=\"-lcublas -lcublasLt\", or "
                                                  "give gpu.run those `options`");
    }
    if (!strstr(log, "undefined reference to `main'")) return gh_diagnose(log);
    return gh_fail(GH_COMPILE_ERROR, "%s has no `main`; a scenario loads a file of kernels with dev:load",
                   gh_path_for_display(job->source));
}

static gh_status run_nvcc(const recipe *job, gh_build *out) {
    double started = gh_real_time();
    GH_RETURN_IF_FAILED(write_inputs(job));
    link_wheel_libraries(job);
    gh_words command = {0};
    gh_text log = {0};
    bool succeeded = false;
    gh_status status = command_for(job, &command);
    if (!status) status = gh_process_run(&command, job->scratch, &log, &succeeded);
    if (!status) {
        char *messages = sort_log(job, log.data, started, &out->inputs), *path = gh_format("%s/program", job->scratch);
        status = succeeded ? gh_file_read(path, SIZE_MAX, &out->binary) : explain(job, messages);
        free(path);
        free(messages);
    }
    gh_text_free(&log);
    gh_words_free(&command);
    return status;
}

static gh_status compile_once(recipe *job, gh_cache_entry *entry, gh_build *out) {
    gh_cache_lock(entry);
    if (gh_cache_load(entry, out)) return NULL;
    GH_RETURN_IF_FAILED(gh_scratch_create(&job->scratch));
    gh_status status = run_nvcc(job, out);
    gh_scratch_remove(job->scratch);
    if (!status && !out->inputs.incomplete) gh_cache_store(entry, out);
    return status;
}

static gh_status obtain(recipe *job, gh_compile_hook hook, gh_build *out) {
    gh_text key = {0};
    gh_record_add_string(&key, "executable 1");
    gh_record_add_string(&key, job->source);
    gh_settings_save(&job->settings, &key);
    gh_toolkit_save(&job->toolkit, &key);
    gh_cache_entry entry = gh_cache_entry_at(&key);
    gh_text_free(&key);
    gh_status status = NULL;
    if (!gh_cache_load(&entry, out)) {
        if (hook.compiling) hook.compiling(hook.context, true);
        status = compile_once(job, &entry, out);
        if (hook.compiling) hook.compiling(hook.context, false);
    }
    gh_cache_close(&entry);
    return status;
}

// The program gets the name of its source.
static gh_status place(const recipe *job, const gh_text *binary, const char *folder, char **out_path) {
    const char *name = strrchr(job->source, '/') + 1;
    size_t length = strlen(name) - strlen(".cu");
    char *stem = strspn(name, ".") < length ? gh_copy_bytes(name, length) : gh_copy_string("program");
    *out_path = gh_format("%s/%s", folder, stem);
    gh_status status = write_file(folder, stem, binary);
    free(stem);
    if (status || (chmod(*out_path, S_IRWXU) == 0 && access(*out_path, X_OK) == 0)) return status;
    return gh_fail(GH_UNSUPPORTED, "cannot run a program in %s: %s; set TMPDIR to a folder that allows it", folder,
                   strerror(errno));
}

gh_status gh_executable_build(const char *source, const gh_compile_options *options, const char *folder,
                              char **out_path) {
    recipe job = {.source = gh_absolute_path(source)};
    gh_build build = {0};
    gh_status status = gh_settings_parse(options, &job.settings);
    if (!status) status = gh_toolkit_find(&job.toolkit);
    if (!status && !job.toolkit.nvcc) {
        status = gh_fail(GH_UNSUPPORTED,
                         "building %s needs nvcc, and none was found. Install the CUDA Toolkit, or:\n"
                         "  pip install nvidia-cuda-nvcc nvidia-cuda-runtime nvidia-cuda-cccl",
                         source);
    }
    if (!status) status = obtain(&job, options->hook, &build);
    if (!status) status = place(&job, &build.binary, folder, out_path);
    gh_build_free(&build);
    gh_toolkit_free(&job.toolkit);
    gh_settings_free(&job.settings);
    free(job.scratch);
    free(job.source);
    return status;
}
