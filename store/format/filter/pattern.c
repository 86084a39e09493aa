/*
 * PCRE2's match limit starts again at each position in the text, so by itself it lets a pattern
 * that is slow everywhere run for hours. A callout at the start of each attempt therefore also
 * watches the processor time of the whole match. Many matches that are each just within these
 * limits would still take hours, so what they take beyond a fair share adds up, to a limit too.
 */
#include "store/format/filter/pattern.h"

#include "index/base/clock.h"
#include "store/format/json/limits.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdatomic.h>
#include <stdlib.h>

#define OPTIONS (PCRE2_UTF | PCRE2_UCP | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C)

/* Each limit has a part that grows with the text, so that a sound pattern works on any document. */
#define STEP_LIMIT(size) (2000000 + 8 * (size))
#define NANOSECOND_LIMIT(size) (500000000 + 100 * (int64_t)(size))
#define FAIR_NANOSECONDS(size) (20000 + 1000 * (int64_t)(size))
#define DEBT_LIMIT ((int64_t)3000000000)
#define MATCHES_TIMED 256 /* after a slow one */
#define BACKTRACKING_MEMORY ((size_t)64 << 20)

/* The insides of character classes: PCRE2's \w with marks and connectors, and all the rest. */
#define WORD "\\w\\p{M}\\p{Pc}"
#define NOT_WORD "\\p{C}\\p{Z}\\p{S}\\p{Pd}\\p{Ps}\\p{Pe}\\p{Pi}\\p{Pf}\\p{Po}"

struct pattern {
	pcre2_code *code;
	/* Threads that share it may lose one another's updates, which only delays the refusal. */
	_Atomic int64_t debt;
	atomic_int to_time;
};

/* What to write for a backslash and this letter, or NULL to keep them. */
static const char *replacement(char letter, bool in_class)
{
	if (letter == 'w')
		return in_class ? WORD : "[" WORD "]";
	if (letter == 'W')
		return in_class ? NOT_WORD : "[^" WORD "]";
	if (letter == 'b' && !in_class)
		return "(?(?<=[" WORD "])(?![" WORD "])|(?=[" WORD "]))";
	if (letter == 'B' && !in_class)
		return "(?(?<=[" WORD "])(?=[" WORD "])|(?![" WORD "]))";
	return NULL;
}

