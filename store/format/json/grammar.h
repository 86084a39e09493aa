/*
 * Checks one JSON value as its bytes arrive, and refuses the first that could not be part of one.
 * Jansson cannot stop and go on later, which a write(2) in pieces needs. Nothing is allocated.
 */
#pragma once

#include "index/base/bytes.h"
#include "store/format/json/limits.h"

/* Starts as {0}, and is ready for another value after each that it completes. */
struct grammar {
	int state;
	size_t depth;
	bool in_object[LIMIT_NESTING + 1]; /* by depth */
	bool in_key;
	const char *literal;	       /* the rest of true, false or null */
	unsigned pending;	       /* bytes left of a UTF-8 character, or digits of a \u */
	unsigned char lowest, highest; /* for the next byte of a UTF-8 character */
	unsigned unit;		       /* of a \u so far */
	bool wants_low_surrogate;
	size_t line, column; /* of the next byte, from 0 */
};

/* Takes bytes from the front of *text. 1 once the value is whole; 0 when it has taken them all. */
int grammar_take(struct grammar *grammar, struct span *text, struct error *err);
/* Takes bytes that lie between values, only to keep count of lines and columns. */
void grammar_pass(struct grammar *grammar, struct span *text, size_t size);
/* EINVAL with the position of the next byte. */
int grammar_fail(const struct grammar *grammar, const char *reason, struct error *err);

/* 0 if the text is one value and white space. */
int grammar_check(struct span text, struct error *err);
/* The same test, without the reason. */
bool parses_as_json(struct span text);
