// Each exemption can hide a defect, so each has a name and stands here alone. One that is only an idiom, and so a race
// by the PTX memory model, does not hold in strict mode, unless the code is not the user's to change.
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/duplicates.h"
#include "runtime/emu/checks/order.h"

enum { WORD_BYTES = 4 };

static bool is_strict(const emu_warp *warp) { return warp->worker->launch->request->is_strict; }

static bool is_same_block(const emu_conflict *c) { return c->clash->by.block == c->visit->warp->block->index; }

static bool is_same_warp(const emu_conflict *c) {
    return is_same_block(c) && c->clash->by.thread / EMU_LANES == c->visit->warp->index;
}

static bool either_is(const emu_conflict *c, unsigned kinds) {
    return emu_is_among(c->visit->kind, kinds) || emu_is_among(c->clash->kind, kinds);
}

// Exemptions that the memory model grants.

// In global memory a record does not tell a cluster's scope from a block's, so in a kernel that has both the wider one
// counts.
static bool is_within_narrow_scope(const emu_conflict *c) {
    const emu_warp *warp = c->visit->warp;
    return is_same_block(c) || (c->span->page && warp->worker->launch->program->traits & EMU_HAS_CLUSTER_SCOPE &&
                                emu_is_in_cluster(warp->block, c->clash->by.block));
}

// "Strong": both are atomic or volatile, and each one's scope covers the other's thread.
static bool are_morally_strong(const emu_conflict *c) {
    return !either_is(c, EMU_WEAK_KINDS) && (is_within_narrow_scope(c) || !either_is(c, EMU_BLOCK_KINDS));
}

// "Observed": a strong write is ordered before whatever follows a strong read that saw it.
static bool was_observed(const emu_conflict *c) {
    unsigned kinds = EMU_STRONG_WRITE_KINDS & ~(is_within_narrow_scope(c) ? 0 : EMU_BLOCK_KINDS);
    return emu_is_among(c->clash->kind, kinds) &&
           emu_shadow_follows(c->visit, EMU_SIGHTING, c->clash->at, c->clash->lane);
}

// Exemptions for code that is not the user's.

// "Reserved": cooperative groups order their use of this memory by means that only the hardware promises.
static bool is_reserved(const emu_conflict *c) {
    const emu_program *program = c->visit->warp->worker->launch->program;
    return program->reserved_shared && c->span->identity == program->shared.items[program->reserved_shared].identity;
}

static bool is_toolkit_code(const emu_instruction *instruction) {
    const ptx_location *location = instruction->text ? instruction->text->location : NULL;
    return location && location->line && ptx_user_location(location) != location;
}

// Triton gives a small tensor to several warps, which then all store it.
static bool is_triton_code(const emu_conflict *c) {
    const char *extension = strrchr(c->visit->warp->worker->launch->program->sites.items[c->visit->site].file, '.');
    return extension && !strcmp(extension, ".py");
}

// "Reduction": Triton has every thread store its copy of a partial sum. Fused multiply-adds round the copies
// differently. Kernels from Numba and its like have Python's lines too, but shared memory that the user declares.
static bool stores_partial_result(const emu_conflict *c) {
    return c->span->space == PTX_SHARED && c->visit->kind == EMU_WRITE && c->clash->kind == EMU_WRITE &&
           c->clash->by.site == c->visit->site && is_same_block(c) && is_triton_code(c) &&
           !strcmp(c->span->identity->name, "global_smem");
}

// "Spare threads" is mostly in translate/postponed.c, which takes a read away before the check sees it. This is the
// rest. The reader must be the writer's own duplicate, since the shadow may keep it in place of the thread that it
// duplicates.
//
// "Small reduction" is an idiom. A reduction over several warps has a barrier, which orders the loads before it. Over
// one it has only shuffles, so a kernel that is right at every larger size would race by the memory model.
static bool is_duplicate_read(const emu_conflict *c) {
    bool reads_now = c->visit->kind == EMU_READ;
    if (!c->span->page || !(reads_now || c->clash->kind == EMU_READ) || !is_same_block(c) || !is_triton_code(c))
        return false;
    emu_launch *launch = c->visit->warp->worker->launch;
    pthread_mutex_lock(&launch->mutex);
    if (!launch->spare_bits) launch->spare_bits = emu_find_spare_bits(launch->program);
    pthread_mutex_unlock(&launch->mutex);
    uint32_t spare = launch->spare_bits[reads_now ? c->visit->site : c->clash->by.site];
    uint32_t now = c->visit->warp->index * EMU_LANES + c->clash->lane, before = c->clash->by.thread;
    uint32_t reader = reads_now ? now : before, writer = reads_now ? before : now, original = reader & ~spare;
    if (original == writer) return true;
    bool may_read_first = !reads_now || original != reader; // a late duplicate does not tell; its original will
    return spare & EMU_MEETS_BEFORE_STORING && may_read_first && original / EMU_LANES == writer / EMU_LANES &&
           !is_strict(c->visit->warp);
}

// Idioms.

// "Same value": either order of the two stores leaves the same bytes.
static bool stores_same_value(const emu_conflict *c) {
    const emu_access *access = c->access;
    if (!emu_is_among(c->visit->kind, EMU_STORE_KINDS) || !emu_is_among(c->clash->kind, EMU_STORE_KINDS)) {
        return false;
    }
    bool is_one_line = c->clash->by.site == c->visit->site && is_same_block(c);
    bool is_unavoidable = is_one_line && (is_same_warp(c) || is_triton_code(c));
    if (is_strict(access->warp) && !is_unavoidable && !are_morally_strong(c)) return false;
    uint32_t start = c->clash->at - c->span->at % EMU_PAGE_BYTES;
    return !memcmp(c->span->bytes + start, access->stored->bytes + c->span->lane * access->size + start,
                   c->clash->length);
}

