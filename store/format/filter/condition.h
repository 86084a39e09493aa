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
	TEST_BEYOND,	/* the key's value is a string on one side of `text`, bytewise */
	TEST_PREFIX,	/* the key's value is a string that starts with `text` */
	TEST_GLOB,	/* the key's value is a string that matches `text`, compiled as `pattern` */
	TEST_EXISTS,	/* the key has a value */
	TEST_SUBSTRING, /* the document has `text` in it */
	TEST_PATTERN,	/* the document matches `pattern` */
};

struct condition {
	enum test test;
	bool negated;	       /* never for TEST_ALL or TEST_ANY */
	bool above, inclusive; /* for TEST_BEYOND */
	bool is_on_id;	       /* the key is #id, which stands for the id unless a record has it */
	struct condition *children; /* a list, last written first */
	struct condition *next;
	struct buffer key;     /* as canonical JSON */
	struct buffer text;    /* the operand, or the strings of `values` end to end */
	struct scalar *values; /* sorted */
	size_t value_count;
	struct interval interval;
	struct pattern *pattern;
};

struct filter {
	struct condition root;		  /* a TEST_ALL */
	const struct condition *borrowed; /* from this child on, the root's are another filter's */
	size_t condition_count, pattern_count;
	uint8_t digest[16];
	bool reads_documents;
};

static inline bool condition_tests_string(const struct condition *condition)
{
	return condition->test == TEST_BEYOND || condition->test == TEST_PREFIX ||
	       condition->test == TEST_GLOB;
}

/* 1 or 0 for a condition on a key, negation aside, and a value that is canonical JSON. */
int condition_match_value(const struct condition *condition, struct span value, struct error *err);
/* The same for an id. `scratch` can be used for many. */
int condition_match_id(const struct condition *condition, struct span id, struct buffer *scratch,
		       struct error *err);
