// STANDIN_PROFILE: what each launch costs, in the PTX instructions that its warps execute and the registers that ptxas
// gave it.
#include <inttypes.h>
#include <stdio.h>

#include "runtime/emu/memory/image.h"
#include "runtime/emu/tools/probes.h"
#include "runtime/emu/translate/build.h"
#include "spec/standin/cudart/internal.h"

static atomic_uint_fast64_t executed;

static bool count(GH_UNUSED emu_warp *warp, GH_UNUSED const emu_instruction *instruction, GH_UNUSED emu_lanes lanes) {
    executed++;
    return true;
}

// One instruction of PTX may be several of the emulator's.
static void add_probes(emu_routine *routine) {
    const emu_instruction *code = routine->code.items;
    emu_probe_pair *pairs = gh_alloc(routine->code.count, sizeof *pairs);
    for (size_t i = 1; i < routine->code.count; i++) {
        if (code[i].text && code[i].text != code[i - 1].text) pairs[i].ahead.act = count;
    }
    emu_insert_probes(routine, pairs);
}

gh_status launch_profiled(const struct kernel *self, int device, const gh_launch *launch) {
    static const emu_tool tool = {.instrument = add_probes, .keeps_registers = true};
    const char *path = getenv("STANDIN_PROFILE");
    if (!path) return launch_holding_output(device, launch);
    gh_launch counted = *launch;
    counted.function = emu_program_build_for(launch->function->image, self->source, &tool);
    executed = 0;
    gh_status status = launch_holding_output(device, &counted);
    emu_program_free(counted.function);
    FILE *file = fopen(path, "a");
    REQUIRE(file, "cannot write to %s", path);
    fprintf(file, "%s %" PRIuFAST64 " %d\n", self->source->name, executed, registers_of(self));
    fclose(file);
    return status;
}
