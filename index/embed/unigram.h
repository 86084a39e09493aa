/* SentencePiece's tokeniser. Once it is made, any number of threads may use it. */
#pragma once

#include "index/text/added_tokens.h"
#include "index/text/passages.h"

struct unigram_options {
	int32_t start, end; /* the ids around a text; `start` may be NO_TOKEN */
	bool lower_case;
	/* Space at the end of a text, or before an added token, is the token `space`. */
	bool marks_last_space;
	int32_t space;
	/* The network numbers the pieces as fairseq does, and not as the model file does. */
	bool has_fairseq_ids;
};

/* Those for the sentencepiece.bpe.model of XLM-RoBERTa. */
extern const struct unigram_options unigram_fairseq_options;

struct unigram;

/* These write the content of a .model file: each piece in the order of its id, then the rest. */
void unigram_model_add_piece(struct buffer *model, struct span text, float score, bool is_unknown);
void unigram_model_add_normaliser(struct buffer *model, struct span charsmap);

/* `model` is the content of a .model file. ENODATA if the library is missing. */
int unigram_create(struct span model, const struct unigram_options *options, struct unigram **out,
		   struct error *err);
void unigram_destroy(struct unigram *tokeniser);

/* Add tokens before other threads use the tokeniser. */
struct added_tokens *unigram_added_tokens(struct unigram *tokeniser);
int unigram_add_fairseq_tokens(struct unigram *tokeniser, struct error *err);

/*
 * Writes the start token, what fits of the text, and the end token: at most `most` ids. Returns how
 * many, or 0 if out of memory.
 */
size_t unigram_encode(const struct unigram *tokeniser, struct span text, int32_t *ids, size_t most);
/* A counter for passages that encode to at most `most` ids. */
struct token_counter unigram_token_counter(const struct unigram *tokeniser, size_t most);
