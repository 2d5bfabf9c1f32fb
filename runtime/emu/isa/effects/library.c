#include <locale.h>
#include <stdio.h>

#include "runtime/base/paths.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/heap_calls.h"
#include "runtime/emu/isa/effects/library.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_STRING_BYTES = 1 << 20, MAX_FIELD_WIDTH = 1 << 12 };

// One thread's call.
typedef struct caller {
    emu_warp *warp;
    const emu_instruction *call;
    unsigned lane;
    uint64_t next_value; // the address of what printf has yet to print
    uint32_t values_taken;
} caller;

static uint64_t argument(const caller *c, unsigned word, unsigned words) {
    uint64_t value = 0;
    for (unsigned i = 0; i < words; i++) {
        emu_operand operand = c->call->operands[c->call->result_count + word + i];
        emu_require_defined(c->warp, c->call, operand, emu_lane_bit(c->lane), "is printed");
        value |= emu_value(c->warp->frame, operand, c->lane) << 32 * i;
    }
    return value;
}

// 0 once the launch has ended.
static uint64_t read_memory(const caller *c, uint64_t address, uint32_t size) {
    emu_access access;
    emu_payload payload;
    uint64_t value = 0;
    if (c->warp->worker->stopped) return 0;
    emu_access_begin(&access, c->warp, c->call, emu_lane_bit(c->lane),
                     (emu_operand){.offset = 0, .bank = EMU_CONSTANTS, .bits = 32}, 0);
    emu_access_shape(&access, PTX_GENERIC, EMU_READ, size);
    emu_payload_init(&payload);
    access.address[c->lane] = address;
    access.loaded = &payload;
    if (!emu_access_run(&access)) return 0;
    if (payload.undefined)
        emu_report_use(c->warp, emu_access_witness(&access, c->lane), payload.origins[c->lane], "is printed");
    memcpy(&value, payload.bytes + c->lane * size, size);
    return value;
}

static char *read_string(const caller *c, uint64_t address, size_t limit) {
    gh_text text = {0};
    if (!address) return gh_copy_string("(null)");
    for (char byte; text.length < limit && (byte = (char)read_memory(c, address + text.length, 1));)
        gh_text_add_bytes(&text, &byte, 1);
    return gh_text_take(&text);
}

static uint64_t take_value(caller *c, uint32_t size) {
    uint64_t address = gh_round_up(c->next_value, size);
    c->next_value = address + size;
    c->values_taken++;
    return read_memory(c, address, size);
}

static int take_number(caller *c, const char **format) {
    int64_t number = 0;
    if (**format == '*') {
        number = (int32_t)take_value(c, sizeof(int32_t));
        ++*format;
    }
    for (; **format >= '0' && **format <= '9'; ++*format)
        number = GH_MIN(number * 10 + **format - '0', MAX_FIELD_WIDTH);
    return (int)GH_MAX(GH_MIN(number, MAX_FIELD_WIDTH), -MAX_FIELD_WIDTH);
}

typedef struct conversion {
    char host_format[16]; // "%", the flags and "*.*"
    int width, precision;
    unsigned bits; // of an integer
    char letter;
} conversion;

static conversion parse_conversion(caller *c, const char **format) {
    conversion found = {.host_format = "%", .precision = -1, .bits = 32};
    size_t length = 1;
    for (; **format && strchr("-+ #0", **format); ++*format) {
        if (!strchr(found.host_format, **format)) found.host_format[length++] = **format;
    }
    memcpy(found.host_format + length, "*.*", sizeof "*.*");
    found.width = take_number(c, format);
    if (**format == '.') {
        ++*format;
        found.precision = take_number(c, format);
    }
    for (; **format && strchr("hlLzjt", **format); ++*format)
        found.bits = **format == 'h' ? GH_MAX(found.bits / 2, 8) : 64;
    found.letter = **format;
    if (found.letter) ++*format;
    return found;
}

