// Rewritten code on disk. The driver keeps its own cache of what it makes of that text.
#include "runtime/compile/cache.h"
#include "runtime/rewrite/rewrite.h"

extern const char gh_rewrite_sources[];

static gh_cache_entry entry_for(const gh_rewrite_request *request) {
    const ptx_module *module = request->module;
    gh_digest digest = gh_digest_of(module->text, module->text_size);
    gh_text key = {0};
    gh_record_add_string(&key, "rewritten");
    gh_record_add_string(&key, gh_rewrite_sources);
    gh_record_add(&key, &digest, sizeof digest);
    gh_record_add_number(&key, request->checks_bounds + 2U * request->adds_jitter + 4U * request->uses_standard_calls);
    for (size_t i = 0; request->max_registers && i < module->function_count; i++)
        gh_record_add_number(&key, request->max_registers[i]);
    gh_cache_entry entry = gh_cache_entry_at(&key);
    gh_text_free(&key);
    return entry;
}

#define PUT_ALL(record, vec) \
    gh_record_add(record, (vec)->count ? (const void *)(vec)->items : "", (vec)->count * sizeof *(vec)->items)

#define GET_ALL(reader, vec) \
    do { \
        gh_bytes bytes_ = gh_record_read(reader); \
        (vec)->items = gh_copy_bytes(bytes_.data, bytes_.size); \
        (vec)->count = (vec)->capacity = bytes_.size / sizeof *(vec)->items; \
    } while (0)

static bool load(const gh_cache_entry *entry, gh_rewritten *out) {
    gh_text file = {0};
    gh_record_reader reader;
    bool is_whole = gh_cache_read(entry, &file, &reader);
    *out = (gh_rewritten){0};
    if (is_whole) {
        gh_bytes text = gh_record_read(&reader);
        gh_text_add_bytes(&out->text, text.data, text.size);
        GET_ALL(&reader, &out->kernels);
        GET_ALL(&reader, &out->ties);
        GET_ALL(&reader, &out->roots);
        GET_ALL(&reader, &out->sites);
        is_whole = !reader.failed;
    }
    if (!is_whole) gh_rewritten_free(out);
    gh_text_free(&file);
    return is_whole;
}

static void store(const gh_cache_entry *entry, const gh_rewritten *rewritten) {
    gh_text record = {0};
    gh_record_add(&record, rewritten->text.data, rewritten->text.length);
    PUT_ALL(&record, &rewritten->kernels);
    PUT_ALL(&record, &rewritten->ties);
    PUT_ALL(&record, &rewritten->roots);
    PUT_ALL(&record, &rewritten->sites);
    gh_cache_write(entry, &record);
    gh_text_free(&record);
}

gh_status gh_rewrite_cached(const gh_rewrite_request *request, gh_rewritten *out) {
    gh_cache_entry entry = entry_for(request);
    bool is_cached = load(&entry, out);
    gh_status status = is_cached ? NULL : gh_rewrite(request, out);
    if (!is_cached && !status) store(&entry, out);
    gh_cache_close(&entry);
    return status;
}
