#include "store/format/json/grammar.h"

#include "store/format/json/number_run.h"
#include "store/format/json/words.h"

#include <ctype.h>

/* What comes next. The states up to AFTER_VALUE allow white space. */
enum {
	VALUE,
	FIRST_ELEMENT,
	FIRST_KEY,
	KEY,
	COLON,
	AFTER_VALUE,
	STRING,
	CHARACTER_TAIL,
	ESCAPE,
	HEX,
	LITERAL,
	AFTER_MINUS,
	AFTER_ZERO,
	INTEGER,
	AFTER_POINT,
	FRACTION,
	AFTER_E,
	AFTER_E_SIGN,
	EXPONENT,
};

/* Each step looks at one byte, and gives NULL or the reason why it cannot be there. */
static const char too_deep[] = "too deep";
static const char not_a_value[] =
	"expected a value: a finite number, a string in double quotes, true, false, null, [ or {";
static const char not_utf8[] = "the text is not valid UTF-8 or UTF-16; convert it to UTF-8";
static const char lone_surrogate[] = "a \\u escape is half of a surrogate pair; write both halves";

static const char *move_to(struct grammar *grammar, int state)
{
	grammar->state = state;
	return NULL;
}

static const char *open_level(struct grammar *grammar, bool object)
{
	if (grammar->depth == LIMIT_NESTING)
		return too_deep;
	grammar->in_object[++grammar->depth] = object;
	return move_to(grammar, object ? FIRST_KEY : FIRST_ELEMENT);
}

static const char *close_level(struct grammar *grammar)
{
	grammar->depth--;
	return move_to(grammar, AFTER_VALUE);
}

static const char *step_value(struct grammar *grammar, char c)
{
	if (c == '{' || c == '[')
		return open_level(grammar, c == '{');
	if (c == '"') {
		grammar->in_key = false;
		return move_to(grammar, STRING);
	}
	if (c == 't' || c == 'f' || c == 'n') {
		grammar->literal = c == 't' ? "rue" : c == 'f' ? "alse" : "ull";
		return move_to(grammar, LITERAL);
	}
	if (c == '-')
		return move_to(grammar, AFTER_MINUS);
	return is_digit(c) ? move_to(grammar, c == '0' ? AFTER_ZERO : INTEGER) : not_a_value;
}

static const char *step_key(struct grammar *grammar, char c)
{
	if (c != '"')
		return "expected a member's name in double quotes";
	grammar->in_key = true;
	return move_to(grammar, STRING);
}

static const char *step_after_value(struct grammar *grammar, char c)
{
	bool object = grammar->in_object[grammar->depth];

	if (c == ',')
		return move_to(grammar, object ? KEY : VALUE);
	if (c == (object ? '}' : ']'))
		return close_level(grammar);
	return object ? "expected a comma or }" : "expected a comma or ]";
}

/* The bounds on the second byte rule out overlong forms, surrogates and what is past U+10FFFF. */
static const char *start_character(struct grammar *grammar, unsigned char c)
{
	if (c < 0xc2 || c > 0xf4)
		return not_utf8;
	grammar->pending = 1U + (c >= 0xe0) + (c >= 0xf0);
	grammar->lowest = c == 0xe0 ? 0xa0 : c == 0xf0 ? 0x90 : 0x80;
	grammar->highest = c == 0xed ? 0x9f : c == 0xf4 ? 0x8f : 0xbf;
	return move_to(grammar, CHARACTER_TAIL);
}

static const char *step_character_tail(struct grammar *grammar, unsigned char c)
{
	if (c < grammar->lowest || c > grammar->highest)
		return not_utf8;
	grammar->lowest = 0x80;
	grammar->highest = 0xbf;
	return move_to(grammar, --grammar->pending ? CHARACTER_TAIL : STRING);
}

static const char *step_string(struct grammar *grammar, unsigned char c)
{
	if (c == '\\')
		return move_to(grammar, ESCAPE);
	if (grammar->wants_low_surrogate)
		return lone_surrogate;
	if (c == '"')
		return move_to(grammar, grammar->in_key ? COLON : AFTER_VALUE);
	if (c == '\n' || c == '\r')
		return "the line ends inside a string; close it, or write the line break as \\n";
	if (c < ' ')
		return "a string has a raw control byte; write it as an escape, such as \\t";
	return c < 0x80 ? NULL : start_character(grammar, c);
}

static const char *step_escape(struct grammar *grammar, char c)
{
	if (c == 'u') {
		grammar->pending = 4;
		grammar->unit = 0;
		return move_to(grammar, HEX);
	}
	if (grammar->wants_low_surrogate)
		return lone_surrogate;
	if (c == '\0' || !strchr("\"\\/bfnrt", c))
		return "a string has an unknown escape; write a backslash as \\\\";
	return move_to(grammar, STRING);
}

static const char *step_hex(struct grammar *grammar, char c)
{
	if (!isxdigit((unsigned char)c))
		return "expected four hex digits after \\u";
	grammar->unit =
		grammar->unit * 16 + (unsigned)(is_digit(c) ? c - '0' : (c | 0x20) - 'a' + 10);
	if (--grammar->pending)
		return NULL;
	if (((grammar->unit & 0xfc00) == 0xdc00) != grammar->wants_low_surrogate)
		return lone_surrogate;
	grammar->wants_low_surrogate = (grammar->unit & 0xfc00) == 0xd800;
	return move_to(grammar, STRING);
}

