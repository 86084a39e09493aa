/*
 * A value that lies within one piece is handed out in place. Only one that spans pieces is copied.
 */
#include "store/format/json/framer.h"

#include "store/format/json/encoding.h"
#include "store/format/json/grammar.h"
#include "store/format/json/words.h"

#include <stdlib.h>

/* Where the stream is, or will be once the present value is whole. */
enum place {
	OUTSIDE,
	AFTER_ONLY_VALUE, /* FRAME_ONE */
	AFTER_REQUEST,	  /* FRAME_REQUESTS, on the line where a JSON request ended */
	ARRAY_START,	  /* FRAME_RECORDS, like the rest */
	AFTER_COMMA,
	AFTER_ELEMENT,
};

enum reading {
	READING_GAP,
	READING_JSON,
	READING_LINE,
};

struct framer {
	enum framing framing;
	enum place place;
	enum reading reading;
	struct encoding encoding;
	struct grammar grammar;
	struct span piece;
	bool converted;	    /* whether the piece has been through the encoding */
	struct buffer held; /* the value so far, if it began in an earlier piece */
	size_t gap_size;    /* since the last value */
	size_t line;
	struct error failure; /* code 0 for none */
};

int framer_create(enum framing framing, struct framer **out, struct error *err)
{
	struct framer *framer = calloc(1, sizeof(*framer));

	if (!framer)
		return error_nomem(err);
	framer->framing = framing;
	framer->line = 1;
	*out = framer;
	return 0;
}

void framer_destroy(struct framer *framer)
{
	if (!framer)
		return;
	encoding_finish(&framer->encoding);
	buffer_finish(&framer->held);
	free(framer);
}

void framer_feed(struct framer *framer, struct span piece)
{
	framer->piece = piece;
	framer->converted = false;
}

static const char *begin(struct framer *framer, enum reading reading, enum place afterwards)
{
	framer->reading = reading;
	framer->place = afterwards;
	return NULL;
}

static const char *step_records(struct framer *framer, char c)
{
	enum place place = framer->place;

	if (c == '{' && place != AFTER_ELEMENT)
		return begin(framer, READING_JSON, place == OUTSIDE ? OUTSIDE : AFTER_ELEMENT);
	if (c == '[' && place == OUTSIDE)
		return begin(framer, READING_GAP, ARRAY_START);
	if (c == ']' && (place == ARRAY_START || place == AFTER_ELEMENT))
		return begin(framer, READING_GAP, OUTSIDE);
	if (place == AFTER_ELEMENT)
		return c == ',' ? begin(framer, READING_GAP, AFTER_COMMA) : "expected a comma or ]";
	return "expected a record, such as {\"id\":\"a\",\"embedding\":[1,0]}";
}

/* Looks at a byte between values that is not blank. Gives NULL, or why it cannot be there. */
static const char *step_gap(struct framer *framer, char c)
{
	bool json = c == '{' || c == '[';

	if (framer->framing == FRAME_RECORDS)
		return step_records(framer, c);
	if (framer->framing == FRAME_REQUESTS && json)
		return begin(framer, READING_JSON, AFTER_REQUEST);
	if (framer->place == AFTER_REQUEST)
		return "expected a line break after the request";
	if (framer->framing == FRAME_REQUESTS)
		return begin(framer, READING_LINE, OUTSIDE);
	if (framer->place == AFTER_ONLY_VALUE)
		return "expected nothing after the value; write many records to import";
	return json ? begin(framer, READING_JSON, AFTER_ONLY_VALUE) : "expected { or [";
}

/* Goes to the start of the next value, or to the end of the piece. */
static int cross_gap(struct framer *framer, struct error *err)
{
	while (framer->piece.size) {
		char c = *framer->piece.data;
		if (!is_blank(c)) {
			const char *reason = step_gap(framer, c);
			if (reason || framer->reading != READING_GAP)
				framer->line = framer->grammar.line + 1;
			if (reason)
				return grammar_fail(&framer->grammar, reason, err);
			if (framer->reading != READING_GAP)
				break;
		} else if (c == '\n' && framer->place == AFTER_REQUEST) {
			framer->place = OUTSIDE;
		}
		grammar_pass(&framer->grammar, &framer->piece, 1);
		if (++framer->gap_size > LIMIT_FILE)
			return error_set(
				err, EFBIG,
				"more than %zu MiB went by without a value; leave out the padding",
				LIMIT_FILE >> 20);
	}
	return 0;
}

