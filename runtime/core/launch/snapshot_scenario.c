// Writes a snapshot as a scenario for gpu.replay, with its files. docs/capture.md describes them.
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/core/capture.h"
#include "runtime/core/launch/kernel.h"
#include "runtime/core/launch/snapshot_contents.h"
#include "runtime/data/npy.h"

enum {
    MAX_NAME = 64,         // of a folder or a variable
    MAX_LOCALS = 100,      // Lua allows 200
    MAX_INLINE_ITEMS = 8,  // pointers or undefined ranges, beyond which they get a file
    MAX_INLINE_BYTES = 96, // of a struct
    MAX_COMMENT = 300,
    MAX_SOURCE_BYTES = 16 << 20,
    MAX_QUOTED_LINES = 10000,
};

typedef struct writer {
    const gh_snapshot *snapshot;
    char *folder;
    gh_words names; // of each region: its files, and its variable in Lua
    gh_text lua;
    gh_status status; // the first failure
} writer;

// Text

static bool is_word_byte(char byte) { return !(byte & 0x80) && isalnum_l(byte, gh_c_locale()); }

// Letters, digits and single underscores within them. It may be empty.
static char *plain_name(const char *text) {
    char name[MAX_NAME + 1];
    size_t length = 0;
    for (; *text && length < MAX_NAME; text++) {
        if (is_word_byte(*text)) name[length++] = *text;
        if (!is_word_byte(*text) && length && name[length - 1] != '_') name[length++] = '_';
    }
    return gh_copy_bytes(name, length - (length && name[length - 1] == '_'));
}

static void add_string(gh_text *out, const char *text) {
    gh_text_add(out, "\"");
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        gh_text_printf(out, byte < ' ' || byte > '~' ? "\\%03d" : strchr("\"\\", byte) ? "\\%c" : "%c", byte);
    }
    gh_text_add(out, "\"");
}

// The space keeps a line from opening a long comment.
static void add_comment(gh_text *out, const char *indent, const char *text) {
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\r\n");
        gh_text_printf(out, "-- %s", indent);
        gh_text_add_printable(out, text, GH_MIN(length, MAX_COMMENT));
        gh_text_add(out, length > MAX_COMMENT ? "...\n" : "\n");
    }
}

// Files

// Never takes over a folder, so nothing that was there is lost, and processes that capture at once stay apart.
static gh_status make_folder(const char *parent, const char *kernel, char **out) {
    char *name = plain_name(kernel);
    int error = EEXIST;
    for (int number = 1; error == EEXIST; number++) {
        free(*out);
        const char *stem = *name ? name : "kernel";
        *out = number == 1 ? gh_format("%s/%s", parent, stem) : gh_format("%s/%s-%d", parent, stem, number);
        error = mkdir(*out, 0777) == 0 ? 0 : errno;
    }
    free(name);
    return error ? gh_fail(GH_INVALID_ARGUMENT, "cannot create %s: %s", *out, strerror(error)) : NULL;
}

static void write_file(writer *self, const char *name, const void *bytes, size_t size) {
    char *path = gh_format("%s/%s", self->folder, name);
    if (!self->status) self->status = gh_file_write(path, &(gh_bytes){bytes, size}, 1);
    free(path);
}

// Writes STEM + ENDING as rows of `columns` elements, or flat for 0, and adds its name to the scenario.
static void write_array(writer *self, const char *stem, const char *ending, gh_view like, const void *elements,
                        uint64_t columns) {
    char *path = gh_format("%s/%s%s", self->folder, stem, ending);
    uint64_t shape[] = {like.count / GH_MAX(columns, 1), columns};
    if (!self->status) self->status = gh_npy_save(path, like.type, elements, like.count, columns ? shape : NULL, 2);
    gh_text_printf(&self->lua, "\"%s%s\"", stem, ending);
    free(path);
}

// Code that was compiled from a string has no file, but its lines can still be quoted.
static gh_text read_source(gh_program *program, const char *path) {
    gh_text text = {0};
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode)) gh_report_free(gh_file_read(path, MAX_SOURCE_BYTES, &text));
    if (text.length) return text;
    char *quote;
    for (int line = 1; line <= MAX_QUOTED_LINES && (quote = gh_program_quote(program, path, line)); line++) {
        gh_text_printf(&text, "%s\n", quote);
        free(quote);
    }
    return text;
}

