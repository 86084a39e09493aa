/*
 * The library normalises and splits each word. This finds the words and the added tokens, as
 * Hugging Face's `tokenizers` does, and stops when the window is full.
 */
#include "index/embed/unigram.h"

#include "index/embed/module.h"
#include "index/embed/onnx.h"
#include "index/embed/sentencepiece.h"
#include "index/text/characters.h"
#include "index/text/vocabulary.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

/*
 * Chinese, Japanese and Thai have no spaces, so for splitting into passages a word is measured in
 * parts of about this size. Each part counts for a token more than it is, if anything.
 */
#define MEASURED_BYTES 36
/* A longer word than this, for each token of the window, is encoded in parts. */
#define WORD_BYTES_PER_TOKEN 64

#define FAIRSEQ_UNKNOWN 3

/* The keys of the fields in sentencepiece_model.proto: the number, then the wire type in 3 bits. */
enum {
	MODEL_PIECE = 1 << 3 | 2,
	MODEL_NORMALISER = 3 << 3 | 2,
	PIECE_TEXT = 1 << 3 | 2,
	PIECE_SCORE = 2 << 3 | 5,
	PIECE_TYPE = 3 << 3 | 0,
	NORMALISER_CHARSMAP = 2 << 3 | 2,
};
enum {
	PIECE_IS_NORMAL = 1,
	PIECE_IS_UNKNOWN = 2
};

const struct unigram_options unigram_fairseq_options = {
	.start = 0, .end = 2, .has_fairseq_ids = true};

struct unigram {
	const struct sentencepiece_module *library;
	struct piece_model *model;
	struct unigram_options options;
	struct added_tokens added;
};

static size_t varint_size(size_t value)
{
	size_t size = 1;

	for (; value >= 0x80; value >>= 7)
		size++;
	return size;
}

/* Writes the key and the size of a field that holds bytes or a message. */
static void add_field_start(struct buffer *out, uint8_t key, size_t size)
{
	buffer_add(out, &key, 1);
	for (; size >= 0x80; size >>= 7)
		buffer_add(out, &(uint8_t){(uint8_t)(size | 0x80)}, 1);
	buffer_add(out, &(uint8_t){(uint8_t)size}, 1);
}

void unigram_model_add_piece(struct buffer *model, struct span text, float score, bool is_unknown)
{
	uint8_t rest[] = {PIECE_SCORE,
			  0,
			  0,
			  0,
			  0,
			  PIECE_TYPE,
			  is_unknown ? PIECE_IS_UNKNOWN : PIECE_IS_NORMAL};
	uint32_t bits;

	memcpy(&bits, &score, sizeof(bits));
	bits = htole32(bits);
	memcpy(rest + 1, &bits, sizeof(bits));
	add_field_start(model, MODEL_PIECE, 1 + varint_size(text.size) + text.size + sizeof(rest));
	add_field_start(model, PIECE_TEXT, text.size);
	buffer_add_span(model, text);
	buffer_add(model, rest, sizeof(rest));
}

/* The other settings keep their defaults: a Unigram model that marks the start of each word. */
void unigram_model_add_normaliser(struct buffer *model, struct span charsmap)
{
	add_field_start(model, MODEL_NORMALISER, 1 + varint_size(charsmap.size) + charsmap.size);
	add_field_start(model, NORMALISER_CHARSMAP, charsmap.size);
	buffer_add_span(model, charsmap);
}

int unigram_create(struct span model, const struct unigram_options *options, struct unigram **out,
		   struct error *err)
{
	const void *table = NULL;
	char problem[256];

	/*
	 * A process has one C++ runtime: the first to be loaded. ONNX Runtime may bring a newer one
	 * than the system's, and need it, so it goes first. Its absence is reported elsewhere.
	 */
	(void)module_load(ONNX_MODULE, &table, err);
	if (module_load(SENTENCEPIECE_MODULE, &table, err) < 0)
		return error_prefix(
			err, "it needs SentencePiece; build vecfs again as docs/install.md says: ");
	struct unigram *tokeniser = calloc(1, sizeof(*tokeniser));
	if (!tokeniser)
		return error_nomem(err);
	tokeniser->library = table;
	tokeniser->options = *options;
	tokeniser->model =
		tokeniser->library->open(model.data, model.size, problem, sizeof(problem));
	if (!tokeniser->model) {
		free(tokeniser);
		return error_set(err, EINVAL, "SentencePiece refuses the tokenizer: %s", problem);
	}
	*out = tokeniser;
	return 0;
}

void unigram_destroy(struct unigram *tokeniser)
{
	if (!tokeniser)
		return;
	tokeniser->library->close(tokeniser->model);
	added_tokens_finish(&tokeniser->added);
	free(tokeniser);
}

struct added_tokens *unigram_added_tokens(struct unigram *tokeniser)
{
	return &tokeniser->added;
}

int unigram_add_fairseq_tokens(struct unigram *tokeniser, struct error *err)
{
	static const char *const first[] = {"<s>", "<pad>", "</s>", "<unk>"};
	int32_t last = tokeniser->library->piece_count(tokeniser->model) + 1;

	for (size_t id = 0; id < COUNT_OF(first); id++)
		if (added_tokens_add(&tokeniser->added, span_of(first[id]), (int32_t)id, false,
				     err) < 0)
			return error_result(err);
	return added_tokens_add(&tokeniser->added, span_of("<mask>"), last, false, err);
}

