#include "runtime/emu/origins.h"

void emu_origins_init(emu_origins *origins) {
    *origins = (emu_origins){0};
    pthread_mutex_init(&origins->mutex, NULL);
}

void emu_origins_free(emu_origins *origins) {
    GH_EACH (cause, &origins->causes) gh_identity_release(cause->identity);
    GH_VEC_FREE(&origins->causes);
    gh_map_clear(&origins->marks, free);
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

static emu_mark add_cause(emu_origins *origins, emu_cause cause, const gh_text *key) {
    if (origins->causes.count + EMU_FIRST_TRACED > UINT16_MAX) return EMU_UNTRACED;
    const gh_identity *memory = cause.identity;
    if (memory) cause.identity = gh_identity_create(memory->name, memory->type, memory->bytes, memory->allocated_at);
    cause.text = gh_intern(cause.text);
    emu_mark mark = (emu_mark)(EMU_FIRST_TRACED + origins->causes.count);
    GH_PUSH(&origins->causes, cause);
    gh_map_set(&origins->marks, key->data, key->length, gh_copy_bytes(&mark, sizeof mark));
    return mark;
}

emu_mark emu_mark_for(emu_origins *origins, const emu_cause *cause) {
    gh_text key = {0};
    emu_cause_describe(cause, &key);
    gh_text_add_bytes(&key, &cause->file, sizeof cause->file);
    gh_text_add_bytes(&key, &cause->line, sizeof cause->line);

    pthread_mutex_lock(&origins->mutex);
    const emu_mark *known = gh_map_get(&origins->marks, key.data, key.length);
    emu_mark mark = known ? *known : add_cause(origins, *cause, &key);
    pthread_mutex_unlock(&origins->mutex);
    gh_text_free(&key);
    return mark;
}

emu_cause emu_cause_of(emu_origins *origins, emu_mark mark) {
    if (mark < EMU_FIRST_TRACED) return (emu_cause){.text = "memory that nothing had written"};
    pthread_mutex_lock(&origins->mutex);
    emu_cause cause = origins->causes.items[mark - EMU_FIRST_TRACED];
    pthread_mutex_unlock(&origins->mutex);
    return cause;
}