/* As grammar_take, for a line. The line break is left. */
static int take_line(struct framer *framer, struct error *err)
{
	struct span *piece = &framer->piece;
	const char *line_break = memchr(piece->data, '\n', piece->size);
	size_t size = line_break ? (size_t)(line_break - piece->data) : piece->size;

	if (memchr(piece->data, '\0', size))
		return error_set(err, EINVAL,
				 "line %zu has a NUL byte; write JSON, numbers or words",
				 framer->line);
	piece->data += size;
	piece->size -= size;
	return line_break != NULL;
}

static int hand_out(struct framer *framer, struct span whole, struct span *value)
{
	while (is_blank(whole.data[whole.size - 1]))
		whole.size--;
	*value = whole;
	framer->reading = READING_GAP;
	framer->gap_size = 0;
	return 1;
}

static int take_value(struct framer *framer, struct span *value, struct error *err)
{
	struct span taken = framer->piece;
	int whole = framer->reading == READING_LINE
			    ? take_line(framer, err)
			    : grammar_take(&framer->grammar, &framer->piece, err);

	if (whole < 0)
		return whole;
	taken.size -= framer->piece.size;
	if (framer->held.size + taken.size > LIMIT_FILE)
		return error_set(err, EFBIG,
				 "the value at line %zu is larger than %zu MiB; split it",
				 framer->line, LIMIT_FILE >> 20);
	if (whole && framer->held.size == 0)
		return hand_out(framer, taken, value);

	buffer_add_span(&framer->held, taken);
	int rc = buffer_check(&framer->held, err);
	if (rc < 0)
		return rc;
	return whole ? hand_out(framer, buffer_span(&framer->held), value) : 0;
}

static int find_value(struct framer *framer, struct span *value, struct error *err)
{
	int rc = framer->converted ? 0 : encoding_convert(&framer->encoding, &framer->piece, err);

	framer->converted = true;
	if (rc == 0 && framer->reading == READING_GAP) {
		buffer_finish(&framer->held);
		rc = cross_gap(framer, err);
	}
	if (rc < 0 || framer->piece.size == 0)
		return rc;
	rc = take_value(framer, value, err);
	/* The caller commits the only value at once, so rubbish after it must show first. */
	if (rc == 1 && framer->framing == FRAME_ONE && cross_gap(framer, err) < 0)
		return error_result(err);
	return rc;
}

static int report_failure(const struct framer *framer, struct error *err)
{
	*err = framer->failure;
	return error_result(err);
}

int framer_next(struct framer *framer, struct span *value, struct error *err)
{
	int rc = framer->failure.code ? -1 : find_value(framer, value, &framer->failure);

	return rc < 0 ? report_failure(framer, err) : rc;
}

int framer_end(struct framer *framer, struct span *value, struct error *err)
{
	if (framer->failure.code)
		return report_failure(framer, err);

	int rc = encoding_end(&framer->encoding, err);
	if (rc < 0)
		return rc;
	if (framer->reading == READING_LINE)
		return hand_out(framer, buffer_span(&framer->held), value);
	if (framer->reading == READING_JSON)
		return error_set(
			err, EINVAL,
			"the JSON that began at line %zu is unfinished; close every string, [ and {",
			framer->line);
	if (framer->place >= ARRAY_START)
		return error_set(err, EINVAL,
				 "the array of records is unfinished; close it with ]");
	if (framer->place == AFTER_REQUEST)
		framer->place = OUTSIDE;
	return 0;
}

size_t framer_line(const struct framer *framer)
{
	return framer->line;
}

size_t framer_memory(const struct framer *framer)
{
	return sizeof(*framer) + framer->held.capacity + framer->encoding.converted.capacity;
}
