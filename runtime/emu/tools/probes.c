#include "runtime/emu/tools/probes.h"

#include "runtime/emu/translate/build.h"
#include "runtime/emu/translate/graph.h"

static _Thread_local const emu_probed *being_built;

void emu_build_probed(emu_probed *probed, gh_image *image, const ptx_function *kernel) {
    being_built = probed;
    probed->program = emu_program_build_for(image, kernel, &probed->tool);
    being_built = NULL;
}

const emu_probed *emu_being_built(void) { return being_built; }

static void add_probe(emu_code *code, emu_instruction probe, const emu_instruction *probed) {
    if (!probe.act) return;
    probe.kind = EMU_ACT;
    probe.effect = EMU_PROBE;
    probe.text = probed->text;
    probe.site = probed->site;
    probe.operands = probed->operands;
    probe.first_operand = probed->first_operand;
    GH_PUSH(code, probe);
}

void emu_insert_probes(emu_routine *routine, emu_probe_pair *pairs) {
    const emu_code *old = &routine->code;
    int32_t *starts = gh_alloc(old->count, sizeof *starts);
    emu_code code = {0};
    GH_ASSERT(!pairs[0].ahead.act);
    for (size_t i = 0; i < old->count; i++) {
        GH_ASSERT(!pairs[i].behind.act || !emu_ends_block(&old->items[i]));
        starts[i] = (int32_t)code.count;
        add_probe(&code, pairs[i].ahead, &old->items[i]);
        GH_PUSH(&code, old->items[i]);
        add_probe(&code, pairs[i].behind, &old->items[i]);
    }
    for (int64_t i = 0; i < (int64_t)old->count; i++) {
        int32_t at = starts[i] + (pairs[i].ahead.act != NULL);
        emu_instruction *branch = &code.items[at];
        if (branch->kind != EMU_BRANCH) continue;
        branch->taken = starts[i + branch->taken] - at;
        branch->next = starts[i + branch->next] - at;
    }
    GH_VEC_FREE(&routine->code);
    routine->code = code;
    free(starts);
    free(pairs);
}
