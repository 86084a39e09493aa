/*
 * Rewriting a pattern of Rust's regex crate for PCRE2. Only constructs that are known to agree, or
 * that have an exact equivalent, get through. What is merely malformed is left for PCRE2 to refuse.
 */
#include "store/format/filter/pattern.h"

#include <ctype.h>

/* Rust's \w, as the inside of a class. */
#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\x{200c}\\x{200d}"
#define AFTER_WORD "(?<=[" WORD "])"
#define NOT_AFTER_WORD "(?<![" WORD "])"
#define BEFORE_WORD "(?=[" WORD "])"
#define NOT_BEFORE_WORD "(?![" WORD "])"

struct rewrite {
	struct span rest;
	struct buffer *out;
	/* Whether the flag has been named anywhere so far. */
	bool may_ignore_case, may_be_multiline;
};

static const struct {
	const char *name, *outside, *inside; /* a class, where NULL is refused */
} escapes[] = {
	{"w", "[" WORD "]", WORD},
	{"W", "[^" WORD "]", NULL},
	{"s", "\\p{White_Space}", "\\p{White_Space}"},
	{"S", "\\P{White_Space}", "\\P{White_Space}"},
	{"d", "\\d", "\\d"},
	{"D", "\\D", "\\D"},
	{"b{start}", "(?:" NOT_AFTER_WORD BEFORE_WORD ")", NULL},
	{"b{end}", "(?:" AFTER_WORD NOT_BEFORE_WORD ")", NULL},
	{"<", "(?:" NOT_AFTER_WORD BEFORE_WORD ")", NULL},
	{">", "(?:" AFTER_WORD NOT_BEFORE_WORD ")", NULL},
	{"b", "(?" AFTER_WORD NOT_BEFORE_WORD "|" BEFORE_WORD ")", NULL},
	{"B", "(?" AFTER_WORD BEFORE_WORD "|" NOT_BEFORE_WORD ")", NULL},
	{"A", "\\A", NULL},
	{"z", "\\z", NULL},
	{"a", "\\a", "\\a"},
	{"f", "\\f", "\\f"},
	{"n", "\\n", "\\n"},
	{"r", "\\r", "\\r"},
	{"t", "\\t", "\\t"},
	{"v", "\\x0b", "\\x0b"},
};

/* In Rust these are ASCII alone. */
static const char *const posix_classes[][2] = {
	{"[:alnum:]", "0-9A-Za-z"},
	{"[:alpha:]", "A-Za-z"},
	{"[:ascii:]", "\\x00-\\x7f"},
	{"[:blank:]", "\\t\\x20"},
	{"[:cntrl:]", "\\x00-\\x1f\\x7f"},
	{"[:digit:]", "0-9"},
	{"[:graph:]", "!-~"},
	{"[:lower:]", "a-z"},
	{"[:print:]", "\\x20-~"},
	{"[:punct:]", "!-/:-@\\[-`{-~"},
	{"[:space:]", "\\t-\\r\\x20"},
	{"[:upper:]", "A-Z"},
	{"[:word:]", "0-9A-Z_a-z"},
	{"[:xdigit:]", "0-9A-Fa-f"},
};

static int refuse(const char *what, struct error *err)
{
	return error_set(err, EINVAL, "bad pattern: %s is not supported; write it another way",
			 what);
}

static bool is_next(const struct rewrite *rewrite, const char *text)
{
	return rewrite->rest.size >= strlen(text) &&
	       memcmp(rewrite->rest.data, text, strlen(text)) == 0;
}

static struct span take(struct rewrite *rewrite, size_t size)
{
	struct span taken = {rewrite->rest.data, size};

	rewrite->rest = (struct span){rewrite->rest.data + size, rewrite->rest.size - size};
	return taken;
}

static bool skip(struct rewrite *rewrite, const char *text)
{
	return is_next(rewrite, text) && take(rewrite, strlen(text)).size;
}

/* Takes up to `most` characters for which `test` is true. */
static struct span take_while(struct rewrite *rewrite, int (*test)(int), size_t most)
{
	size_t size = 0;

	while (size < rewrite->rest.size && size < most &&
	       test((unsigned char)rewrite->rest.data[size]))
		size++;
	return take(rewrite, size);
}

