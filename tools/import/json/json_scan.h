/*
 * Finds where JSON values begin and end, without parsing them. Unlike the daemon's framer it can
 * step into a value of any size, and go on after a broken one.
 */
#pragma once

#include "tools/import/reader/reader.h"
#include "tools/import/reader/scanner.h"

/* Skips white space and peeks. */
int json_scan_peek(struct scanner *scanner);
/* Steps over `token` if it comes next. */
bool json_scan_accept(struct scanner *scanner, char token);

/* Appends the next value to `out`, or with NULL passes over it. */
int json_scan_value(struct scanner *scanner, struct buffer *out, struct error *err);
/*
 * The same for the rest of a record whose `opener` was just accepted. Another opener in the first
 * column is the next record, so this one was cut short.
 */
int json_scan_record(struct scanner *scanner, char opener, struct buffer *out, struct error *err);

/* Inside an array or object: 1 at its next item, or 0 once past `closer`. *first starts as true. */
int json_scan_next_item(struct scanner *scanner, char closer, bool *first, struct error *err);
/* The same for an object, leaving the scanner at the value. `key` is as written, in its quotes. */
int json_scan_next_member(struct scanner *scanner, struct buffer *key, bool *first,
			  struct error *err);

/*
 * Checks a value that was taken from `location`, and moves that to any mistake in it. NaN and
 * Infinity pass.
 */
int json_scan_check(struct span value, struct location *location, struct error *err);
