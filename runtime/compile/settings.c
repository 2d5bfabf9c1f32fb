#include "runtime/compile/settings.h"

#include <stdio.h>

#include "runtime/base/paths.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/record.h"

typedef enum flag_role {
    DEFINE,
    UNDEFINE,
    FOLDER,
    PREINCLUDE,
    ARCH,
    COMMON,    // NVRTC takes it under its long name
    HOST_ONLY, // it has no effect on device code that NVRTC accepts
    NVCC_ONLY,
    ASSEMBLER, // for nvcc, which passes it on
    OPTION_FILE,
} flag_role;

typedef struct flag {
    const char *short_name, *long_name;
    bool takes_value;
    flag_role role;
} flag;

// Any other flag goes to nvcc as it is.
static const flag flags[] = {
    {"-D", "--define-macro", true, DEFINE},
    {"-U", "--undefine-macro", true, UNDEFINE},
    {"-I", "--include-path", true, FOLDER},
    {"-isystem", "--system-include", true, FOLDER},
    {"-include", "--pre-include", true, PREINCLUDE},
    {"-arch", "--gpu-architecture", true, ARCH},
    {"-gencode", "--generate-code", true, ARCH},
    {"-code", "--gpu-code", true, ARCH},
    {"-std", "--std", true, COMMON},
    {"-use_fast_math", "--use_fast_math", false, COMMON},
    {"-ftz", "--ftz", true, COMMON},
    {"-fmad", "--fmad", true, COMMON},
    {"-prec-div", "--prec-div", true, COMMON},
    {"-prec-sqrt", "--prec-sqrt", true, COMMON},
    {"-maxrregcount", "--maxrregcount", true, COMMON},
    {"-restrict", "--restrict", false, COMMON},
    {"-extra-device-vectorization", "--extra-device-vectorization", false, COMMON},
    {"-G", "--device-debug", false, COMMON},
    {"-dopt", "--dopt", true, COMMON},
    {"-O", "--optimize", true, HOST_ONLY},
    {"-g", "--debug", false, HOST_ONLY},
    {"-w", "--disable-warnings", false, HOST_ONLY},
    {"-lineinfo", "--generate-line-info", false, HOST_ONLY},
    {"-extended-lambda", "--extended-lambda", false, HOST_ONLY},
    {"-expt-extended-lambda", "--expt-extended-lambda", false, HOST_ONLY},
    {"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", false, HOST_ONLY},
    {"-ccbin", "--compiler-bindir", true, HOST_ONLY},
    {"-allow-unsupported-compiler", "--allow-unsupported-compiler", false, HOST_ONLY},
    {"-Wno-deprecated-gpu-targets", "--Wno-deprecated-gpu-targets", false, HOST_ONLY},
    {"-cudart", "--cudart", true, HOST_ONLY},
    {"-compress-mode", "--compress-mode", true, HOST_ONLY},
    {"-Xfatbin", "--fatbin-options", true, HOST_ONLY},
    {"-L", "--library-path", true, HOST_ONLY},
    {"-Xcompiler", "--compiler-options", true, NVCC_ONLY},
    {"-Xptxas", "--ptxas-options", true, ASSEMBLER},
    {"-Xlinker", "--linker-options", true, NVCC_ONLY},
    {"-optf", "--options-file", true, OPTION_FILE},
};

// Matches `-name`, `--name`, either with `=value`, and `-Nvalue`. `out_value` is NULL if none is attached.
static bool matches(const flag *known, const char *word, const char **out_value) {
    const char *name = word[0] == '-' && word[1] == '-' ? known->long_name : known->short_name;
    if (!gh_starts_with(word, name)) return false;
    const char *rest = word + strlen(name);
    *out_value = *rest ? rest + (*rest == '=') : NULL;
    return !*rest || (known->takes_value && (*rest == '=' || strlen(name) == 2));
}

static bool is_for_implicit_headers(const char *macro) {
    return macro[0] == '_' || gh_is_word(macro, "NDEBUG") || gh_starts_with(macro, "CUDA_") ||
           gh_starts_with(macro, "NV_");
}

// The blank line ends a value that ends in a backslash.
static void add_directive(gh_text *out, bool defines, const char *macro) {
    int length = (int)strcspn(macro, "=");
    gh_text_printf(out, "#undef %.*s\n", (int)gh_word_length(macro), macro);
    if (defines) gh_text_printf(out, "#define %.*s %s\n\n", length, macro, macro[length] ? macro + length + 1 : "1");
}

