// Rewriting a whole module: signatures, calls, the start of each function, and the functions that checks call.
#include <inttypes.h>

#include "runtime/rewrite/rewriter.h"

extern const char gh_rewrite_bounds_ptx[], gh_rewrite_rows_ptx[];

enum { MAX_TIES = 512, OLD_PARAMETER_BYTES = 4096, FIRST_ARCH_WITH_MORE = 70, FIRST_VERSION_WITH_MORE = 81 };

static uint64_t header_end(const ptx_function *kernel) {
    return gh_round_up(kernel->parameter_bytes, sizeof(gh_window)) + sizeof(gh_launch_header);
}

static uint64_t parameter_limit(const ptx_module *module) {
    return module->arch >= FIRST_ARCH_WITH_MORE ? PTX_MAX_PARAMETER_BYTES : OLD_PARAMETER_BYTES;
}

static bool takes_frame(const ptx_function *function) {
    return !function->is_kernel && (function->is_defined || function->alias_of || strcmp(function->name, "_") == 0);
}

// The operand of a call that says what it calls.
static const ptx_operand *callee_of(const ptx_instruction *instruction) {
    if (!rw_is(instruction, "call") || !instruction->operand_count) return NULL;
    bool has_results = instruction->operands->kind == PTX_OPERAND_LIST && instruction->operand_count > 1;
    return &instruction->operands[has_results];
}

// A call through a pointer passes the frame, so whatever has its address taken must take one.
static gh_status check_address_of(const ptx_function *function) {
    if (!function || takes_frame(function)) return NULL;
    return gh_fail(GH_UNSUPPORTED, "it takes the address of %s, which is %s", function->name,
                   function->is_kernel ? "a kernel" : "defined elsewhere");
}

static gh_status check_function(rw_module *m, const ptx_function *function) {
    if (function->is_kernel && header_end(function) > parameter_limit(m->module))
        return gh_fail(GH_UNSUPPORTED, "%s has no room for another parameter", function->name);
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        const ptx_operand *callee = callee_of(instruction);
        m->calls_indirectly |= callee && callee->kind != PTX_OPERAND_FUNCTION;
        for (const ptx_operand *operand = instruction->operands;
             operand && operand < instruction->operands + instruction->operand_count; operand++)
            if (operand->kind == PTX_OPERAND_FUNCTION && operand != callee)
                GH_RETURN_IF_FAILED(check_address_of(operand->function));
    }
    return NULL;
}

static gh_status check_module(rw_module *m) {
    const ptx_module *module = m->module;
    if (module->address_bits != 64) return gh_fail(GH_UNSUPPORTED, "its addresses have 32 bits");
    if (strstr(module->text, "__gh_")) return gh_fail(GH_UNSUPPORTED, "names with __gh_ in them are the harness's");
    for (size_t i = 0; i < module->function_count; i++) GH_RETURN_IF_FAILED(check_function(m, module->functions[i]));
    for (size_t i = 0; i < module->variable_count && m->calls_indirectly; i++) {
        const ptx_variable *variable = module->variables[i];
        for (size_t k = 0; k < variable->relocation_count; k++) {
            const ptx_function *function = variable->relocations[k].function;
            // A table of virtual functions names this one where it has none.
            if (function && strcmp(function->name, "__cxa_pure_virtual") != 0)
                GH_RETURN_IF_FAILED(check_address_of(function));
        }
    }
    return NULL;
}

// Adds to a list of shared variables. Returns false if the kernel cannot name the variable.
static bool add_shared(rw_function *f, const ptx_variable *variable) {
    if (variable->space != PTX_SHARED) return true;
    GH_EACH (known, &f->shared)
        if (*known == variable || rw_are_aliases(f->parent->module, *known, variable)) return true;
    GH_PUSH(&f->shared, variable);
    return rw_can_name(f->function, variable);
}

// A call through a pointer may reach functions, and so variables, that the kernel does not name.
static bool may_call_anything(const gh_needs *needs) {
    GH_EACH (function, &needs->functions) {
        for (size_t i = 0; i < (*function)->instruction_count; i++) {
            const ptx_operand *callee = callee_of(&(*function)->instructions[i]);
            if (callee && callee->kind != PTX_OPERAND_FUNCTION) return true;
        }
    }
    return false;
}

static bool is_reserved_shared(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_SPECIAL && gh_starts_with(operand->special, "%reserved_smem_offset");
}

static bool is_any_shared(const ptx_operand *operand) {
    return is_reserved_shared(operand) ||
           (operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_SHARED);
}

