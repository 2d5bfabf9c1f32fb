#include "runtime/base/assert.h"
#include "runtime/base/paths.h"
#include "runtime/compile/internal.h"

gh_program *gh_program_retain(gh_program *program) {
    program->references++;
    return program;
}

void gh_program_release(gh_program *program) {
    GH_ASSERT(!program || program->references > 0);
    if (!program || --program->references) return;
    gh_program_forget_answers(program);
    GH_EACH (image, &program->images) gh_image_free(*image);
    GH_VEC_FREE(&program->images);
    gh_units_free(program);
    gh_map_clear(&program->sources, free);
    gh_map_clear(&program->bare_sources, free);
    gh_words_free(&program->templates);
    gh_inputs_free(&program->inputs);
    gh_toolkit_free(&program->toolkit);
    gh_settings_free(&program->settings);
    pthread_mutex_destroy(&program->lock);
    free(program->text);
    free(program->path);
    free(program->name);
    free(program);
}

static gh_program *create(const char *name, bool has_file) {
    gh_program *program = GH_NEW(gh_program);
    program->references = 1;
    pthread_mutex_init(&program->lock, NULL);
    program->path = gh_absolute_path(name);
    program->name = gh_copy_string(has_file ? gh_path_for_display(program->path) : name);
    program->has_file = has_file;
    return program;
}

// A file's content is among the program's inputs instead.
static gh_digest key_of(const gh_program *program, const gh_text *content, const gh_compile_options *options) {
    gh_text key = {0};
    gh_digest digest = gh_digest_of(content->data, content->length);
    gh_record_add(&key, &digest, sizeof digest);
    gh_record_add_number(&key, program->has_file);
    gh_record_add_string(&key, program->path);
    gh_record_add_string(&key, program->name);
    gh_settings_save(&program->settings, &key);
    gh_record_add_number(&key, options->wants_ptx);
    digest = gh_digest_of(options->cubin.data, options->cubin.size);
    gh_record_add(&key, &digest, sizeof digest);
    for (size_t i = 0; i < options->kernels.count; i++) gh_record_add_string(&key, options->kernels.items[i]);
    digest = gh_digest_of(key.data, key.length);
    gh_text_free(&key);
    return digest;
}

static gh_status add_ptx(gh_program *program, const char *text, const gh_compile_options *options) {
    gh_text cubin = {0};
    gh_status status = NULL;
    if (options->wants_binary && options->cubin.size) {
        gh_text_add_bytes(&cubin, options->cubin.data, options->cubin.size);
        char *name = gh_format("the machine code of %s", program->name);
        status = gh_check_cubin(name, &cubin);
        free(name);
    }
    if (!status) status = gh_program_add_image(program, text, strlen(text), &cubin);
    gh_text_free(&cubin);
    return status;
}

static gh_status prepare(gh_program *program, const char *name, gh_text *content, const gh_compile_options *options) {
    if (program->has_file) GH_RETURN_IF_FAILED(gh_inputs_read(&program->inputs, name, content));
    GH_RETURN_IF_FAILED(gh_code_kind_of(program->name, content, options->wants_binary, &program->kind));
    if (program->kind == GH_CODE_BUILD) return gh_units_list(program, (gh_bytes){content->data, content->length});
    if (options->wants_ptx && gh_starts_as_fatbin((gh_bytes){content->data, content->length}))
        return gh_program_add_registered(program, &(gh_registered_code){.fatbin = gh_fatbin_at(content->data)});
    if (program->kind == GH_CODE_BINARY) return gh_program_add_image(program, NULL, 0, content);
    const char *text = content->data;
    if (program->kind == GH_CODE_PTX) return add_ptx(program, text, options);
    program->text = gh_copy_string(text);
    program->weight += content->length;
    gh_program_list_templates(program);
    GH_RETURN_IF_FAILED(gh_report_prefix(gh_toolkit_find(&program->toolkit), "cannot compile %s: ", program->name));
    return gh_program_compile(program, options->kernels, options->hook);
}

static gh_status find_or_prepare(gh_program *blank, const char *name, gh_text *content,
                                 const gh_compile_options *options, gh_program **out) {
    GH_RETURN_IF_FAILED(gh_settings_parse(options, &blank->settings));
    gh_digest key = key_of(blank, content, options);
    *out = gh_recent_find(key);
    if (*out) return NULL;
    GH_RETURN_IF_FAILED(prepare(blank, name, content, options));
    gh_recent_add(key, blank);
    *out = gh_program_retain(blank);
    return NULL;
}

// Frees `content`.
static gh_status open_program(const char *name, bool has_file, gh_text content, const gh_compile_options *options,
                              gh_program **out) {
    gh_program *blank = create(name, has_file);
    gh_status status = find_or_prepare(blank, name, &content, options, out);
    gh_program_release(blank);
    gh_text_free(&content);
    return status;
}

gh_status gh_program_open(const char *path, const gh_compile_options *options, gh_program **out) {
    return open_program(path, true, (gh_text){0}, options, out);
}

gh_status gh_program_from_text(const char *name, const void *text, size_t size, const gh_compile_options *options,
                               gh_program **out) {
    return open_program(name, false, (gh_text){gh_copy_bytes(text, size), size, size + 1}, options, out);
}

gh_status gh_program_from_registered(const gh_registered_code *code, const gh_compile_options *options,
                                     gh_program **out) {
    gh_program *program = create(code->name, false);
    program->is_registered = true;
    program->settings = (gh_settings){.device_arch = options->arch, .wants_binary = options->wants_binary};
    gh_status status = gh_program_add_registered(program, code);
    if (status) gh_program_release(program);
    *out = status ? NULL : program;
    return status;
}

static const gh_program_image *image_at(gh_program *program, size_t index) {
    pthread_mutex_lock(&program->lock);
    const gh_program_image *image = program->images.items[index];
    pthread_mutex_unlock(&program->lock);
    return image;
}

const gh_code *gh_program_code(gh_program *program, size_t image) { return &image_at(program, image)->code; }

const gh_program_kernel *gh_program_kernel_at(gh_program *program, size_t index) {
    return gh_program_kernel_in(program, 0, index);
}

const gh_program_kernel *gh_program_kernel_in(gh_program *program, size_t image_index, size_t index) {
    const gh_program_image *image = image_at(program, image_index);
    return index < image->kernels.count ? &image->kernels.items[index] : NULL;
}

const char *gh_program_template_at(const gh_program *program, size_t index) {
    return index < program->templates.count ? program->templates.items[index] : NULL;
}

const gh_program_variable *gh_program_variable_at(gh_program *program, size_t image_index, size_t index) {
    const gh_program_image *image = image_at(program, image_index);
    return index < image->variables.count ? &image->variables.items[index] : NULL;
}

void gh_program_supply_symbols(gh_program *program, gh_strings symbols) {
    pthread_mutex_lock(&program->lock);
    for (size_t i = 0; program->kind == GH_CODE_BINARY && !program->has_symbols && i < symbols.count; i++) {
        gh_image_add_kernel(program, program->images.items[0], symbols.items[i], NULL);
    }
    program->has_symbols = true;
    pthread_mutex_unlock(&program->lock);
}
