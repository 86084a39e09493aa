/* Numbers as people and spreadsheets write them. */
#pragma once

#include "tools/import/reader/reader.h"

struct numeral {
	char text[128]; /* as strtod reads it */
	bool real;	/* has a decimal mark or an exponent */
	bool grouped;	/* has marks between its thousands */
	bool code_like; /* starts with a plus or a needless zero, as +4420 and 007 do */
};

/* Whether all of `text` is a number when the decimal mark is the one given. */
bool numeral_read(struct span text, enum decimal_mark decimal, struct numeral *numeral);
/* The same with either mark. */
bool numeral_read_any(struct span text, struct numeral *numeral);
/* EINVAL, with the cause, unless the text is a finite float32. */
int numeral_to_float(struct span text, enum decimal_mark decimal, float *value, struct error *err);

/* Whether a cell is a word that stands for no value, such as NaN or n/a. */
bool is_missing_word(struct span cell);
/* Whether the text is `word`, in any case. */
bool span_is_word(struct span text, const char *word);

/* Without the white space around it. */
struct span span_trim(struct span text);
/* Steps over `prefix` if the text starts with it. */
bool span_skip(struct span *text, const char *prefix);
