/* The tokens of a WordPiece model, by their text. */
#pragma once

#include "index/base/bytes.h"

#define NO_TOKEN (-1)

struct vocabulary;

/* `lines` is a vocab.txt: a token a line, numbered from 0. */
int vocabulary_create(struct span lines, struct vocabulary **out, struct error *err);
void vocabulary_destroy(struct vocabulary *vocabulary);

/* The token's id, or NO_TOKEN. */
int32_t vocabulary_find(const struct vocabulary *vocabulary, struct span token);
/*
 * The id of the longest token that `text` starts with, and its size, or NO_TOKEN. Inside a word,
 * it looks among the tokens that are listed with "##" in front.
 */
int32_t vocabulary_match(const struct vocabulary *vocabulary, struct span text, bool inside_word,
			 size_t *size);
