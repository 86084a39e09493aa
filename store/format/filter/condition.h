/* The inside of a filter: a tree of conditions, no deeper than its JSON. */
#pragma once

#include "store/format/filter/filter.h"
#include "store/format/filter/pattern.h"
#include "store/format/filter/scalar.h"

enum test {
	TEST_ALL,	/* of the children */
	TEST_ANY,	/* of the children */
	TEST_EQUALS,	/* the key's value is one of `values` */
	TEST_HAS,	/* the key's value is an array that has one of `values` */
	TEST_BETWEEN,	/* the key's value is in `interval` */
	TEST_EXISTS,	/* the key has a value */
	TEST_SUBSTRING, /* the document has `text` in it */
	TEST_PATTERN,	/* the document matches `pattern` */
};

struct condition {
	enum test test;
	bool negated;		    /* never for TEST_ALL or TEST_ANY */
	struct condition *children; /* a list, last written first */
	struct condition *next;
	struct buffer key;     /* as canonical JSON */
	struct buffer text;    /* the substring, or the strings of `values` end to end */
	struct scalar *values; /* sorted */
	size_t value_count;
	struct interval interval;
	struct pattern *pattern;
};

struct filter {
	struct condition root; /* a TEST_ALL */
	size_t condition_count, pattern_count;
};