static bool starts_with(struct span text, const char *start)
{
	return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* The size up to and including `end`, or `otherwise` if there is none. */
static size_t size_through(struct span text, const char *end, size_t otherwise)
{
	const char *found = memmem(text.data, text.size, end, strlen(end));

	return found ? (size_t)(found - text.data) + strlen(end) : otherwise;
}

/*
 * The size of the next piece of a valid pattern in which no backslash or bracket can start another.
 */
static size_t token_size(struct span rest, bool *in_class)
{
	if (starts_with(rest, "\\Q"))
		return size_through(rest, "\\E", rest.size);
	if (rest.data[0] == '\\')
		return starts_with(rest, "\\c") ? 3 : 2;
	if (*in_class) {
		*in_class = rest.data[0] != ']';
		size_t size = starts_with(rest, "[:") ? size_through(rest, "]", 1) : 1;
		return size > 3 && rest.data[size - 2] == ':' ? size : 1;
	}
	if (starts_with(rest, "(?#"))
		return size_through(rest, ")", rest.size);
	if (rest.data[0] != '[')
		return 1;
	*in_class = true;
	return starts_with(rest, "[^]") ? 3 : starts_with(rest, "[]") ? 2 : 1;
}

/* Copies `size` bytes, or writes `instead`, and moves past them. */
static void transfer(struct buffer *out, struct span *rest, size_t size, const char *instead)
{
	if (size > rest->size)
		size = rest->size;
	buffer_add_span(out, instead ? span_of(instead) : (struct span){rest->data, size});
	rest->data += size;
	rest->size -= size;
}

/* Adds the callout, and makes combining marks part of words. */
static void rewrite(struct span rest, struct buffer *out)
{
	bool in_class = false;

	/* Settings such as (*CRLF) must stay first. */
	while (starts_with(rest, "(*") && rest.size > 2 && rest.data[2] >= 'A' &&
	       rest.data[2] <= 'Z')
		transfer(out, &rest, size_through(rest, ")", rest.size), NULL);
	buffer_add_text(out, "(?C)");
	while (rest.size) {
		const char *instead = rest.size > 1 && rest.data[0] == '\\'
					      ? replacement(rest.data[1], in_class)
					      : NULL;
		transfer(out, &rest, token_size(rest, &in_class), instead);
	}
}

/* An error names a position only if that is one in what the user wrote. */
static int compile(struct span source, bool rewritten, pcre2_code **code, struct error *err)
{
	PCRE2_UCHAR message[160];
	PCRE2_SIZE offset;
	int cause;

	*code = pcre2_compile((PCRE2_SPTR)source.data, source.size, OPTIONS, &cause, &offset, NULL);
	if (*code)
		return 0;
	if (cause == PCRE2_ERROR_HEAP_FAILED)
		return error_nomem(err);
	pcre2_get_error_message(cause, message, sizeof(message));
	if (rewritten)
		return error_set(err, EINVAL, "bad pattern: %s; simplify it", (char *)message);
	return error_set(err, EINVAL, "bad pattern at byte %zu: %s; use $contains for plain text",
			 offset, (char *)message);
}

int pattern_create(struct span source, struct pattern **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer rewritten = {0};
	pcre2_code *code;

	if (source.size > LIMIT_PATTERN)
		return error_set(err, EFBIG, "the pattern is longer than %zu KiB; shorten it",
				 LIMIT_PATTERN >> 10);
	int rc = compile(source, false, &code, err);
	if (rc < 0)
		return rc;
	pcre2_code_free(code);
	rewrite(source, &rewritten);
	rc = rewritten.failed ? error_nomem(err)
			      : compile(buffer_span(&rewritten), true, &code, err);
	if (rc < 0)
		return rc;

	struct pattern *pattern = calloc(1, sizeof(*pattern));
	if (!pattern) {
		pcre2_code_free(code);
		return error_nomem(err);
	}
	/* Where there is no JIT, or it fails, matching falls back on the interpreter. */
	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
	pattern->code = code;
	*out = pattern;
	return 0;
}

int pattern_create_from_glob(struct span glob, struct pattern **out, struct error *err)
{
	PCRE2_UCHAR *source = NULL;
	PCRE2_SIZE size = 0;
	int rc =
		pcre2_pattern_convert((PCRE2_SPTR)glob.data, glob.size,
				      PCRE2_CONVERT_GLOB | PCRE2_CONVERT_UTF, &source, &size, NULL);

	if (rc == PCRE2_ERROR_NOMEMORY)
		return error_nomem(err);
	if (rc != 0)
		return error_set(
			err, EINVAL,
			"bad glob at byte %zu; close each [, put ranges in order, and write \\\\ before a plain * ? [ or \\\\",
			size);
	rc = pattern_create((struct span){(const char *)source, size}, out, err);
	pcre2_converted_pattern_free(source);
	return rc;
}

void pattern_destroy(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_code_free(pattern->code);
	free(pattern);
}

size_t pattern_memory(const struct pattern *pattern)
{
	size_t compiled = 0;
	size_t machine_code = 0;

	if (pattern) {
		pcre2_pattern_info(pattern->code, PCRE2_INFO_SIZE, &compiled);
		pcre2_pattern_info(pattern->code, PCRE2_INFO_JITSIZE, &machine_code);
	}
	return compiled + machine_code;
}

struct watch {
	int64_t allowance;
	int64_t tick;	  /* of the coarse clock, when it was last read */
	int64_t deadline; /* in processor time; 0 until the first tick has passed */
};

/* Processor time does not run on while the machine is busy, but reading it is a system call: so
 * once a tick. */
static int check_time(pcre2_callout_block *block, void *context)
{
	struct watch *watch = context;
	int64_t tick = clock_nanoseconds(CLOCK_MONOTONIC_COARSE);

	if (tick == watch->tick)
		return 0;
	watch->tick = tick;

	int64_t used = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
	if (!watch->deadline)
		watch->deadline = used + watch->allowance;
	return used > watch->deadline ? PCRE2_ERROR_MATCHLIMIT : 0;
}

/* Gives PCRE2's result. */
static int run(const pcre2_code *code, struct span text, pcre2_match_data *data,
	       pcre2_match_context *context)
{
	struct watch watch = {.allowance = NANOSECOND_LIMIT(text.size),
			      .tick = clock_nanoseconds(CLOCK_MONOTONIC_COARSE)};

	pcre2_set_callout(context, check_time, &watch);
	pcre2_set_match_limit(context, (uint32_t)STEP_LIMIT(text.size));
	pcre2_set_heap_limit(context, BACKTRACKING_MEMORY >> 10);
	int rc = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, 0, data, context);
	if (rc != PCRE2_ERROR_JIT_STACKLIMIT)
		return rc;

	/*
	 * Few matches outgrow the 32 KiB on the thread's own stack, so only they pay for a mapping.
	 */
	pcre2_jit_stack *stack =
		pcre2_jit_stack_create(BACKTRACKING_MEMORY / 64, BACKTRACKING_MEMORY, NULL);
	if (!stack)
		return PCRE2_ERROR_NOMEMORY;
	pcre2_jit_stack_assign(context, NULL, stack);
	rc = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, 0, data, context);
	pcre2_jit_stack_free(stack);
	return rc;
}

/* The wall clock, which is cheap to read, only tells when to start counting processor time. */
static int run_on_account(struct pattern *pattern, struct span text, pcre2_match_data *data,
			  pcre2_match_context *context)
{
	int to_time = pattern->to_time;
	clockid_t clock = to_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
	int64_t due = clock_nanoseconds(clock) + FAIR_NANOSECONDS(text.size);
	int rc = run(pattern->code, text, data, context);
	int64_t late = clock_nanoseconds(clock) - due;

	if (late > 0 || to_time)
		pattern->to_time = late > 0 ? MATCHES_TIMED : to_time - 1;
	if (!to_time)
		return rc;

	int64_t debt = pattern->debt + late;
	pattern->debt = debt < 0 || debt > DEBT_LIMIT ? 0 : debt;
	return debt > DEBT_LIMIT ? PCRE2_ERROR_MATCHLIMIT : rc;
}

int pattern_match(struct pattern *pattern, struct span text, struct error *err)
{
	pcre2_match_data *data = pcre2_match_data_create(1, NULL);
	pcre2_match_context *context = pcre2_match_context_create(NULL);
	int rc = data && context ? run_on_account(pattern, text, data, context)
				 : PCRE2_ERROR_NOMEMORY;

	pcre2_match_context_free(context);
	pcre2_match_data_free(data);
	if (rc >= 0 || rc == PCRE2_ERROR_NOMATCH)
		return rc >= 0;
	if (rc == PCRE2_ERROR_NOMEMORY)
		return error_nomem(err);
	if (rc <= PCRE2_ERROR_UTF8_ERR1 && rc >= PCRE2_ERROR_UTF8_ERR21)
		return error_set(err, EIO, "a stored document is not valid UTF-8; run vecfs check");
	return error_set(
		err, EINVAL,
		"the pattern ran past its match limit; anchor it, and avoid nested repeats such as (a+)+");
}
