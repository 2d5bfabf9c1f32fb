#include "runtime/emu/memory/origins.h"

void emu_origins_init(emu_origins *origins) { pthread_mutex_init(&origins->mutex, NULL); }

void emu_origins_free(emu_origins *origins) {
    GH_EACH (cause, &origins->causes) gh_identity_release(cause->identity);
    GH_VEC_FREE(&origins->causes);
    gh_map_clear(&origins->marks, free);
    gh_map_clear(&origins->partial_marks, free);
    pthread_mutex_destroy(&origins->mutex);
}

void emu_cause_describe(const emu_cause *cause, gh_text *out) {
    if (cause->text) {
        gh_text_add(out, cause->text);
        return;
    }
    if (cause->space != PTX_GLOBAL) gh_text_printf(out, "%s ", ptx_space_name(cause->space));
    gh_identity_describe(cause->identity, out);
    gh_text_add(out, ", which nothing had written");
}

static bool is_full(const emu_origins *origins) { return origins->causes.count + EMU_FIRST_TRACED > UINT16_MAX; }

static emu_mark add_cause(emu_origins *origins, emu_cause cause, gh_map *map, const void *key, size_t key_size) {
    emu_mark mark = (emu_mark)(EMU_FIRST_TRACED + origins->causes.count);
    GH_PUSH(&origins->causes, cause);
    gh_map_set(map, key, key_size, gh_copy_bytes(&mark, sizeof mark));
    return mark;
}

static emu_mark add_new_cause(emu_origins *origins, emu_cause cause, const gh_text *key) {
    // Half of the marks are kept for partly defined bytes, which would otherwise cause false alarms.
    if (origins->causes.count > UINT16_MAX / 2) return EMU_UNTRACED;
    const gh_identity *memory = cause.identity;
    if (memory) cause.identity = gh_identity_create(memory->name, memory->type, memory->bytes, memory->allocated_at);
    if (memory) cause.identity->lead = memory->lead;
    cause.text = gh_intern(cause.text);
    return add_cause(origins, cause, &origins->marks, key->data, key->length);
}

static emu_cause cause_of(const emu_origins *origins, emu_mark mark) {
    if (mark < EMU_FIRST_TRACED) return (emu_cause){.text = "memory that nothing had written"};
    return origins->causes.items[mark - EMU_FIRST_TRACED];
}

emu_mark emu_partial_mark(emu_origins *origins, emu_mark whole, uint8_t undefined_bits) {
    uint32_t key = (uint32_t)whole << 8 | undefined_bits;
    pthread_mutex_lock(&origins->mutex);
    const emu_mark *known = gh_map_get(&origins->partial_marks, &key, sizeof key);
    emu_mark mark = known ? *known : whole;
    if (!known && !is_full(origins)) {
        emu_cause cause = cause_of(origins, whole);
        gh_identity_retain(cause.identity);
        mark = add_cause(origins, cause, &origins->partial_marks, &key, sizeof key);
        origins->defined_bits[mark] = (uint8_t)~undefined_bits;
        origins->whole_marks[mark] = whole;
    }
    pthread_mutex_unlock(&origins->mutex);
    return mark;
}

emu_mark emu_mark_for(emu_origins *origins, const emu_cause *cause) {
    gh_text key = {0};
    emu_cause_describe(cause, &key);
    gh_text_add_bytes(&key, &cause->file, sizeof cause->file);
    gh_text_add_bytes(&key, &cause->line, sizeof cause->line);
    if (cause->identity) gh_text_add_bytes(&key, &cause->identity->lead, sizeof cause->identity->lead);

    pthread_mutex_lock(&origins->mutex);
    const emu_mark *known = gh_map_get(&origins->marks, key.data, key.length);
    emu_mark mark = known ? *known : add_new_cause(origins, *cause, &key);
    pthread_mutex_unlock(&origins->mutex);
    gh_text_free(&key);
    return mark;
}

emu_cause emu_cause_of(emu_origins *origins, emu_mark mark) {
    pthread_mutex_lock(&origins->mutex);
    emu_cause cause = cause_of(origins, mark);
    pthread_mutex_unlock(&origins->mutex);
    return cause;
}