static void print_integer(caller *c, const conversion *how, const char *format, gh_text *out) {
    uint64_t value = take_value(c, how->bits == 64 ? 8 : 4) & UINT64_MAX >> (64 - how->bits);
    uint64_t sign = how->letter == 'd' || how->letter == 'i' ? UINT64_C(1) << (how->bits - 1) : 0;
    gh_text_printf(out, format, how->width, how->precision, (long long)((value ^ sign) - sign));
}

// Returns false for a conversion that printf does not have.
static bool print_value(caller *c, const conversion *how, gh_text *out) {
    char format[sizeof how->host_format + 4];
    if (!how->letter || !strchr("diouxXeEfFgGaAcsp", how->letter)) return false;
    bool is_integer = strchr("diouxX", how->letter);
    snprintf(format, sizeof format, "%s%s%c", how->host_format, is_integer ? "ll" : "", how->letter);
    if (is_integer) {
        print_integer(c, how, format, out);
    } else if (how->letter == 'c') {
        gh_text_printf(out, strchr(format, '-') ? "%-*c" : "%*c", how->width, (int)(uint8_t)take_value(c, 4));
    } else if (how->letter == 'p') {
        gh_text_printf(out, strchr(format, '-') ? "%-#*llx" : "%#*llx", how->width,
                       (unsigned long long)take_value(c, 8));
    } else if (how->letter == 's') {
        char *string = read_string(c, take_value(c, 8), how->precision < 0 ? MAX_STRING_BYTES : (size_t)how->precision);
        gh_text_printf(out, strchr(format, '-') ? "%-*s" : "%*s", how->width, string);
        free(string);
    } else {
        uint64_t bits = take_value(c, sizeof(double));
        double value;
        memcpy(&value, &bits, sizeof value);
        gh_text_printf(out, format, how->width, how->precision, value);
    }
    return true;
}

static void print_formatted(caller *c, const char *format, gh_text *out) {
    for (const char *percent; (percent = strchr(format, '%'));) {
        gh_text_add_bytes(out, format, (size_t)(percent - format));
        format = percent + 1;
        conversion how = parse_conversion(c, &format);
        if (!print_value(c, &how, out))
            gh_text_add_bytes(out, percent, how.letter == '%' ? 1 : (size_t)(format - percent));
    }
    gh_text_add(out, format);
}

static bool print(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    gh_text text = {0};
    locale_t previous = uselocale(gh_c_locale());
    EMU_EACH_OF (lane, lanes) {
        caller c = {warp, call, lane, 0, 0};
        c.next_value = argument(&c, 2, 2);
        char *format = read_string(&c, argument(&c, 0, 2), MAX_STRING_BYTES);
        print_formatted(&c, format, &text);
        free(format);
        if (call->result_count) emu_set_uniform(warp, call->operands[0], c.values_taken, emu_lane_bit(lane));
    }
    uselocale(previous);
    const emu_watcher *watcher = warp->worker->launch->machine->memory.watcher;
    if (!warp->worker->stopped && !(watcher && watcher->silences)) fwrite(text.data, 1, text.length, stdout);
    fflush(stdout);
    gh_text_free(&text);
    warp->worker->changes++;
    return !warp->worker->stopped;
}

static bool fail_assertion(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    caller c = {warp, call, emu_first_lane(lanes), 0, 0};
    char *condition = read_string(&c, argument(&c, 0, 2), MAX_STRING_BYTES),
         *file = read_string(&c, argument(&c, 2, 2), MAX_STRING_BYTES);
    char *function = read_string(&c, argument(&c, 5, 2), MAX_STRING_BYTES);
    emu_stop_at(warp, call, c.lane,
                gh_fail(GH_DEVICE_ASSERT, "`%s` is false, in %s at %s:%u", condition, function,
                        gh_path_for_display(file), (uint32_t)argument(&c, 4, 1)));
    free(condition);
    free(file);
    free(function);
    return false;
}

emu_action *emu_library_function(emu_decoder *decoder, const char *name, size_t results, size_t arguments) {
    if (!strcmp(name, "__assertfail") && results == 0 && arguments == 9) return fail_assertion;
    if (strcmp(name, "vprintf") || results > 1 || arguments != 4)
        return emu_heap_function(decoder, name, results, arguments);
    decoder->builder->program->order_matters = true;
    return print;
}