static int is_name_character(int character)
{
	return isalnum(character) || character == '_';
}

static int is_flag(int character)
{
	return character && strchr("imsU-", character);
}

/* After \x, \u or \U: so many hex digits, or any number in braces. */
static int rewrite_code_point(struct rewrite *rewrite, size_t digits, struct error *err)
{
	bool has_braces = skip(rewrite, "{");
	struct span hex = take_while(rewrite, isxdigit, has_braces ? 8 : digits);

	if (has_braces ? !hex.size || !skip(rewrite, "}") : hex.size != digits)
		return refuse("this form of \\x, \\u or \\U", err);
	buffer_printf(rewrite->out, "\\x{%.*s}", (int)hex.size, hex.data);
	return 0;
}

/* After \p or \P: a general category, or a script. */
static int rewrite_property(struct rewrite *rewrite, char letter, struct error *err)
{
	bool has_braces = skip(rewrite, "{");
	struct span name = take_while(rewrite, is_name_character, has_braces ? 64 : 1);

	if (!name.size || (has_braces && !skip(rewrite, "}")))
		return refuse("this form of \\p", err);
	/* Rust gives a property both cases too, and PCRE2 does not. */
	if (rewrite->may_ignore_case && !span_equal(name, span_of("L")) &&
	    (name.size > 2 || !strchr("NPZ", name.data[0])))
		return refuse("\\p beside the flag i", err);
	/* To PCRE2 a script's bare name also means the characters that it shares with others. */
	buffer_printf(rewrite->out, "\\%c{%s%.*s}", letter, name.size > 2 ? "sc:" : "",
		      (int)name.size, name.data);
	return 0;
}

/* After a backslash. Returns 1 if it stands for a set of characters, and otherwise 0. */
static int rewrite_escape(struct rewrite *rewrite, bool in_class, struct error *err)
{
	if (!rewrite->rest.size)
		return refuse("a backslash at the end", err);
	char letter = rewrite->rest.data[0];

	for (size_t i = 0; i < COUNT_OF(escapes); i++) {
		const char *instead = in_class ? escapes[i].inside : escapes[i].outside;

		if (instead && skip(rewrite, escapes[i].name)) {
			buffer_add_text(rewrite->out, instead);
			return strchr("wWsSdD", letter) != NULL;
		}
	}
	take(rewrite, 1);
	if (letter == 'x' || letter == 'u' || letter == 'U')
		return rewrite_code_point(rewrite, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, err);
	if (letter == 'p' || letter == 'P')
		return rewrite_property(rewrite, letter, err) < 0 ? error_result(err) : 1;
	if (!isascii(letter))
		return refuse("a backslash before a character beyond ASCII", err);
	if (isalnum((unsigned char)letter) || letter == '<' || letter == '>')
		return refuse((char[]){'\\', letter, '\0'}, err);
	buffer_printf(rewrite->out, "\\x%02x", letter);
	return 0;
}

/* One member of a class. Returns 1 if it is a set of characters, and 0 if it is one. */
static int rewrite_member(struct rewrite *rewrite, struct error *err)
{
	if (!rewrite->rest.size)
		return refuse("a [ without its ]", err);
	if (is_next(rewrite, "&&") || is_next(rewrite, "--") || is_next(rewrite, "~~"))
		return refuse("&&, -- or ~~ in a class", err);
	if (skip(rewrite, "\\"))
		return rewrite_escape(rewrite, true, err);
	for (size_t i = 0; i < COUNT_OF(posix_classes); i++) {
		if (skip(rewrite, posix_classes[i][0])) {
			buffer_add_text(rewrite->out, posix_classes[i][1]);
			return 1;
		}
	}
	if (is_next(rewrite, "["))
		return refuse("a class within a class", err);
	if (isascii(rewrite->rest.data[0])) {
		buffer_printf(rewrite->out, "\\x%02x", take(rewrite, 1).data[0]);
		return 0;
	}
	do
		buffer_add_span(rewrite->out, take(rewrite, 1));
	while (rewrite->rest.size && utf8_is_continuation(rewrite->rest.data[0]));
	return 0;
}