static void add_lower_case(struct buffer *out, struct span text)
{
	for (size_t offset = 0; offset < text.size;) {
		int32_t character = 0;
		uint8_t bytes[4];

		offset += character_at(text, offset, &character);
		buffer_add(out, bytes,
			   (size_t)utf8proc_encode_char(utf8proc_tolower(character), bytes));
		/* The one letter whose lower case is two characters: İ keeps its dot. */
		if (character == 0x130)
			buffer_add_text(out, "\u0307");
	}
}

/* Writes the first `room` ids of a word. Returns how many it has, or -1 if out of memory. */
static ptrdiff_t encode_word(const struct unigram *tokeniser, struct span word, int32_t *ids,
			     size_t room)
{
	CLEANUP(buffer_finish) struct buffer lowered = {0};

	if (tokeniser->options.lower_case) {
		add_lower_case(&lowered, word);
		if (lowered.failed)
			return -1;
		word = buffer_span(&lowered);
	}
	ptrdiff_t count =
		tokeniser->library->encode(tokeniser->model, word.data, word.size, ids, room);
	if (tokeniser->options.has_fairseq_ids)
		for (ptrdiff_t i = 0; i < MIN(count, (ptrdiff_t)room); i++)
			ids[i] = ids[i] ? ids[i] + 1 : FAIRSEQ_UNKNOWN;
	return count;
}

/* U+0085 is left alone by the normaliser, so only a tokeniser that drops all space drops it. */
static bool is_space(const struct unigram *tokeniser, int32_t character)
{
	return character_is_space(character) ||
	       (character == 0x85 && !tokeniser->options.marks_last_space);
}

/* Where the white space from `offset` on ends, which is not sought far beyond `limit`. */
static size_t skip_space(const struct unigram *tokeniser, struct span text, size_t offset,
			 size_t limit)
{
	while (offset < text.size && offset < limit) {
		int32_t character = 0;
		size_t size = character_at(text, offset, &character);

		if (!is_space(tokeniser, character))
			break;
		offset += size;
	}
	return offset;
}

/*
 * The size of the word that the text starts with, which ends at white space, at an added token or
 * at the limit. With `in_parts`, a long one ends sooner, where a passage could end.
 */
static size_t word_size(const struct unigram *tokeniser, struct span text, size_t limit,
			bool in_parts)
{
	size_t offset = 0;
	int32_t last = 0;

	while (offset < text.size && offset < limit) {
		int32_t next = 0;
		int32_t id = 0;
		size_t size = character_at(text, offset, &next);
		bool ends_sentence = last == U'。' || last == U'！' || last == U'？';

		if (is_space(tokeniser, next) ||
		    added_tokens_match(&tokeniser->added, text, offset, &id))
			break;
		if (in_parts && (ends_sentence || offset >= MEASURED_BYTES) &&
		    utf8proc_grapheme_break(last, next))
			break;
		last = next;
		offset += size;
	}
	return offset;
}

size_t unigram_encode(const struct unigram *tokeniser, struct span text, int32_t *ids, size_t most)
{
	const struct unigram_options *options = &tokeniser->options;
	size_t count = 0;

	assert(most >= 2);
	if (options->start != NO_TOKEN)
		ids[count++] = options->start;
	while (text.size && count < most - 1) {
		size_t size = skip_space(tokeniser, text, 0, SIZE_MAX);
		int32_t id = NO_TOKEN;
		size_t added = added_tokens_match(&tokeniser->added, text, size, &id);

		if (size) {
			if (options->marks_last_space && options->space != NO_TOKEN &&
			    (added || size == text.size))
				ids[count++] = options->space;
		} else if (added) {
			ids[count++] = id;
			size = added;
		} else {
			size_t room = most - 1 - count;

			size = word_size(tokeniser, text, most * WORD_BYTES_PER_TOKEN, false);
			ptrdiff_t made = encode_word(tokeniser, (struct span){text.data, size},
						     ids + count, room);
			if (made < 0)
				return 0;
			count += MIN((size_t)made, room);
		}
		text = (struct span){text.data + size, text.size - size};
	}
	ids[count++] = options->end;
	return count;
}

static size_t measure(const void *context, struct span text, size_t *tokens)
{
	const struct unigram *tokeniser = context;
	int32_t id = NO_TOKEN;
	size_t size = added_tokens_match(&tokeniser->added, text, 0, &id);

	*tokens = size > 0;
	if (!size) {
		size = word_size(tokeniser, text, WORD_BYTES, true);
		ptrdiff_t count =
			size ? encode_word(tokeniser, (struct span){text.data, size}, &id, 0) : 0;
		*tokens = count < 0 ? size + 1 : (size_t)count;
	}
	return skip_space(tokeniser, text, size, WORD_BYTES);
}

struct token_counter unigram_token_counter(const struct unigram *tokeniser, size_t most)
{
	size_t framing =
		1 + (tokeniser->options.start != NO_TOKEN) + tokeniser->options.marks_last_space;

	return (struct token_counter){
		.window = most - framing, .measure = measure, .context = tokeniser};
}