// Reports quote this copy, since the original may be mended by then. Its ending also keeps test runners off it.
static void write_source(writer *self, const char *path) {
    char *name = gh_format("%s" GH_SAVED_SOURCE_ENDING, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    char *copy = gh_format("%s/%s", self->folder, name);
    bool is_taken = access(copy, F_OK) == 0 || errno != ENOENT;
    gh_text text = is_taken ? (gh_text){0} : read_source(self->snapshot->kernel->module->program, path);
    if (text.length > 1) write_file(self, name, text.data, text.length);
    gh_text_free(&text);
    free(copy);
    free(name);
}

// Returns the file's name.
static const char *write_code(writer *self) {
    const gh_kernel *kernel = self->snapshot->kernel;
    const gh_code *code = gh_program_code(kernel->module->program, kernel->declared->image);
    if (!code->ptx) {
        bool is_elf = code->binary_size >= 4 && memcmp(code->binary, "\177ELF", 4) == 0;
        const char *name = is_elf ? "kernel.cubin" : "kernel.fatbin";
        write_file(self, name, code->binary, code->binary_size);
        return name;
    }
    write_file(self, "kernel.ptx", code->ptx, strlen(code->ptx));
    for (size_t i = 0; i < code->tree->file_count; i++) {
        const ptx_file *file = code->tree->files[i];
        if (file->path && !file->is_library) write_source(self, file->path);
    }
    return "kernel.ptx";
}

// Regions

static bool is_free_name(const gh_words *names, const char *name) {
    static const char reserved[] = " and break do else elseif end false for function goto if in local nil not or repeat"
                                   " return then true until while gpu dev module saved string table kernel ";
    char *spaced = gh_format(" %s ", name);
    bool is_free = *name && !isdigit_l(*name, gh_c_locale()) && !strstr(reserved, spaced) &&
                   !gh_starts_with(name, "buffer") && !gh_starts_with(name, "argument");
    free(spaced);
    // Some file systems ignore case.
    for (size_t i = 0; is_free && i < names->count; i++) is_free = strcasecmp(names->items[i], name) != 0;
    return is_free;
}

// A program's buffers are named by place, which makes a poor variable; the parameter that gets one may do better.
static const char *suggested_name(const gh_snapshot *snapshot, size_t number) {
    const char *name = snapshot->regions.items[number].identity->name;
    if (!strpbrk(name, ":+")) return name;
    GH_EACH (pointer, &snapshot->argument_pointers) {
        for (size_t i = 0; (size_t)pointer->target == number && i < snapshot->kernel->info.parameter_count; i++) {
            const gh_parameter *parameter = &snapshot->kernel->parameters[i];
            bool is_it = parameter->slot.offset == pointer->offset && parameter->form == GH_FORM_POINTER;
            if (is_it && parameter->name) return parameter->name;
        }
    }
    return "";
}

static void name_regions(writer *self) {
    size_t count = self->snapshot->regions.count;
    for (size_t i = 0; i < count; i++) {
        char *name = plain_name(count <= MAX_LOCALS ? suggested_name(self->snapshot, i) : "");
        if (!is_free_name(&self->names, name)) {
            free(name);
            name = gh_format("buffer%zu", i + 1);
        }
        GH_PUSH(&self->names, name);
    }
}

static void add_region(writer *self, size_t number) {
    bool is_local = self->snapshot->regions.count <= MAX_LOCALS;
    gh_text_printf(&self->lua, "%s%s", is_local ? "" : "buffers.", self->names.items[number]);
}

static gh_view shape_of(const gh_identity *identity) {
    gh_type type = identity->bytes % gh_type_size(identity->type) ? GH_U8 : identity->type;
    return (gh_view){.type = type, .count = identity->bytes / gh_type_size(type)};
}

static bool is_blamed(const gh_snapshot *snapshot, const gh_saved_region *region, gh_kind kind) {
    GH_EACH (finding, &snapshot->findings) {
        const char *buffer = (*finding)->kind == kind ? (*finding)->buffer : NULL;
        if (buffer && strcmp(buffer, region->identity->name) == 0) return true;
    }
    return false;
}

// Another device's buffer is brought to the launch's own, unless the launch failed for want of access to it.
static bool is_out_of_reach(const gh_snapshot *snapshot, const gh_saved_region *region) {
    if (region->is_slice || region->start.host || region->start.device == snapshot->stream->device->ordinal)
        return false;
    return is_blamed(snapshot, region, GH_ILLEGAL_ADDRESS);
}

static void declare_region(writer *self, size_t number) {
    const gh_saved_region *region = &self->snapshot->regions.items[number];
    gh_text *lua = &self->lua;
    gh_view shape = shape_of(region->identity);
    const char *type = gh_type_names[shape.type];
    gh_text_add(lua, self->snapshot->regions.count <= MAX_LOCALS ? "  local " : "  ");
    add_region(self, number);
    gh_text_add(lua, " = ");
    if (region->variable) {
        gh_text_add(lua, "module:global(");
        add_string(lua, region->variable->symbol);
        gh_text_printf(lua, ", \"%s\")\n", type);
        return;
    }
    if (region->is_slice) {
        add_region(self, region->whole);
        gh_text_printf(lua, ":view(0, nil, \"u8\"):view(%" PRIu64 ", %" PRIu64 ", \"%s\"):slice(0, %" PRIu64 ", ",
                       region->offset, shape.count, type, shape.count);
    } else {
        gh_text_add(lua, is_out_of_reach(self->snapshot, region) ? "gpu.device(dev.ordinal == 0 and 1 or 0)" : "dev");
        gh_text_printf(lua, ":alloc(\"%s\", %" PRIu64 ", ", type, shape.count);
    }
    add_string(lua, region->identity->name);
    gh_text_add(lua, ")\n");
}

static void add_pointer_file(writer *self, const char *stem, const gh_relocations *pointers) {
    gh_relocation *rows = gh_copy_bytes(pointers->items, pointers->count * sizeof *rows);
    int64_t *positions = gh_alloc(self->snapshot->regions.count, sizeof *positions), count = 0;
    gh_text_add(&self->lua, "targets = {");
    for (gh_relocation *row = rows; row < rows + pointers->count; row++) {
        if (!positions[row->target]) {
            gh_text_add(&self->lua, count ? ", " : " ");
            add_region(self, (size_t)row->target);
            positions[row->target] = ++count;
        }
        row->target = positions[row->target];
    }
    gh_text_add(&self->lua, " }, pointers = ");
    write_array(self, stem, ".pointers.npy", (gh_view){.type = GH_I64, .count = 3 * pointers->count}, rows, 3);
    free(positions);
    free(rows);
}

static void add_pointers(writer *self, const char *stem, const gh_relocations *pointers) {
    if (!pointers->count) return;
    gh_text_add(&self->lua, ",\n      ");
    if (pointers->count > MAX_INLINE_ITEMS) {
        add_pointer_file(self, stem, pointers);
        return;
    }
    GH_EACH (pointer, pointers) {
        gh_text_printf(&self->lua, "%s{ %" PRId64 ", ", pointer == pointers->items ? "pointers = { " : ", ",
                       pointer->offset);
        add_region(self, (size_t)pointer->target);
        gh_text_printf(&self->lua, ", %" PRId64 " }", pointer->distance);
    }
    gh_text_add(&self->lua, " }");
}

static void add_undefined(writer *self, const char *stem, const gh_marks *marks, uint64_t size) {
    GH_VEC(uint64_t) ranges = {0}; // offsets and sizes in turn
    for (uint64_t begin, end = 0; (begin = gh_marks_find(marks, end, size, true)) < size;) {
        end = gh_marks_find(marks, begin, size, false);
        GH_PUSH(&ranges, begin);
        GH_PUSH(&ranges, end - begin);
    }
    if (!ranges.count) return;
    gh_text_add(&self->lua, ",\n      undefined = ");
    if (ranges.count / 2 > MAX_INLINE_ITEMS) {
        write_array(self, stem, ".undefined.npy", (gh_view){.type = GH_I64, .count = ranges.count}, ranges.items, 2);
    } else {
        for (size_t i = 0; i < ranges.count; i += 2) {
            gh_text_printf(&self->lua, "%s { %" PRIu64 ", %" PRIu64 " }", i ? "," : "{", ranges.items[i],
                           ranges.items[i + 1]);
        }
        gh_text_add(&self->lua, " }");
    }
    GH_VEC_FREE(&ranges);
}

// The types that NumPy lacks are saved as their bits.
static gh_view stored_shape(const gh_identity *identity) {
    gh_view shape = shape_of(identity);
    if (shape.type == GH_BF16) shape.type = GH_U16;
    if (shape.type == GH_F8E4M3 || shape.type == GH_F8E5M2) shape.type = GH_U8;
    return shape;
}

static void restore_region(writer *self, size_t number) {
    const gh_saved_region *region = &self->snapshot->regions.items[number];
    const gh_storage *array = region->bytes.storage;
    const char *stem = self->names.items[number];
    uint64_t size = region->identity->bytes;
    // A new buffer is undefined already.
    if (!array || (!region->variable && gh_marks_find(&array->marks, 0, size, false) == size)) return;
    gh_text_add(&self->lua, "  saved.restore(");
    add_region(self, number);
    gh_text_add(&self->lua, ", { data = ");
    write_array(self, stem, ".npy", stored_shape(region->identity), array->host, 0);
    add_pointers(self, stem, &region->pointers);
    add_undefined(self, stem, &array->marks, size);
    gh_text_add(&self->lua, " })\n");
}

static void add_regions(writer *self) {
    const gh_snapshot *snapshot = self->snapshot;
    if (snapshot->regions.count > MAX_LOCALS) gh_text_add(&self->lua, "  local buffers = {}\n");
    for (size_t i = 0; i < snapshot->regions.count; i++) declare_region(self, i);
    for (size_t i = 0; i < snapshot->regions.count; i++) restore_region(self, i);
}

// The launch

static void add_address(writer *self, const gh_relocation *pointer) {
    add_region(self, (size_t)pointer->target);
    gh_text_add(&self->lua, ".address");
    uint64_t distance = (uint64_t)pointer->distance;
    if (pointer->distance > 0) gh_text_printf(&self->lua, " + %" PRIu64, distance);
    if (pointer->distance < 0) gh_text_printf(&self->lua, " - %" PRIu64, -distance);
}

static bool passes_as_buffer(const gh_snapshot *snapshot, const gh_saved_region *region) {
    if (region->is_slice) region = &snapshot->regions.items[region->whole];
    return !region->is_freed && !is_out_of_reach(snapshot, region);
}

static void add_pointer(writer *self, const gh_parameter *parameter, const gh_relocation *pointer) {
    const gh_saved_region *region = &self->snapshot->regions.items[pointer->target];
    uint64_t distance = (uint64_t)pointer->distance, element = gh_type_size(shape_of(region->identity).type);
    if (parameter->form == GH_FORM_INTEGER && !parameter->may_be_pointer) {
        add_address(self, pointer);
    } else if (region->is_freed && is_blamed(self->snapshot, region, GH_USE_AFTER_FREE)) {
        gh_text_add(&self->lua, "saved.stale(");
        add_region(self, (size_t)pointer->target);
        gh_text_printf(&self->lua, ", %" PRId64 ")", pointer->distance);
    } else if (!passes_as_buffer(self->snapshot, region) || distance % element ||
               (distance && distance >= region->identity->bytes)) {
        gh_text_add(&self->lua, "gpu.scalar(\"ptr\", ");
        add_address(self, pointer);
        gh_text_add(&self->lua, ")");
    } else {
        add_region(self, (size_t)pointer->target);
        if (distance) gh_text_printf(&self->lua, ":view(%" PRIu64 ")", distance / element);
    }
}

// A guess that only makes a struct easier to read: either spelling gives the same bytes.
static bool looks_like_float(const uint8_t *bytes) {
    double size = fabs(gh_number_load(GH_F32, bytes).real);
    return size > 1e-9 && size < 1e9;
}

static void add_small_struct(writer *self, const uint8_t *bytes, uint32_t size, const gh_relocations *pointers) {
    gh_text head = self->lua;
    gh_text_add(&head, "string.pack(\"<");
    self->lua = (gh_text){0};
    const gh_relocation *pointer = pointers->items;
    for (uint32_t at = 0, used = 0; at < size;) {
        uint32_t end = used < pointers->count ? (uint32_t)pointer[used].offset : size;
        gh_type type = at == end ? GH_PTR : end - at < 4 ? GH_U8 : looks_like_float(bytes + at) ? GH_F32 : GH_I32;
        gh_text_add(&head, type == GH_PTR ? " I8" : type == GH_U8 ? " B" : type == GH_F32 ? " f" : " i4");
        gh_text_add(&self->lua, ", ");
        if (type == GH_PTR) add_address(self, &pointer[used++]);
        if (type != GH_PTR) gh_text_add(&self->lua, gh_element_format(type, bytes + at).text);
        at += (uint32_t)gh_type_size(type);
    }
    gh_text_printf(&head, "\"%s)", self->lua.length ? self->lua.data : "");
    gh_text_free(&self->lua);
    self->lua = head;
}

static void add_large_struct(writer *self, size_t index, const uint8_t *bytes, uint32_t size,
                             const gh_relocations *pointers) {
    char *stem = gh_format("argument%zu", index + 1);
    gh_text_add(&self->lua, "saved.bytes { data = ");
    write_array(self, stem, ".npy", (gh_view){.type = GH_U8, .count = size}, bytes, 0);
    add_pointers(self, stem, pointers);
    gh_text_add(&self->lua, " }");
    free(stem);
}

static void add_number(gh_text *out, const gh_parameter *parameter, const uint8_t *bytes) {
    gh_number number = gh_number_load(parameter->form == GH_FORM_POINTER ? GH_PTR : parameter->type, bytes);
    if (parameter->form == GH_FORM_POINTER) {
        gh_text_printf(out, number.integer ? "gpu.scalar(\"ptr\", 0x%" PRIx64 ")" : "gpu.null", number.integer);
    } else if (number.is_integer) {
        gh_text_printf(out, number.integer == INT64_MIN ? "0x%" PRIx64 : "%" PRId64, number.integer);
    } else if (isfinite(number.real)) {
        gh_text_add(out, gh_element_format(parameter->type, bytes).text);
    } else {
        gh_text_add(out, isnan(number.real) ? "0 / 0" : number.real < 0 ? "-1 / 0" : "1 / 0");
    }
}

// Without its source, a C kernel's parameter is a float only if the PTX says so.
static bool is_untyped(const gh_kernel *kernel, size_t index) {
    const ptx_function *function = kernel->declared->function;
    if (!function || gh_starts_with(kernel->declared->symbol, "_Z")) return false;
    return function->parameters[index]->type != PTX_F32 && function->parameters[index]->type != PTX_F64;
}

static void add_argument(writer *self, size_t index) {
    const gh_parameter *parameter = &self->snapshot->kernel->parameters[index];
    const uint8_t *bytes = self->snapshot->launch.arguments + parameter->slot.offset;
    uint32_t size = parameter->slot.size;
    gh_relocations pointers = {0};
    GH_EACH (pointer, &self->snapshot->argument_pointers) {
        int64_t offset = pointer->offset - parameter->slot.offset;
        if ((uint64_t)offset < size) GH_PUSH(&pointers, (gh_relocation){offset, pointer->target, pointer->distance});
    }
    if (parameter->form == GH_FORM_BYTES && size <= MAX_INLINE_BYTES) {
        add_small_struct(self, bytes, size, &pointers);
    } else if (parameter->form == GH_FORM_BYTES) {
        add_large_struct(self, index, bytes, size, &pointers);
    } else if (pointers.count) {
        add_pointer(self, parameter, pointers.items);
    } else {
        gh_parameter plain = *parameter;
        if (is_untyped(self->snapshot->kernel, index)) plain.type = gh_integer_of_size(size, true);
        add_number(&self->lua, &plain, bytes);
    }
    GH_VEC_FREE(&pointers);
}

static void add_sizes(gh_text *out, const char *key, const uint32_t sizes[3]) {
    if (sizes[1] == 1 && sizes[2] == 1) {
        gh_text_printf(out, "%s = %u", key, sizes[0]);
    } else {
        gh_text_printf(out, "%s = { %u, %u, %u }", key, sizes[0], sizes[1], sizes[2]);
    }
}

static void add_shape(gh_text *out, const gh_launch *launch) {
    add_sizes(out, "{ grid", launch->grid);
    add_sizes(out, ", block", launch->block);
    if (launch->cluster[0]) add_sizes(out, ", cluster", launch->cluster);
    if (launch->shared_bytes) gh_text_printf(out, ", shared = %u", launch->shared_bytes);
    if (launch->cooperative) gh_text_add(out, ", cooperative = true");
    if (launch->programmatic) gh_text_add(out, ", programmatic = true");
    gh_text_add(out, " }");
}

// The arguments are worked out first, since a freed buffer has no address.
static void add_launch(writer *self) {
    const gh_snapshot *snapshot = self->snapshot;
    gh_text *lua = &self->lua;
    gh_text_add(lua, "  local arguments = {\n");
    for (size_t i = 0; i < snapshot->kernel->info.parameter_count; i++) {
        const gh_parameter *parameter = &snapshot->kernel->parameters[i];
        const char *label = parameter->name ? parameter->name : parameter->declared;
        gh_text_add(lua, "    ");
        add_argument(self, i);
        gh_text_add(lua, label && *label ? ", " : ",\n");
        if (label) add_comment(lua, "", label);
    }
    gh_text_add(lua, "  }\n");
    for (size_t i = 0; i < snapshot->regions.count; i++) {
        if (!snapshot->regions.items[i].is_freed) continue;
        gh_text_add(lua, "  ");
        add_region(self, i);
        gh_text_add(lua, ":free()\n");
    }
    gh_text_add(lua, "  dev:launch(module:kernel ");
    add_string(lua, snapshot->kernel->declared->symbol);
    gh_text_add(lua, ", ");
    add_shape(lua, &snapshot->launch);
    gh_text_add(lua, ", table.unpack(arguments))\n  dev:sync()\n");
}

static void add_header(writer *self) {
    const gh_snapshot *snapshot = self->snapshot;
    gh_text text = {0};
    gh_text_printf(&text, "The launch of %s at %s.%s", snapshot->kernel->name, gh_where_in_words(snapshot->label.where),
                   snapshot->findings.count ? " It gave:" : "");
    add_comment(&self->lua, "", text.data);
    gh_text_free(&text);
    GH_EACH (finding, &snapshot->findings) {
        gh_report_describe(*finding, &text);
        add_comment(&self->lua, "  ", text.data);
        gh_text_free(&text);
    }
    const gh_device_info *info = &snapshot->stream->device->info;
    gh_text_add(&self->lua, "local gpu = require \"gpuharness\"\nlocal dev = gpu.device()\n\n");
    gh_text_printf(&self->lua, "gpu.replay({ version = %d, arch = \"sm_%d%d\", seed = 0x%016" PRIx64 "%s }",
                   GH_CAPTURE_VERSION, info->major, info->minor, snapshot->launch.seed,
                   snapshot->label.is_strict ? ", strict = true" : "");
    gh_text_add(&self->lua, ", function(saved)\n");
}

gh_status gh_snapshot_write(const gh_snapshot *snapshot, const char *parent, char **out_path) {
    writer self = {.snapshot = snapshot};
    self.status = make_folder(parent, snapshot->kernel->name, &self.folder);
    name_regions(&self);
    add_header(&self);
    gh_text_printf(&self.lua, "  local module = dev:load \"%s\"\n", write_code(&self));
    add_regions(&self);
    add_launch(&self);
    gh_text_add(&self.lua, "end)\n");
    // It comes last, so a folder that has it is complete.
    write_file(&self, "scenario.lua", self.lua.data, self.lua.length);
    *out_path = gh_format("%s/scenario.lua", self.folder);
    gh_text_free(&self.lua);
    gh_words_free(&self.names);
    free(self.folder);
    return self.status;
}
