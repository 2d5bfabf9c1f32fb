#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/checks/exemptions.h"

GH_PRINTF(3, 0) static void refuse_as(gh_kind kind, emu_decoder *decoder, const char *format, va_list arguments) {
    if (emu_refused(decoder)) return;
    const emu_program *program = decoder->builder->program;
    const ptx_module *module = program->image->module;
    gh_text text = {0};
    gh_text_printf(&text,
                   "%s %s (line %u of the PTX): ", kind == GH_UNSUPPORTED ? "the emulator cannot run" : "invalid",
                   decoder->text ? decoder->text->spelling->text : decoder->function->name,
                   decoder->text ? decoder->text->line : decoder->function->line);
    gh_text_vprintf(&text, format, arguments);

    gh_report *refusal = decoder->routine->refusal = gh_fail(kind, "%s", text.data);
    const ptx_site *site = &program->sites.items[decoder->site];
    refusal->file = gh_copy_string(site->file);
    refusal->line = site->line;
    gh_text_free(&text);
    if (!site->is_ptx) return;
    ptx_quote_line(module, (uint32_t)site->line, &text);
    refusal->quote = gh_text_take(&text);
}

void emu_refuse(emu_decoder *decoder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    refuse_as(GH_UNSUPPORTED, decoder, format, arguments);
    va_end(arguments);
}

void emu_reject(emu_decoder *decoder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    refuse_as(GH_COMPILE_ERROR, decoder, format, arguments);
    va_end(arguments);
}

void emu_withdraw_rejection(emu_decoder *decoder) {
    if (!emu_refused(decoder) || decoder->routine->refusal->kind != GH_COMPILE_ERROR) return;
    gh_report_free(decoder->routine->refusal);
    decoder->routine->refusal = NULL;
}

const ptx_instruction *emu_instruction_text(const emu_decoder *decoder) { return decoder->text; }

gh_vector_level emu_level(const emu_decoder *decoder) { return decoder->builder->program->image->level; }

// NULL if it has been taken.
static const char *modifier_left(const emu_decoder *decoder, uint32_t index) {
    return decoder->taken_modifiers >> index & 1 ? NULL : decoder->text->spelling->modifiers[index];
}

static unsigned place_among(const char *word, const char *choices) {
    size_t length = strlen(word);
    for (unsigned place = 1; *choices; place++) {
        size_t choice_length = strcspn(choices, " ");
        if (choice_length == length && !memcmp(word, choices, length)) return place;
        choices += choice_length + (choices[choice_length] == ' ');
    }
    return 0;
}

// Takes the first modifier left to which `classify` gives a number other than 0, and returns that number.
static unsigned take_first(emu_decoder *decoder, unsigned classify(const char *word, const char *choices),
                           const char *choices) {
    for (uint32_t i = 0; i < decoder->text->spelling->modifier_count; i++) {
        const char *word = modifier_left(decoder, i);
        unsigned number = word ? classify(word, choices) : 0;
        if (!number) continue;
        decoder->taken_modifiers |= UINT32_C(1) << i;
        return number;
    }
    return 0;
}

unsigned emu_take_choice(emu_decoder *decoder, const char *choices) {
    return take_first(decoder, place_among, choices);
}

bool emu_take(emu_decoder *decoder, const char *modifier) { return emu_take_choice(decoder, modifier); }

static unsigned as_type(const char *word, GH_UNUSED const char *choices) { return ptx_type_named(word); }

ptx_type emu_take_type(emu_decoder *decoder, emu_types allowed) {
    ptx_type type = take_first(decoder, as_type, NULL);
    if (type != PTX_NO_TYPE && allowed & EMU_TYPE(type)) return type;
    if (type != PTX_NO_TYPE) emu_withdraw_rejection(decoder);
    if (type == PTX_NO_TYPE) emu_refuse(decoder, "it lacks a type that is supported");
    if (type != PTX_NO_TYPE) emu_refuse(decoder, "the type .%s is not supported here", ptx_type_name(type));
    return (ptx_type)__builtin_ctzll(allowed & ~EMU_TYPE(PTX_NO_TYPE));
}

static unsigned as_space(const char *word, GH_UNUSED const char *choices) { return ptx_space_named(word); }

// A generic address may be used for anything, so making one counts too.
static bool reaches_peer_data(const ptx_spelling *spelling) {
    return ptx_has_modifier(spelling, "shared::cluster") && !ptx_has_modifier(spelling, "async") &&
           place_among(spelling->opcode, "ld st atom red cvta");
}

ptx_space emu_take_space(emu_decoder *decoder) {
    ptx_space space = take_first(decoder, as_space, NULL);
    if (space == PTX_SHARED && reaches_peer_data(decoder->text->spelling))
        decoder->builder->program->traits |= EMU_HAS_PEER_DATA;
    if (space != PTX_REG && space != PTX_TEX) return space;
    emu_refuse(decoder, "the space .%s is not supported here", ptx_space_name(space));
    return PTX_GENERIC;
}

unsigned emu_take_vector(emu_decoder *decoder) { return 1U << emu_take_choice(decoder, "v2 v4 v8"); }

static unsigned as_cache_hint(const char *word, const char *choices) {
    return !strncmp(word, "L1::", 4) || !strncmp(word, "L2::", 4) || place_among(word, choices);
}

bool emu_take_cache_hints(emu_decoder *decoder) {
    bool has_policy = emu_take(decoder, "L2::cache_hint");
    while (take_first(decoder, as_cache_hint, "ca cg cs lu cv wb wt nc")) continue;
    return has_policy;
}