static gh_status add_macro(gh_settings *settings, bool defines, const char *macro) {
    size_t length = gh_word_length(macro);
    if (length == 0 || (macro[0] >= '0' && macro[0] <= '9') || !strchr("=(", macro[length])) {
        return gh_fail(GH_INVALID_ARGUMENT, "\"%.*s\" is not the name of a macro", (int)strcspn(macro, "="), macro);
    }
    if (strpbrk(macro, "\r\n")) {
        return gh_fail(GH_INVALID_ARGUMENT, "the value of the macro %.*s has a line break", (int)length, macro);
    }
    if (is_for_implicit_headers(macro))
        gh_words_take(&settings->macros, gh_format("%s%s", defines ? "-D" : "-U", macro));
    else
        add_directive(&settings->directives, defines, macro);
    return NULL;
}

static void add_folder(gh_settings *settings, const char *folder) {
    char *inside = gh_format("%s/.", *folder ? folder : ".");
    char *absolute = gh_absolute_path(inside);
    gh_words_take(&settings->folders, gh_folder_of(absolute));
    free(absolute);
    free(inside);
}

// A build may list many architectures. The best is the newest that the device can run, or else the oldest.
static bool is_better_arch(const gh_settings *settings, int arch) {
    int best = settings->asked_arch;
    if (!best) return true;
    return best > settings->device_arch ? arch < best : arch > best && arch <= settings->device_arch;
}

static gh_status ask_for_arch(gh_settings *settings, const char *value) {
    enum { MAX_ARCH = 10000 };
    if (strcmp(value, "native") == 0 || gh_starts_with(value, "all")) return NULL;
    const char *number = strchr(value, '_');
    char *suffix = NULL;
    long arch = number ? strtol(number + 1, &suffix, 10) : 0;
    if (arch <= 0 || arch > MAX_ARCH) return gh_fail(GH_INVALID_ARGUMENT, "\"%s\" names no architecture", value);
    bool has_suffix = *suffix == 'a' || *suffix == 'f';
    if (is_better_arch(settings, (int)arch) || (arch == settings->asked_arch && has_suffix)) {
        settings->asked_arch = (int)arch;
        settings->asked_suffix[0] = has_suffix ? *suffix : '\0';
    }
    return NULL;
}

static void pass_to_nvcc(gh_settings *settings, const char *word) {
    if (!settings->needs_nvcc) settings->needs_nvcc = gh_copy_string(word);
    gh_words_add(&settings->nvcc_flags, word);
}

// Blanks separate the words, except between double quotes.
static gh_words split_flags(const char *at) {
    gh_words words = {0};
    while (*(at = gh_skip_blanks(at))) {
        gh_text word = {0};
        for (bool is_quoted = false; *at && (is_quoted || !gh_is_blank(*at)); at++) {
            is_quoted ^= *at == '"';
            if (*at == '"') continue;
            at += at[0] == '\\' && at[1] == '"';
            gh_text_add_bytes(&word, at, 1);
        }
        gh_words_take(&words, gh_text_take(&word));
    }
    return words;
}

static gh_status apply_item(gh_settings *settings, flag_role role, const char *item) {
    if (role == DEFINE || role == UNDEFINE) return add_macro(settings, role == DEFINE, item);
    if (role == ASSEMBLER) {
        gh_words words = split_flags(item);
        gh_words_add_all(&settings->assembler_flags, &words);
        gh_words_free(&words);
        return NULL;
    }
    if (role == FOLDER)
        add_folder(settings, item);
    else
        gh_words_add(role == PREINCLUDE ? &settings->preincludes : &settings->option_files, item);
    return NULL;
}

// As in nvcc, commas separate the items and `\,` is a comma.
static gh_status apply_list(gh_settings *settings, flag_role role, const char *list) {
    gh_status status = NULL;
    for (const char *at = list; *at && !status; at += *at == ',') {
        gh_text text = {0};
        for (; *at && *at != ','; at++) {
            at += at[0] == '\\' && at[1] == ',';
            gh_text_add_bytes(&text, at, 1);
        }
        char *item = gh_text_take(&text);
        status = apply_item(settings, role, item);
        free(item);
    }
    return status;
}

// The last of a repeated flag counts, as in nvcc. NVRTC would refuse the second.
static void set_common_flag(gh_settings *settings, const flag *known, const char *word) {
    GH_EACH (earlier, &settings->common_flags) {
        if (!gh_is_word(*earlier, known->long_name)) continue;
        free(*earlier);
        *earlier = gh_copy_string(word);
        return;
    }
    gh_words_add(&settings->common_flags, word);
}

static gh_status apply(gh_settings *settings, const flag *known, const char *value) {
    char *word = value ? gh_format("%s=%s", known->long_name, value) : gh_copy_string(known->long_name);
    if (known->role == COMMON) set_common_flag(settings, known, word);
    if (known->role == HOST_ONLY) gh_words_add(&settings->nvcc_flags, word);
    if (known->role == NVCC_ONLY || known->role == ASSEMBLER || known->role == OPTION_FILE)
        pass_to_nvcc(settings, word);
    free(word);
    if (!value || known->role == COMMON || known->role == HOST_ONLY || known->role == NVCC_ONLY) return NULL;
    return known->role == ARCH ? ask_for_arch(settings, value) : apply_list(settings, known->role, value);
}