static const char *step_literal(struct grammar *grammar, char c)
{
	if (c != *grammar->literal++)
		return not_a_value;
	return move_to(grammar, *grammar->literal ? LITERAL : AFTER_VALUE);
}

/* Whether a number is whole, and this byte is not part of it. */
static bool ends_number(int state, char c)
{
	if (state != AFTER_ZERO && state != INTEGER && state != FRACTION && state != EXPONENT)
		return false;
	return !is_digit(c) && (state == EXPONENT || (c | 0x20) != 'e') &&
	       (state > INTEGER || c != '.');
}

static const char *step_number(struct grammar *grammar, char c)
{
	int state = grammar->state;

	if (state == AFTER_E && (c == '+' || c == '-'))
		return move_to(grammar, AFTER_E_SIGN);
	if (state == AFTER_ZERO || state == INTEGER || state == FRACTION || state == EXPONENT) {
		if (!is_digit(c))
			return move_to(grammar, c == '.' ? AFTER_POINT : AFTER_E);
		return state == AFTER_ZERO ? "a number has a leading zero; leave it out" : NULL;
	}
	if (!is_digit(c))
		return "expected a digit; numbers must be finite and written in full";
	if (state == AFTER_MINUS)
		return move_to(grammar, c == '0' ? AFTER_ZERO : INTEGER);
	return move_to(grammar, state == AFTER_POINT ? FRACTION : EXPONENT);
}

static const char *step(struct grammar *grammar, char c)
{
	switch (grammar->state) {
	case VALUE:
		return step_value(grammar, c);
	case FIRST_ELEMENT:
		return c == ']' ? close_level(grammar) : step_value(grammar, c);
	case FIRST_KEY:
		return c == '}' ? close_level(grammar) : step_key(grammar, c);
	case KEY:
		return step_key(grammar, c);
	case COLON:
		return c == ':' ? move_to(grammar, VALUE)
				: "expected a colon after a member's name";
	case AFTER_VALUE:
		return step_after_value(grammar, c);
	case STRING:
		return step_string(grammar, (unsigned char)c);
	case CHARACTER_TAIL:
		return step_character_tail(grammar, (unsigned char)c);
	case ESCAPE:
		return step_escape(grammar, c);
	case HEX:
		return step_hex(grammar, c);
	case LITERAL:
		return step_literal(grammar, c);
	default:
		return step_number(grammar, c);
	}
}

/* Skips bytes that leave the state as it is, and that hold no line break. */
static const char *skip_run(const struct grammar *grammar, const char *at, const char *end)
{
	if (grammar->state == STRING && !grammar->wants_low_surrogate)
		return skip_plain(at, end, true);
	if (grammar->state == VALUE && grammar->depth && !grammar->in_object[grammar->depth] &&
	    (is_digit(*at) || *at == '-'))
		return number_run_skip(at, end);
	return at;
}

static void advance(struct grammar *grammar, struct span *text, size_t size)
{
	grammar->column += size;
	text->data += size;
	text->size -= size;
}

void grammar_pass(struct grammar *grammar, struct span *text, size_t size)
{
	for (; size; size--) {
		bool line_ends = *text->data == '\n';
		advance(grammar, text, 1);
		if (line_ends) {
			grammar->line++;
			grammar->column = 0;
		}
	}
}

int grammar_fail(const struct grammar *grammar, const char *reason, struct error *err)
{
	return error_set(err, EINVAL, "bad JSON at line %zu, column %zu: %s", grammar->line + 1,
			 grammar->column + 1, reason);
}

int grammar_take(struct grammar *grammar, struct span *text, struct error *err)
{
	while (text->size) {
		const char *stop = skip_run(grammar, text->data, text->data + text->size);
		advance(grammar, text, (size_t)(stop - text->data));
		if (text->size == 0)
			break;

		if (ends_number(grammar->state, *stop)) {
			grammar->state = AFTER_VALUE;
		} else {
			bool blank = grammar->state <= AFTER_VALUE && is_blank(*stop);
			const char *reason = blank ? NULL : step(grammar, *stop);
			if (reason == too_deep)
				return error_set(
					err, EFBIG,
					"the JSON at line %zu has more than %d levels of nesting; flatten it",
					grammar->line + 1, LIMIT_NESTING);
			if (reason)
				return grammar_fail(grammar, reason, err);
			grammar_pass(grammar, text, 1);
		}
		if (grammar->state == AFTER_VALUE && grammar->depth == 0) {
			grammar->state = VALUE;
			return 1;
		}
	}
	return 0;
}

int grammar_check(struct span text, struct error *err)
{
	struct grammar grammar = {0};
	struct span space = span_of(" "); /* a number ends only at the byte after it */
	int rc = grammar_take(&grammar, &text, err);

	if (rc == 0)
		rc = grammar_take(&grammar, &space, err);
	if (rc < 0)
		return rc;
	if (rc == 0)
		return error_set(err, EINVAL, "the JSON stops early; close every string, [ and {");
	while (text.size && is_blank(*text.data))
		grammar_pass(&grammar, &text, 1);
	return text.size ? grammar_fail(&grammar, "expected nothing after the value", err) : 0;
}

bool parses_as_json(struct span text)
{
	struct error ignored;

	return grammar_check(text, &ignored) == 0;
}
