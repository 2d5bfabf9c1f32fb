// Constant expressions, with the operators of C and the manual's rules for their types.
#include "runtime/ptx/parser.h"

typedef struct constant {
    int kind; // that of a token for such a number
    union {
        uint64_t bits;
        int64_t integer;
        double real;
    };
} constant;

static constant parse_conditional(ptx_parser *p);
static constant parse_unary(ptx_parser *p);

static constant truth(bool value) { return (constant){TOKEN_SIGNED, .bits = value}; }

static bool is_integer(constant value) { return value.kind == TOKEN_SIGNED || value.kind == TOKEN_UNSIGNED; }

static constant require_integer(ptx_parser *p, const ptx_token *place, constant value) {
    if (!is_integer(value)) ptx_fail(p, place, "an integer is needed here");
    return value;
}

// Bounds the recursion of `rule`.
static constant nested(ptx_parser *p, constant (*rule)(ptx_parser *)) {
    if (p->expression_depth == PTX_MAX_NESTING) {
        ptx_fail(p, &p->token, "this expression nests more than %d deep", PTX_MAX_NESTING);
        return truth(false);
    }
    p->expression_depth++;
    constant value = rule(p);
    p->expression_depth--;
    return value;
}

// parenthesised = "(" (".s64" | ".u64") ")" unary | "(" conditional ")"
static constant parse_parenthesised(ptx_parser *p) {
    ptx_token open = ptx_advance(p);
    int cast = ptx_accept_word(p, ".s64") ? TOKEN_SIGNED : ptx_accept_word(p, ".u64") ? TOKEN_UNSIGNED : 0;
    constant value = cast ? truth(false) : nested(p, parse_conditional);
    ptx_expect(p, ')');
    return cast ? (constant){cast, .bits = require_integer(p, &open, nested(p, parse_unary)).bits} : value;
}

static constant negate(constant value) {
    if (is_integer(value))
        value.bits = -value.bits;
    else
        value.bits ^= UINT64_C(1) << (value.kind == TOKEN_F32 ? 31 : 63);
    return value;
}

// unary = number | "WARP_SZ" | parenthesised | ("+" | "-" | "!" | "~") unary
static constant parse_unary(ptx_parser *p) {
    ptx_token token = p->token;
    if (token.kind >= TOKEN_SIGNED && token.kind <= TOKEN_F64)
        return (constant){token.kind, .bits = ptx_advance(p).bits};
    if (token.kind == '(') return parse_parenthesised(p);
    if (ptx_accept_word(p, "WARP_SZ")) return (constant){TOKEN_SIGNED, .bits = 32};
    if (ptx_accept(p, '+')) return nested(p, parse_unary);
    if (ptx_accept(p, '-')) return negate(nested(p, parse_unary));
    if (ptx_accept(p, '!')) return truth(!require_integer(p, &token, nested(p, parse_unary)).bits);
    if (ptx_accept(p, '~'))
        return (constant){TOKEN_UNSIGNED, .bits = ~require_integer(p, &token, nested(p, parse_unary)).bits};
    ptx_fail_expecting(p, "a value");
    return truth(false);
}

// 0 for what is not a binary operator.
static int precedence(int kind) {
    switch (kind) {
    case '*':
    case '/':
    case '%': return 10;
    case '+':
    case '-': return 9;
    case TOKEN_SHIFT_LEFT:
    case TOKEN_SHIFT_RIGHT: return 8;
    case '<':
    case '>':
    case TOKEN_AT_MOST:
    case TOKEN_AT_LEAST: return 7;
    case TOKEN_EQUAL:
    case TOKEN_UNEQUAL: return 6;
    case '&': return 5;
    case '^': return 4;
    case '|': return 3;
    case TOKEN_AND: return 2;
    case TOKEN_OR: return 1;
    default: return 0;
    }
}

static bool is_comparison(int kind) {
    return precedence(kind) == precedence('<') || precedence(kind) == precedence(TOKEN_EQUAL);
}

static constant compare(int kind, bool less, bool equal, bool greater) {
    switch (kind) {
    case '<': return truth(less);
    case '>': return truth(greater);
    case TOKEN_AT_MOST: return truth(less || equal);
    case TOKEN_AT_LEAST: return truth(greater || equal);
    default: return truth(equal == (kind == TOKEN_EQUAL));
    }
}