static bool names(const ptx_function *function, bool (*is_wanted)(const ptx_operand *)) {
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        for (uint32_t k = 0; k < instruction->operand_count; k++) {
            const ptx_operand *operand = &instruction->operands[k];
            if (operand->kind == PTX_OPERAND_ADDRESS && operand->count) operand = operand->items;
            if (is_wanted(operand)) return true;
        }
    }
    return false;
}

// Returns whether the list is whole; if not, it is left empty.
static bool list_shared(rw_function *f, const gh_needs *needs) {
    const ptx_module *module = f->parent->module;
    bool is_whole = true;
    GH_EACH (function, &needs->functions) is_whole &= !names(*function, is_reserved_shared);
    GH_EACH (variable, &needs->variables) is_whole &= add_shared(f, *variable);
    if (f->parent->calls_indirectly && may_call_anything(needs)) {
        for (size_t i = 0; i < module->function_count; i++)
            is_whole &= module->functions[i]->is_kernel || !names(module->functions[i], is_any_shared);
    }
    if (!is_whole) f->shared.count = 0;
    return is_whole;
}

static void write_caller(rw_function *f, uint32_t call) {
    gh_rewritten *out = f->parent->out;
    if (f->sites[call].is_library || !f->parent->request->checks_bounds) {
        rw_write(f->splicer, "%s", f->function->is_kernel ? "-1" : "%__gh_caller");
        return;
    }
    rw_write(f->splicer, "%zu", out->sites.count);
    for (uint32_t is_write = 0; is_write < 2; is_write++)
        GH_PUSH(&out->sites, (gh_checked_site){f->function->index, call, is_write});
}

static void pass_frame(rw_function *f, uint32_t index) {
    const ptx_instruction *call = &f->function->instructions[index];
    ptx_lexer lexer = rw_lexer_at(f->parent->module, call->begin);
    // The callee is the first name outside parentheses after the opcode, and the guard's if there is one.
    for (int depth = 0, names = call->guard ? 3 : 2; names;) {
        int kind = ptx_next_token(&lexer).kind;
        depth += (kind == '(') - (kind == ')');
        names -= kind == TOKEN_END || (kind == TOKEN_NAME && !depth);
    }
    uint32_t callee_end = rw_place_of(&lexer);
    bool has_more = ptx_next_token(&lexer).kind == ',';
    bool has_list = has_more && ptx_next_token(&lexer).kind == '(';
    rw_insert(f->splicer, has_list ? rw_place_of(&lexer) : callee_end);
    rw_write(f->splicer, "%s%%__gh_frame, ", has_list ? "" : ", (");
    write_caller(f, index);
    rw_write(f->splicer, "%s", !has_list ? ")" : ptx_next_token(&lexer).kind == ')' ? "" : ", ");
    f->needs_frame = true;
}

static void write_frame(rw_function *f) {
    rw_splicer *out = f->splicer;
    rw_write(out,
             ".local .align 16 .b8 __gh_frame[%zu]; .reg .b64 %%__gh_frame; mov.u64 %%__gh_frame, __gh_frame; "
             "ld.param.v2.u64 {%%__gh_a64, %%__gh_b64}, [__gh_launch]; st.local.v2.u64 [%%__gh_frame], {%%__gh_a64, "
             "%%__gh_b64}; "
             "ld.param.u32 %%__gh_a32, [__gh_launch+16]; st.local.v2.u32 [%%__gh_frame+16], {%%__gh_a32, %zu}; ",
             sizeof(gh_frame_header) + f->shared.count * sizeof(gh_frame_variable), f->shared.count);
    for (size_t i = 0; i < f->shared.count; i++) {
        const ptx_variable *variable = f->shared.items[i];
        rw_write_variable_address(f, "%__gh_a32", variable, PTX_SHARED);
        if (rw_is_dynamic(variable))
            rw_write(out, "mov.u32 %%__gh_b32, %%dynamic_smem_size; ");
        else
            rw_write(out, "mov.u32 %%__gh_b32, %" PRIu64 "; ", variable->size);
        rw_write(out, "st.local.v4.u32 [%%__gh_frame+%zu], {%%__gh_a32, %%__gh_b32, 0x%X, 0}; ",
                 sizeof(gh_frame_header) + i * sizeof(gh_frame_variable), GH_TARGET_VARIABLE | variable->index);
    }
}