static gh_status parse_flags(gh_strings words, gh_settings *settings) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value = NULL;
        const flag *known = flags;
        while (known < flags + GH_COUNT(flags) && !matches(known, word, &value)) known++;
        if (known == flags + GH_COUNT(flags)) {
            pass_to_nvcc(settings, word);
            continue;
        }
        if (known->takes_value && !value) {
            if (++i == words.count) return gh_fail(GH_INVALID_ARGUMENT, "the option %s needs a value", word);
            value = words.items[i];
        }
        GH_RETURN_IF_FAILED(apply(settings, known, value));
    }
    return NULL;
}

// nvcc would read the variable for itself, but NVRTC would not. So it is parsed here, and hidden from nvcc.
static gh_status parse_variable(const char *variable, gh_settings *settings) {
    const char *value = getenv(variable);
    gh_words words = split_flags(value ? value : "");
    gh_status status = parse_flags((gh_strings){(const char *const *)words.items, words.count}, settings);
    gh_words_free(&words);
    return gh_report_prefix(status, "%s: ", variable);
}

gh_status gh_settings_parse(const gh_compile_options *options, gh_settings *out) {
    *out = (gh_settings){.device_arch = options->arch, .wants_binary = options->wants_binary};
    gh_text_add(&out->directives, "#line 1 \"(defines)\"\n");
    GH_RETURN_IF_FAILED(parse_variable("NVCC_PREPEND_FLAGS", out));
    for (size_t i = 0; i < options->defines.count; i++) {
        GH_RETURN_IF_FAILED(add_macro(out, true, options->defines.items[i]));
    }
    for (size_t i = 0; i < options->include.count; i++) add_folder(out, options->include.items[i]);
    GH_RETURN_IF_FAILED(parse_flags(options->options, out));
    GH_RETURN_IF_FAILED(parse_variable("NVCC_APPEND_FLAGS", out));
    if (!out->asked_arch && options->arch_suffix) {
        out->asked_arch = options->arch;
        out->asked_suffix[0] = options->arch_suffix;
    }
    GH_EACH (word, &out->common_flags) {
        if (gh_is_word(*word, "--maxrregcount") || gh_is_word(*word, "--fmad"))
            gh_words_add(&out->assembler_flags, *word);
    }
    return NULL;
}

void gh_settings_save(const gh_settings *settings, gh_text *record) {
    gh_record_add_string(record, settings->directives.data);
    gh_record_add_words(record, &settings->macros);
    gh_record_add_words(record, &settings->folders);
    gh_record_add_words(record, &settings->preincludes);
    gh_record_add_words(record, &settings->common_flags);
    gh_record_add_words(record, &settings->nvcc_flags);
    gh_record_add_number(record, (uint64_t)settings->device_arch);
    gh_record_add_number(record, (uint64_t)settings->asked_arch);
    gh_record_add_string(record, settings->asked_suffix);
    gh_record_add_number(record, settings->wants_binary);
    if (settings->needs_nvcc || settings->preincludes.count) { // these may hold relative paths
        char *working_folder = gh_absolute_path(".");
        gh_record_add_string(record, working_folder);
        free(working_folder);
    }
}

void gh_settings_free(gh_settings *settings) {
    gh_text_free(&settings->directives);
    gh_words_free(&settings->macros);
    gh_words_free(&settings->folders);
    gh_words_free(&settings->preincludes);
    gh_words_free(&settings->common_flags);
    gh_words_free(&settings->nvcc_flags);
    gh_words_free(&settings->assembler_flags);
    gh_words_free(&settings->option_files);
    free(settings->needs_nvcc);
}

gh_status gh_choose_arch_flag(const gh_settings *settings, const char *compiler, const int *known, size_t count,
                              gh_arch_flag *out) {
    int wanted = settings->asked_arch ? settings->asked_arch : settings->device_arch, arch = 0;
    for (size_t i = 0; i < count; i++) {
        if (known[i] <= wanted) arch = GH_MAX(arch, known[i]);
    }
    // For a device that is newer than the compiler, the driver finishes the PTX of an older one.
    if (!arch || (settings->asked_arch && arch != wanted)) {
        gh_status failure = gh_fail(GH_UNSUPPORTED, "%s does not compile for sm_%d; it knows", compiler, wanted);
        for (size_t i = 0; i < count; i++) gh_report_append(failure, " sm_%d", known[i]);
        return failure;
    }
    out->has_binary = settings->wants_binary && arch == settings->device_arch;
    snprintf(out->flag, sizeof out->flag, "--gpu-architecture=%s_%d%s", out->has_binary ? "sm" : "compute", arch,
             settings->asked_suffix);
    return NULL;
}