/* After a [. A ] that comes first is a member, but cannot start a range, and nor can a -. */
static int rewrite_class(struct rewrite *rewrite, struct error *err)
{
	buffer_add_text(rewrite->out, skip(rewrite, "^") ? "[^" : "[");
	for (bool is_first = true; is_first || !skip(rewrite, "]"); is_first = false) {
		bool is_literal = is_first && (is_next(rewrite, "]") || is_next(rewrite, "-"));
		int from = rewrite_member(rewrite, err);

		if (from < 0)
			return from;
		if (is_next(rewrite, "-]") || is_next(rewrite, "--") || !skip(rewrite, "-"))
			continue;
		buffer_add_text(rewrite->out, "-");
		int to = rewrite_member(rewrite, err);
		if (to < 0)
			return to;
		if (from || to || is_literal)
			return refuse("this range in a class", err);
	}
	buffer_add_text(rewrite->out, "]");
	return 0;
}

/* After a (. Names are dropped, since nothing can refer to them. */
static int rewrite_group(struct rewrite *rewrite, struct error *err)
{
	if (!skip(rewrite, "?")) {
		buffer_add_text(rewrite->out, "(?:");
		return 0;
	}
	if (skip(rewrite, "P<") || skip(rewrite, "<")) {
		if (!take_while(rewrite, is_name_character, SIZE_MAX).size || !skip(rewrite, ">"))
			return refuse("look-behind, or this name of a group,", err);
		buffer_add_text(rewrite->out, "(?:");
		return 0;
	}
	struct span flags = take_while(rewrite, is_flag, 5);
	if (!is_next(rewrite, ":") && !(flags.size && is_next(rewrite, ")")))
		return refuse("look-ahead, or a flag other than i, m, s and U,", err);
	rewrite->may_ignore_case |= memchr(flags.data, 'i', flags.size) != NULL;
	rewrite->may_be_multiline |= memchr(flags.data, 'm', flags.size) != NULL;
	buffer_printf(rewrite->out, "(?%.*s%c", (int)flags.size, flags.data,
		      take(rewrite, 1).data[0]);
	return 0;
}

static bool repeat_is_next(const struct rewrite *rewrite)
{
	return is_next(rewrite, "*") || is_next(rewrite, "+") || is_next(rewrite, "?") ||
	       is_next(rewrite, "{");
}

static int rewrite_repeat(struct rewrite *rewrite, struct error *err)
{
	const char *start = rewrite->rest.data;

	if (take(rewrite, 1).data[0] == '{') {
		bool has_least = take_while(rewrite, isdigit, SIZE_MAX).size > 0;

		if (skip(rewrite, ","))
			take_while(rewrite, isdigit, SIZE_MAX);
		if (!has_least || !skip(rewrite, "}"))
			return refuse("a { that is not {n}, {n,} or {n,m}", err);
	}
	skip(rewrite, "?");
	/* To PCRE2, a++ is possessive. */
	if (repeat_is_next(rewrite))
		return refuse("a repeat of a repeat", err);
	buffer_add(rewrite->out, start, (size_t)(rewrite->rest.data - start));
	return 0;
}

int pattern_from_chroma(struct span source, struct buffer *out, struct error *err)
{
	struct rewrite rewrite = {.rest = source, .out = out};
	int rc = 0;

	buffer_add_text(out, "");
	while (rc >= 0 && rewrite.rest.size) {
		if (skip(&rewrite, "\\"))
			rc = rewrite_escape(&rewrite, false, err);
		else if (skip(&rewrite, "["))
			rc = rewrite_class(&rewrite, err);
		else if (skip(&rewrite, "("))
			rc = rewrite_group(&rewrite, err);
		else if (repeat_is_next(&rewrite))
			rc = rewrite_repeat(&rewrite, err);
		else if (rewrite.may_be_multiline && skip(&rewrite, "^"))
			/* Rust starts a line after a final newline too. Without m, $\n cannot
			 * match. */
			buffer_add_text(out, "(?:^|(?<=$\\n))");
		else
			buffer_add_span(out, take(&rewrite, 1));
	}
	return rc < 0 ? rc : buffer_check(out, err);
}