// A loop may lead back to this, so it must do no harm when it is repeated.
static void write_setup(rw_function *f, bool has_jitter) {
    bool is_kernel = f->function->is_kernel;
    rw_write(
        f->splicer,
        ".reg .pred %%__gh_p, %%__gh_is_bad; .reg .b32 %%__gh_a32, %%__gh_b32, %%__gh_c32, %%__gh_size, %%__gh_rights; "
        ".reg .b32 %%__gh_carry; .reg .b64 %%__gh_a64, %%__gh_b64, %%__gh_c64; ");
    if (is_kernel && f->needs_frame) write_frame(f);
    rw_write_check_setup(f);
    if (!has_jitter) return;
    rw_write(f->splicer, is_kernel ? "ld.param.u32 %%__gh_size, [__gh_launch+16]; "
                                   : "ld.local.u32 %%__gh_size, [%%__gh_frame+16]; ");
    rw_write_jitter_setup(f);
}

static void describe_kernel(rw_function *f, const gh_needs *needs, bool knows_shared) {
    gh_rewritten *out = f->parent->out;
    gh_rewritten_kernel *kernel = rw_kernel_of(f);
    kernel->first_root = (uint32_t)out->roots.count;
    kernel->root_count = f->origins.root_count;
    kernel->has_workspace = rw_may_sync_grid(needs);
    for (const rw_root *root = f->origins.roots; root < f->origins.roots + f->origins.root_count; root++) {
        uint32_t parameter = 0;
        while (root->is_word && f->function->parameters[parameter] != root->variable) parameter++;
        GH_PUSH(&out->roots, (gh_word){root->is_word ? parameter : GH_NO_WORD, root->offset});
    }
    const ptx_module *module = f->parent->module;
    bool reaches_all = f->parent->calls_indirectly && may_call_anything(needs);
    size_t count = reaches_all ? module->function_count : needs->functions.count;
    for (size_t i = 0; i < count; i++) {
        const ptx_function *function = reaches_all ? module->functions[i] : needs->functions.items[i];
        if (function->is_kernel && function != f->function) continue;
        const rw_summary *summary = &f->parent->summaries[function->index];
        kernel->unchecked += summary->unchecked + (knows_shared ? 0 : summary->maybe_shared);
        kernel->untied += summary->untied;
    }
}

static void rewrite_function(rw_module *m, const ptx_function *function) {
    rw_function f = {
        .parent = m, .function = function, .splicer = &m->splicer, .sites = ptx_sites_of(m->module, function)};
    gh_needs needs = {0};
    bool knows_shared = false;
    if (function->is_kernel) {
        needs = gh_needs_of(m->module, function);
        knows_shared = list_shared(&f, &needs);
        f.tie_limit =
            (uint32_t)GH_MIN((parameter_limit(m->module) - header_end(function)) / GH_TIE_BYTES, (uint64_t)MAX_TIES);
        rw_kernel_of(&f)->first_tie = (uint32_t)m->out->ties.count;
    }
    size_t first_edit = m->splicer.edits.count;
    rw_origins_find(m->module, function, &f.origins);
    bool has_jitter = m->request->adds_jitter && gh_takes_jitter(m->module);
    if (m->request->checks_bounds) rw_plan(&f);
    rw_write_runs(&f);
    size_t edits = m->splicer.edits.count;
    if (has_jitter) rw_write_jitter(&f);
    has_jitter = m->splicer.edits.count > edits;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_operand *callee = callee_of(&function->instructions[i]);
        if (callee && (callee->kind != PTX_OPERAND_FUNCTION || takes_frame(callee->function)))
            pass_frame(&f, (uint32_t)i);
    }
    if (m->splicer.edits.count > first_edit) {
        rw_insert_first(f.splicer, function->code_begin);
        write_setup(&f, has_jitter);
    }
    rw_drop_register_trades(m, function);
    if (function->is_kernel) describe_kernel(&f, &needs, knows_shared);
    gh_needs_free(&needs);
    free(f.sites);
    rw_origins_free(&f.origins);
    GH_EACH (group, &f.groups) free(*group);
    GH_VEC_FREE(&f.groups);
    GH_VEC_FREE(&f.shared);
    GH_VEC_FREE(&f.steps);
    GH_VEC_FREE(&f.runs);
    GH_VEC_FREE(&f.windows);
}

