/* Parsing tokenizer.json, the file of Hugging Face's `tokenizers`. */
#pragma once

#include "index/embed/unigram.h"
#include "index/text/wordpiece.h"

#include <jansson.h>

/* Starts as {0}, and is finished after a failure too. */
struct tokeniser_description {
	bool is_unigram;
	/* The content of a vocab.txt, or for a Unigram that of a SentencePiece model. */
	struct buffer vocabulary;
	struct wordpiece_options wordpiece;
	bool accents_follow_case; /* the file leaves wordpiece.strip_accents open */
	struct unigram_options unigram;
	bool keeps_spaces; /* a Unigram that has tokens for extra spaces */
};

/* ENOTSUP, by name, for any step that vecfs lacks. */
int tokeniser_json_parse(json_t *file, struct tokeniser_description *description,
			 struct error *err);
void tokeniser_description_finish(struct tokeniser_description *description);

/* Adds the file's "added_tokens". `lower_case` is whether the tokeniser lowers the case. */
int tokeniser_json_add_tokens(json_t *file, bool lower_case, struct added_tokens *added,
			      struct error *err);
