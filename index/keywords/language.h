/* The languages of keyword search: Snowball's, and "none". */
#pragma once

#include "index/base/bytes.h"

#define DEFAULT_LANGUAGE "english"
#define NO_LANGUAGE "none"

/* The same name in memory that lasts, or NULL if there is no such language. */
const char *language_find(struct span name);
/* Appends all the names, with commas between. */
void language_list(struct buffer *out);
/* Takes a word whose case and accents are folded. Most languages have no stop words here. */
bool language_has_stop_word(const char *language, struct span word);