// "Ticket": NVIDIA's last-block example draws a number from a counter and reads on with no fence.
bool emu_ticket_acquires(const emu_warp *warp, const emu_instruction *instruction) {
    return instruction->idioms & EMU_DRAWS_TICKET && !is_strict(warp);
}

// "Guess": `old = *p` before a compare-and-swap loop only guesses what the swap then checks.
static bool is_guess(const emu_warp *warp, const emu_instruction *instruction) {
    return instruction->idioms & EMU_GUESSES && (!is_strict(warp) || is_toolkit_code(instruction));
}

// Volatile accesses are strong, so they do not race. But data that passes through them with no order is still read too
// early or too late, which is a doubt. These are the exemptions from that.

// "Look": a volatile load that only steers the thread, as in `if (v < *best) atomicMin(best, v)`, is an atomic load.
emu_access_kind emu_load_counts_as(const emu_warp *warp, const emu_instruction *instruction, emu_access_kind stated) {
    unsigned uses = stated == EMU_VOLATILE_READ ? emu_idioms_of(warp, instruction) : 0;
    if (uses & EMU_POLLS || (uses & (EMU_DECIDES | EMU_IS_STORED)) == EMU_DECIDES) return EMU_STRONG_READ;
    return is_guess(warp, instruction) ? EMU_STRONG_READ : stated;
}

// The launch's `flags` has a mask of words for each group of them.
enum { GROUP_WORDS = 64 };

static emu_flag_group group_of(const gh_identity *identity, uint64_t word) {
    return (emu_flag_group){identity, word / GROUP_WORDS};
}

void emu_note_flags(emu_worker *worker, const emu_span *span) {
    emu_launch *launch = worker->launch;
    for (int64_t word = span->offset / WORD_BYTES; word * WORD_BYTES < span->offset + span->length; word++) {
        emu_flag_group group = group_of(span->identity, (uint64_t)word);
        uintptr_t bit = (uintptr_t)1 << (uint64_t)word % GROUP_WORDS;
        if (worker->known_flags & bit && !memcmp(&group, &worker->flag_group, sizeof group)) continue;
        pthread_mutex_lock(&launch->mutex);
        worker->flag_group = group;
        worker->known_flags = (uintptr_t)gh_map_get(&launch->flags, &group, sizeof group) | bit;
        gh_map_set(&launch->flags, &group, sizeof group, (void *)worker->known_flags);
        pthread_mutex_unlock(&launch->mutex);
    }
}

// "Flag": a word that some thread polls, or only tests for 0, is meant to change under it.
bool emu_is_flag(emu_launch *launch, const gh_identity *identity, int64_t offset) {
    uint64_t word = (uint64_t)(offset / WORD_BYTES);
    emu_flag_group group = group_of(identity, word);
    pthread_mutex_lock(&launch->mutex);
    uintptr_t words = (uintptr_t)gh_map_get(&launch->flags, &group, sizeof group);
    pthread_mutex_unlock(&launch->mutex);
    return words >> word % GROUP_WORDS & 1;
}

// "Fenced": the earlier thread fenced and raised a flag, which this one saw. A volatile access bypasses the cache that
// a second fence would empty.
static bool was_fenced(const emu_conflict *c) {
    const emu_clash *clash = c->clash;
    return emu_order_has_seen(c->visit->warp, clash->lane, clash->by.block, clash->by.thread, clash->time);
}

// "Same warp": volatile accesses within a warp are the warp-synchronous code of older GPUs.
static bool is_doubtful(const emu_conflict *c) {
    int64_t offset = c->span->offset + c->clash->at - c->span->at % EMU_PAGE_BYTES;
    return either_is(c, EMU_VOLATILE_KINDS) && !is_same_warp(c) && !was_fenced(c) &&
           !emu_is_flag(c->visit->warp->worker->launch, c->span->identity, offset);
}

emu_ruling emu_rule_on(const emu_conflict *conflict) {
    bool are_strong = are_morally_strong(conflict);
    if (are_strong && !is_doubtful(conflict)) return EMU_EXEMPT;
    if (stores_same_value(conflict) || is_reserved(conflict) || was_observed(conflict)) return EMU_EXEMPT;
    if (stores_partial_result(conflict) || is_duplicate_read(conflict)) return EMU_EXEMPT;
    return are_strong ? EMU_DOUBTFUL : EMU_RACY;
}

bool emu_is_exempt_from_copy(const emu_conflict *conflict) { return stores_same_value(conflict); }

bool emu_is_exempt_from_free(const emu_conflict *conflict) { return was_observed(conflict); }

unsigned emu_idioms_of(const emu_warp *warp, const emu_instruction *instruction) {
    unsigned idioms = instruction->idioms;
    for (const emu_frame *frame = warp->frame; frame->call && instruction->idioms & EMU_IS_RETURNED;) {
        instruction = frame->call;
        idioms |= instruction->idioms & (EMU_POLLS | EMU_DECIDES | EMU_IS_STORED);
        frame = frame->caller;
    }
    return idioms;
}
