// Whatever its debugging information says, a kernel can be stepped through, asked about, changed and counted.
#include "runtime/base/rng.h"
#include "runtime/coverage.h"
#include "runtime/debugger.h"
#include "spec/fuzz/fuzz.h"
#include "spec/fuzz/kernels.h"

enum { MICROSECONDS_PER_INPUT = 100000, MOST_STOPS = 40, EXPRESSIONS = 4, MOST_SUFFIXES = 4 };

static gh_debug_plan plan;
static uint64_t rng;
static size_t stops;

#define PICK(list) (list)[gh_rng_next(&rng) % GH_COUNT(list)]

static gh_value ask(const gh_stop *stop, gh_query question) {
    memcpy(question.block, stop->block, sizeof question.block);
    memcpy(question.thread, stop->thread, sizeof question.thread);
    if (!question.text) question.text = "";
    gh_value answer = {0};
    gh_status status = stop->ask(stop, &question, &answer);
    if (status && status->kind != GH_NOT_FOUND && status->kind != GH_INVALID_ARGUMENT &&
        status->kind != GH_UNSUPPORTED && status->kind != GH_BAD_FORMAT)
        abort();
    gh_report_free(status);
    return answer;
}

static void ask_only(const gh_stop *stop, gh_query question) {
    gh_value answer = ask(stop, question);
    gh_value_free(&answer);
}

// The names are those of debug_seed.cu.
static char *make_expression(const gh_value *locals) {
    static const char *const prefixes[] = {"", "", "", "", "*", "&", "(", "*&"};
    static const char *const names[] = {"tile", "bias", "at", "%r1", "%rd1", "%p1", "%f1", ""};
    static const char *const suffixes[] = {".id", ".at", "->at", ".next", "->next", ".bits", "[0]",
                                           "[1]", "[n]", "[-1]", "[",     ")",      ".",     "[0x7fffffffffffffff]"};
    gh_text text = {0};
    size_t choice = gh_rng_next(&rng) % (locals->items.count + 1);
    gh_text_add(&text, PICK(prefixes));
    gh_text_add(&text, choice < locals->items.count ? locals->items.items[choice].name : PICK(names));
    for (uint64_t left = gh_rng_next(&rng) % MOST_SUFFIXES; left; left--) gh_text_add(&text, PICK(suffixes));
    return gh_text_take(&text);
}

static void examine_call(const gh_stop *stop, uint32_t level) {
    static const gh_type types[] = {GH_TYPE_COUNT, GH_TYPE_COUNT, GH_TYPE_COUNT, GH_U8, GH_F32, GH_F64};
    gh_value locals = ask(stop, (gh_query){GH_ASK_LOCALS, .level = level});
    for (int i = 0; i < EXPRESSIONS; i++) {
        char *text = make_expression(&locals);
        gh_query_kind kind = gh_rng_next(&rng) % 16 ? GH_ASK_VALUE : GH_ASK_ASSIGN;
        ask_only(stop, (gh_query){kind, .level = level, .text = text, .number = gh_integer(1), .type = PICK(types)});
        free(text);
    }
    gh_value_free(&locals);
}

static void watch_first_argument(const gh_stop *stop) {
    gh_value arguments = ask(stop, (gh_query){.kind = GH_ASK_ARGUMENTS});
    gh_number address = arguments.items.count ? arguments.items.items[0].number : gh_integer(0);
    ask_only(stop, (gh_query){GH_ASK_MEMORY, .number = address, .count = 2, .type = GH_F32});
    GH_PUSH(&plan.points, (gh_point){.number = 2, .address = (uint64_t)address.integer, .type = GH_F32});
    gh_value_free(&arguments);
}

static gh_status stopped(GH_UNUSED gh_debugger *debugger, gh_stop *stop) {
    static const gh_query_kind moves[] = {GH_ASK_STEP, GH_ASK_STEP, GH_ASK_STEP, GH_ASK_NEXT_LINE};
    if (stop->reason == GH_AT_EXIT) return NULL;
    if (++stops > MOST_STOPS) return gh_fail(GH_CALLBACK_FAILED, "enough");
    if (stops == 1) watch_first_argument(stop);
    gh_value calls = ask(stop, (gh_query){.kind = GH_ASK_BACKTRACE});
    for (uint32_t level = 0; level < calls.items.count; level++) examine_call(stop, level);
    if (stops == 1) ask_only(stop, (gh_query){.kind = GH_ASK_REGISTERS});
    ask_only(stop, (gh_query){GH_ASK_SHARED, .text = "tile"});
    ask_only(stop, (gh_query){.kind = calls.items.count > 2 ? GH_ASK_FINISH : PICK(moves)});
    gh_value_free(&calls);
    return NULL;
}

static gh_status launch(gh_backend *backend, gh_queue *queue, const gh_launch *request) {
    return backend->calls->launch(backend, queue, request);
}

static void run(rig *r, const ptx_module *module) {
    static gh_debugger debugger = {&plan, stopped};
    char *folder;
    rig_require(gh_coverage_create(&folder));
    gh_coverage_start(r->backend, folder);
    plan.stops_at_findings = true;
    GH_PUSH(&plan.points, (gh_point){.number = 1, .has_block = true, .has_thread = true});
    r->backend->calls->set_debugger(r->backend, &debugger);
    fuzz_launch_kernels(r, module, (fuzz_launches){.threads = 2, .number = 2, .launch = launch});
    GH_VEC_FREE(&plan.points);

    gh_text lcov = {0}, summary = {0};
    gh_status status = gh_coverage_report(folder, NULL, 0, &lcov, &summary);
    if (status && status->kind != GH_INTERRUPTED) abort();
    gh_report_free(status);
    gh_text_free(&summary);
    gh_text_free(&lcov);
    gh_coverage_remove(folder);
    free(folder);
}

size_t fuzz_most_rounds(void) { return 200; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rng = stops = 0;
    for (size_t i = 0; i < size; i++) rng = gh_scramble(rng + data[i]);
    return fuzz_module(data, size, MICROSECONDS_PER_INPUT, run) < 0 || !stops ? -1 : 0;
}