static constant combine_reals(ptx_parser *p, const ptx_token *sign, double a, double b) {
    if (is_comparison(sign->kind)) return compare(sign->kind, (a < b), a == b, (a > b));
    switch (sign->kind) {
    case '+': return (constant){TOKEN_F64, .real = a + b};
    case '-': return (constant){TOKEN_F64, .real = a - b};
    case '*': return (constant){TOKEN_F64, .real = a * b};
    case '/': return (constant){TOKEN_F64, .real = a / b};
    default: ptx_fail(p, sign, "\"%.*s\" takes integers", PTX_SHOW(*sign)); return truth(false);
    }
}

static constant divide(ptx_parser *p, const ptx_token *sign, int kind, constant a, constant b) {
    if (!b.bits) {
        ptx_fail(p, sign, "division by zero");
        return a;
    }
    if (sign->kind == '%') return (constant){TOKEN_UNSIGNED, .bits = a.bits % b.bits};
    if (kind == TOKEN_UNSIGNED) return (constant){kind, .bits = a.bits / b.bits};
    return b.integer == -1 ? negate(a) : (constant){kind, .integer = a.integer / b.integer};
}

static constant shift(int direction, constant a, uint64_t count) {
    if (direction == TOKEN_SHIFT_RIGHT && a.kind == TOKEN_SIGNED)
        a.integer >>= GH_MIN(count, 63u);
    else if (count > 63)
        a.bits = 0;
    else
        a.bits = direction == TOKEN_SHIFT_LEFT ? a.bits << count : a.bits >> count;
    return a;
}

static constant combine_integers(ptx_parser *p, const ptx_token *sign, constant a, constant b) {
    int kind = a.kind == b.kind ? a.kind : TOKEN_UNSIGNED;
    bool less = kind == TOKEN_SIGNED ? a.integer < b.integer : a.bits < b.bits;
    switch (sign->kind) {
    case '+': return (constant){kind, .bits = a.bits + b.bits};
    case '-': return (constant){kind, .bits = a.bits - b.bits};
    case '*': return (constant){kind, .bits = a.bits * b.bits};
    case '&': return (constant){kind, .bits = a.bits & b.bits};
    case '^': return (constant){kind, .bits = a.bits ^ b.bits};
    case '|': return (constant){kind, .bits = a.bits | b.bits};
    case '/':
    case '%': return divide(p, sign, kind, a, b);
    case TOKEN_SHIFT_LEFT:
    case TOKEN_SHIFT_RIGHT: return shift(sign->kind, a, b.bits);
    case TOKEN_AND: return truth(a.bits && b.bits);
    case TOKEN_OR: return truth(a.bits || b.bits);
    default: return compare(sign->kind, less, a.bits == b.bits, !less && a.bits != b.bits);
    }
}

// binary = unary (operator unary)*, for operators that bind more tightly than `floor`
static constant parse_binary(ptx_parser *p, int floor) {
    constant left = parse_unary(p);
    while (precedence(p->token.kind) > floor) {
        ptx_token sign = ptx_advance(p);
        constant right = parse_binary(p, precedence(sign.kind));
        if (is_integer(left) && is_integer(right))
            left = combine_integers(p, &sign, left, right);
        else if (left.kind == TOKEN_F64 && right.kind == TOKEN_F64)
            left = combine_reals(p, &sign, left.real, right.real);
        else
            ptx_fail(p, &sign, "\"%.*s\" takes two integers or two doubles", PTX_SHOW(sign));
    }
    return left;
}

// conditional = binary ("?" conditional ":" conditional)?
static constant parse_conditional(ptx_parser *p) {
    constant condition = parse_binary(p, 0);
    if (p->token.kind != '?') return condition;
    ptx_token mark = ptx_advance(p);
    constant yes = nested(p, parse_conditional);
    ptx_expect(p, ':');
    constant no = nested(p, parse_conditional);
    constant chosen = require_integer(p, &mark, condition).bits ? yes : no;
    if (is_integer(yes) && is_integer(no) && yes.kind != no.kind) chosen.kind = TOKEN_UNSIGNED;
    return chosen;
}

ptx_operand ptx_parse_constant(ptx_parser *p) {
    constant value = parse_conditional(p);
    ptx_operand_kind real_kind = value.kind == TOKEN_F32 ? PTX_OPERAND_F32 : PTX_OPERAND_F64;
    return (ptx_operand){.kind = is_integer(value) ? PTX_OPERAND_INTEGER : real_kind, .bits = value.bits};
}

uint64_t ptx_parse_integer(ptx_parser *p) {
    ptx_token start = p->token;
    return require_integer(p, &start, parse_conditional(p)).bits;
}

int64_t ptx_parse_offset(ptx_parser *p) {
    return p->token.kind == '+' || p->token.kind == '-' ? (int64_t)ptx_parse_integer(p) : 0;
}