// A kernel's new parameter comes last, so that the others keep their offsets; a function's first, as the last may be
// an array of any length. Returns the bytes of a kernel's parameters.
static uint64_t rewrite_signature(rw_module *m, const ptx_signature *signature) {
    const ptx_function *function = signature->function;
    rw_splicer *out = &m->splicer;
    const char *open = signature->list_begin ? "" : "(", *close = signature->list_begin ? "" : ")";
    const char *comma = function->parameter_count ? ", " : "";
    if (takes_frame(function)) {
        rw_insert(out, signature->list_begin ? signature->list_begin : signature->name_end);
        rw_write(out, "%s%s%s%s", open,
                 strcmp(function->name, "_") ? ".reg .b64 %__gh_frame, .reg .b32 %__gh_caller"
                                             : ".reg .b64 _, .reg .b32 _",
                 comma, close);
    }
    if (!function->is_kernel || !function->is_defined) return 0;
    size_t tie_bytes = m->out->kernels.items[function->index].tie_count * (size_t)GH_TIE_BYTES;
    rw_insert(out, signature->list_begin ? signature->list_end : signature->name_end);
    rw_write(out, "%s%s.param .align 16 .b8 __gh_launch[%zu]%s", open, comma, sizeof(gh_launch_header) + tie_bytes,
             close);
    rw_write_register_limit(m, signature);
    return header_end(function) + tie_bytes;
}

static void raise_version(rw_module *m) {
    if (m->module->version_major * 10 + m->module->version_minor >= FIRST_VERSION_WITH_MORE) return;
    ptx_lexer lexer = rw_lexer_at(m->module, 0);
    ptx_next_token(&lexer);
    uint32_t begin = rw_place_of(&lexer);
    ptx_next_token(&lexer);
    rw_replace(&m->splicer, begin, rw_place_of(&lexer));
    rw_write(&m->splicer, "%d.%d", FIRST_VERSION_WITH_MORE / 10, FIRST_VERSION_WITH_MORE % 10);
}

// Adds functions of ours on the header's line, without comments, and without the lines that the module does not need.
static void add_support(rw_module *m, const char *source) {
    const char *text = m->module->text;
    bool has_parameters = strstr(text, "cvta.param"),
         has_clusters = strstr(text, "mapa.") || strstr(text, "cvta.shared::cluster");
    rw_insert(&m->splicer, m->module->header_end);
    for (const char *line = source, *end; *line; line = end + 1) {
        end = strchr(line, '\n');
        if (gh_starts_with(line, "PARAMETERS")) line = has_parameters ? strchr(line, ' ') : end;
        if (gh_starts_with(line, "CLUSTERS")) line = has_clusters && m->module->arch >= 90 ? strchr(line, ' ') : end;
        if (gh_starts_with(line, "STANDARD")) line = m->request->uses_standard_calls ? strchr(line, ' ') : end;
        line += strspn(line, " ");
        if (!gh_starts_with(line, "//")) rw_write(&m->splicer, "%.*s ", (int)(end - line), line);
    }
}

gh_status gh_rewrite(const gh_rewrite_request *request, gh_rewritten *out) {
    const ptx_module *module = request->module;
    *out = (gh_rewritten){0};
    rw_module m = {.request = request, .module = module, .out = out, .splicer.module = module};
    GH_RETURN_IF_FAILED(check_module(&m));
    m.summaries = gh_alloc(module->function_count + 1, sizeof *m.summaries);
    for (size_t i = 0; i < module->function_count; i++) GH_PUSH(&out->kernels, (gh_rewritten_kernel){0});
    // Kernels come last, since they add up what their callees have left unchecked.
    for (int is_kernel = 0; is_kernel < 2; is_kernel++) {
        for (size_t i = 0; i < module->function_count; i++) {
            const ptx_function *function = module->functions[i];
            if (function->is_defined && function->is_kernel == is_kernel) rewrite_function(&m, function);
        }
    }
    uint64_t most_bytes = 0;
    for (size_t i = 0; i < module->signature_count; i++) {
        uint64_t bytes = rewrite_signature(&m, &module->signatures[i]);
        most_bytes = GH_MAX(most_bytes, bytes);
    }
    if (most_bytes > OLD_PARAMETER_BYTES) raise_version(&m);
    if (out->sites.count) add_support(&m, gh_rewrite_bounds_ptx);
    if (m.moves_rows) add_support(&m, gh_rewrite_rows_ptx);
    rw_splicer_finish(&m.splicer, &out->text);
    free(m.summaries);
    return NULL;
}

void gh_rewritten_free(gh_rewritten *rewritten) {
    gh_text_free(&rewritten->text);
    GH_VEC_FREE(&rewritten->kernels);
    GH_VEC_FREE(&rewritten->ties);
    GH_VEC_FREE(&rewritten->roots);
    GH_VEC_FREE(&rewritten->sites);
}
