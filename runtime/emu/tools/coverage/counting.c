// Each host thread of a launch counts in a sheet of its own, so that they do not contend.
#include "runtime/emu/tools/coverage/counting.h"

enum { CACHE_LINE_COUNTERS = 8, SELECTING_OPERAND = 3 };

// By routine.
typedef uint64_t **sheet;

struct emu_counting {
    const emu_module_counts *module;
    GH_VEC(uint32_t) sizes; // by routine: how many counters it has
    pthread_mutex_t lock;
    GH_VEC(sheet) sheets;
    size_t sheets_in_use;
};

typedef struct counter {
    uint32_t first;
} counter;

static sheet create_sheet(const emu_counting *counting) {
    size_t routines = counting->sizes.count, total = CACHE_LINE_COUNTERS;
    for (size_t i = 0; i < routines; i++) total += counting->sizes.items[i];
    sheet added = gh_alloc(routines, sizeof *added);
    added[0] = emu_alloc_lanes(total * sizeof **added);
    for (size_t i = 1; i < routines; i++) added[i] = added[i - 1] + counting->sizes.items[i - 1];
    return added;
}

__attribute__((noinline)) static void take_sheet(emu_warp *warp) {
    emu_counting *counting = emu_probed_of(warp)->counting;
    pthread_mutex_lock(&counting->lock);
    if (counting->sheets_in_use == counting->sheets.count) {
        sheet added = create_sheet(counting);
        GH_PUSH(&counting->sheets, added);
    }
    warp->worker->counts = counting->sheets.items[counting->sheets_in_use++];
    pthread_mutex_unlock(&counting->lock);
}

static inline uint64_t *counts_of(emu_warp *warp, const emu_instruction *probe) {
    if (!warp->worker->counts) take_sheet(warp);
    return warp->worker->counts[warp->frame->routine->index] + EMU_OWN_MODIFIERS(const counter, probe)->first;
}

// The baseline processor has no instruction for this.
static inline unsigned count_of(emu_lanes lanes) {
    return lanes == EMU_ALL_LANES ? EMU_LANES : lanes ? (unsigned)__builtin_popcount(lanes) : 0;
}

static bool count_lanes(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    *counts_of(warp, probe) += count_of(lanes);
    return true;
}

static inline bool count_split(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes, emu_lanes taken) {
    uint64_t *counts = counts_of(warp, probe);
    counts[0] += count_of(lanes & ~taken);
    counts[1] += count_of(lanes & taken);
    return true;
}

// These two read the instruction that follows them.
static bool count_choice(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    emu_lanes taken = emu_true_lanes(emu_lanes_of(warp->frame, probe[1].guard));
    return count_split(warp, probe, lanes, probe[1].guard_negated ? ~taken : taken);
}

static bool count_selection(emu_warp *warp, const emu_instruction *probe, emu_lanes lanes) {
    emu_operand predicate = probe[1].operands[SELECTING_OPERAND];
    return count_split(warp, probe, lanes, emu_true_lanes(emu_lanes_of(warp->frame, predicate)));
}

static emu_instruction probe_for(emu_action *act, counter what) {
    emu_instruction probe = {.act = act};
    *EMU_OWN_MODIFIERS(counter, &probe) = what;
    return probe;
}

static bool is_last_part(const emu_instruction *instruction) {
    const emu_instruction *next = instruction + 1;
    while (next->effect == EMU_PROBE) next++;
    return next->text != instruction->text;
}

// `choices` counts the branches so far that the same PTX instruction became.
static emu_probe_pair probes_for(const emu_instruction *instruction, emu_counter_place place, uint32_t *choices) {
    bool is_branch = instruction->kind == EMU_BRANCH;
    emu_probe_pair pair = {0};
    if (place.kind == EMU_COUNTS_TABLE && is_branch) {
        pair.ahead = probe_for(count_choice, (counter){place.first + 2 * (*choices)++});
    } else if (place.kind == EMU_COUNTS_CHOICE && (is_branch || instruction->is_final)) {
        pair.ahead = probe_for(instruction->guarded ? count_choice : count_lanes,
                               (counter){place.first + !instruction->guarded});
    } else if (place.kind == EMU_COUNTS_SELECTION && instruction->compute &&
               instruction->operand_count > SELECTING_OPERAND && instruction->operands[SELECTING_OPERAND].bits == 1) {
        pair.ahead = probe_for(count_selection, (counter){place.first});
    } else if (place.kind == EMU_COUNTS_RETURNS && is_last_part(instruction)) {
        pair.behind = probe_for(count_lanes, (counter){place.first});
    }
    return pair;
}

void emu_add_counters(emu_routine *routine) {
    const emu_probed *probed = emu_being_built();
    emu_counters counters = emu_find_counters(ptx_map_function(probed->source, routine->function));
    emu_probe_pair *pairs = gh_alloc(routine->code.count, sizeof *pairs);
    const ptx_instruction *table = NULL;
    uint32_t choices = 0;
    pairs[0].behind = probe_for(count_lanes, (counter){EMU_ENTRY_COUNTER});
    for (size_t i = 1; i < routine->code.count; i++) {
        const emu_instruction *instruction = &routine->code.items[i];
        if (!instruction->text || instruction->effect == EMU_PROBE) continue;
        emu_counter_place place = counters.places[emu_position_of(routine, instruction)];
        if (place.kind == EMU_COUNTS_TABLE && table != instruction->text) {
            table = instruction->text;
            choices = 0;
        }
        pairs[i] = probes_for(instruction, place, &choices);
    }
    emu_insert_probes(routine, pairs);
    emu_counting *counting = probed->counting;
    while (counting->sizes.count <= routine->index) GH_PUSH(&counting->sizes, 0);
    counting->sizes.items[routine->index] = counters.count;
    free(counters.places);
}

emu_counting *emu_counting_create(const emu_module_counts *module) {
    emu_counting *counting = GH_NEW(emu_counting);
    counting->module = module;
    pthread_mutex_init(&counting->lock, NULL);
    return counting;
}

void emu_counting_flush(emu_counting *counting, const emu_program *program) {
    for (; counting->sheets_in_use; counting->sheets_in_use--) {
        sheet used = counting->sheets.items[counting->sheets_in_use - 1];
        for (size_t routine = 0; routine < counting->sizes.count; routine++) {
            size_t first = program ? counting->module->firsts[program->routines.items[routine]->function->index] : 0;
            for (uint32_t i = 0; i < counting->sizes.items[routine]; i++) {
                if (program && used[routine][i]) counting->module->counts[first + i] += used[routine][i];
                used[routine][i] = 0;
            }
        }
    }
}

void emu_counting_free(emu_counting *counting) {
    if (!counting) return;
    GH_EACH (each, &counting->sheets) {
        free((*each)[0]);
        free(*each);
    }
    GH_VEC_FREE(&counting->sheets);
    GH_VEC_FREE(&counting->sizes);
    pthread_mutex_destroy(&counting->lock);
    free(counting);
}
