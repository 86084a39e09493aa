/*
 * The file describes a pipeline: normalisers, pre-tokenisers, a model and a post-processor. Two
 * pipelines are understood: BERT's, and the one that stands for a SentencePiece model.
 */
#include "index/embed/tokeniser_json.h"

#include "index/embed/model_files.h"
#include "index/text/vocabulary.h"

#include <nettle/base64.h>
#include <stdlib.h>

#define MAX_TOKEN_ID (1 << 22)
#define SPACE_SIGN "\u2581"

struct framing_token {
	const char *text; /* NULL if there is none */
	int32_t id;
};

static int32_t token_id(json_t *number)
{
	double id = json_number_value(number);

	return json_is_number(number) && id >= 0 && id <= MAX_TOKEN_ID ? (int32_t)id : NO_TOKEN;
}

static struct span string_span(json_t *string)
{
	return (struct span){json_string_value(string), json_string_length(string)};
}

static const char *step_type(json_t *step)
{
	return member_text(step, "type", "none");
}

/* A stage is null, one step, or a Sequence with its steps in `list`. NULL after the last. */
static json_t *stage_step(json_t *stage, const char *list, size_t index)
{
	if (member_is(stage, "type", "Sequence"))
		return json_array_get(json_object_get(stage, list), index);
	return index == 0 && json_is_object(stage) ? stage : NULL;
}

/* Reads the tokens that go before and after a text. */
static int parse_post_processor(json_t *file, struct framing_token *start,
				struct framing_token *end, struct error *err)
{
	json_t *step = json_object_get(file, "post_processor");
	json_t *items = json_object_get(step, "single");
	size_t texts = 0;

	*start = *end = (struct framing_token){.id = NO_TOKEN};
	if (member_is(step, "type", "BertProcessing") ||
	    member_is(step, "type", "RobertaProcessing")) {
		json_t *first = json_object_get(step, "cls");
		json_t *last = json_object_get(step, "sep");

		*start = (struct framing_token){json_string_value(json_array_get(first, 0)),
						token_id(json_array_get(first, 1))};
		*end = (struct framing_token){json_string_value(json_array_get(last, 0)),
					      token_id(json_array_get(last, 1))};
		texts = 1;
	}
	for (size_t i = 0; i < json_array_size(items); i++) {
		json_t *text = json_object_get(json_array_get(items, i), "Sequence");
		json_t *special = json_object_get(json_array_get(items, i), "SpecialToken");
		const char *name = member_text(special, "id", "");
		json_t *ids = json_object_get(
			json_object_get(json_object_get(step, "special_tokens"), name), "ids");
		struct framing_token *token = texts ? end : start;

		if (json_number_value(json_object_get(text ? text : special, "type_id")) != 0)
			return model_unsupported(err, "in the template, the setting", "type_id");
		if (text)
			texts++;
		else if (token->text || json_array_size(ids) != 1)
			return model_unsupported(err, "in the template, the further token", name);
		else
			*token = (struct framing_token){name, token_id(json_array_get(ids, 0))};
	}
	if (texts != 1 || !end->text || end->id == NO_TOKEN)
		return model_unsupported(err, "the post-processor", step_type(step));
	return 0;
}

static int set_special(struct wordpiece_options *options, enum special_token which,
		       const char *text, struct error *err)
{
	if (!text || strlen(text) >= sizeof(options->special[which]))
		return model_unsupported(err, "the special token", text ? text : "none");
	memcpy(options->special[which], text, strlen(text) + 1);
	return 0;
}

/* Writes a token a line, in the order of their ids. */
static int write_vocabulary(json_t *tokens, struct buffer *lines, struct error *err)
{
	/* A file may leave some ids unused. */
	size_t room = 2 * json_object_size(tokens) + 1024;
	CLEANUP(free_pointer) const char **by_id = calloc(room, sizeof(*by_id));

	if (!by_id)
		return error_nomem(err);
	size_t count = 0;
	for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at)) {
		int32_t id = token_id(json_object_iter_value(at));
		const char *text = json_object_iter_key(at);

		if (id == NO_TOKEN || (size_t)id >= room || by_id[id])
			return error_set(err, EINVAL, "the token \"%.40s\" has a bad id", text);
		/* No word has white space, so such a token is never used. */
		by_id[id] = strpbrk(text, " \t\n\v\f\r") ? "" : text;
		if ((size_t)id >= count)
			count = (size_t)id + 1;
	}
	for (size_t id = 0; id < count; id++)
		buffer_printf(lines, "%s\n", by_id[id] ? by_id[id] : "");
	return buffer_check(lines, err);
}

/* Refuses a stage that is anything but the one step of this type. */
static int only_step(json_t *stage, const char *list, const char *type, const char *what,
		     json_t **out, struct error *err)
{
	json_t *further = stage_step(stage, list, 1);

	*out = stage_step(stage, list, 0);
	if (!member_is(*out, "type", type))
		return model_unsupported(err, what, step_type(*out));
	return further ? model_unsupported(err, what, step_type(further)) : 0;
}

static int parse_wordpiece(json_t *file, struct tokeniser_description *description,
			   struct error *err)
{
	struct wordpiece_options *options = &description->wordpiece;
	json_t *model = json_object_get(file, "model");
	const char *prefix = member_text(model, "continuing_subword_prefix", "##");
	struct framing_token start, end;
	json_t *normaliser, *splitter;

	if (only_step(json_object_get(file, "normalizer"), "normalizers", "BertNormalizer",
		      "with WordPiece, the normalizer", &normaliser, err) < 0 ||
	    only_step(json_object_get(file, "pre_tokenizer"), "pretokenizers", "BertPreTokenizer",
		      "with WordPiece, the pre-tokenizer", &splitter, err) < 0 ||
	    parse_post_processor(file, &start, &end, err) < 0)
		return error_result(err);
	if (!member_flag(normaliser, "clean_text", true))
		return model_unsupported(err, "turning off", "clean_text");
	if (strcmp(prefix, "##") != 0)
		return model_unsupported(err, "the continuing_subword_prefix", prefix);
	if (member_count(model, "max_input_chars_per_word", 0, INT32_MAX, WORDPIECE_LONGEST_WORD) !=
	    WORDPIECE_LONGEST_WORD)
		return model_unsupported(err, "changing", "max_input_chars_per_word");

	*options = wordpiece_defaults;
	options->lower_case = member_flag(normaliser, "lowercase", true);
	options->strip_accents = member_flag(normaliser, "strip_accents", options->lower_case);
	options->split_ideographs = member_flag(normaliser, "handle_chinese_chars", true);
	description->accents_follow_case =
		!json_is_boolean(json_object_get(normaliser, "strip_accents"));
	if (set_special(options, TOKEN_START, start.text, err) < 0 ||
	    set_special(options, TOKEN_END, end.text, err) < 0 ||
	    set_special(options, TOKEN_UNKNOWN, member_text(model, "unk_token", NULL), err) < 0)
		return error_result(err);
	return write_vocabulary(json_object_get(model, "vocab"), &description->vocabulary, err);
}

static int decode_base64(struct span text, struct buffer *out, struct error *err)
{
	struct base64_decode_ctx decoder;
	size_t size = BASE64_DECODE_LENGTH(text.size);
	uint8_t *bytes = (uint8_t *)buffer_reserve(out, size);

	if (!bytes)
		return error_nomem(err);
	base64_decode_init(&decoder);
	if (!base64_decode_update(&decoder, &size, bytes, text.size, text.data) ||
	    !base64_decode_final(&decoder))
		return error_set(err, EINVAL, "\"precompiled_charsmap\" is not base64");
	buffer_advance(out, size);
	return 0;
}

/* The normalisers of a SentencePiece model: its table of characters, and the removal of spaces. */
static int parse_unigram_normalisers(json_t *file, struct tokeniser_description *description,
				     struct buffer *charsmap, struct error *err)
{
	json_t *stage = json_object_get(file, "normalizer");

	for (size_t i = 0; stage_step(stage, "normalizers", i); i++) {
		json_t *step = stage_step(stage, "normalizers", i);
		bool joins_spaces =
			member_is(step, "type", "Replace") &&
			member_is(json_object_get(step, "pattern"), "Regex", " {2,}") &&
			(member_is(step, "content", " ") || member_is(step, "content", SPACE_SIGN));

		if (member_is(step, "type", "Precompiled") && !charsmap->size) {
			if (decode_base64(span_of(member_text(step, "precompiled_charsmap", "")),
					  charsmap, err) < 0)
				return error_result(err);
		} else if (member_is(step, "type", "Lowercase") && !charsmap->size) {
			description->unigram.lower_case = true;
		} else if (member_is(step, "type", "Strip")) {
			if (member_flag(step, "strip_right", false))
				description->unigram.marks_last_space = false;
		} else if (joins_spaces) {
			description->keeps_spaces = false;
		} else {
			return model_unsupported(err, "with Unigram, the normalizer",
						 step_type(step));
		}
	}
	return 0;
}

static int parse_unigram_splitters(json_t *file, struct tokeniser_description *description,
				   struct error *err)
{
	json_t *stage = json_object_get(file, "pre_tokenizer");
	size_t count = 0;

	if (member_is(stage_step(stage, "pretokenizers", 0), "type", "WhitespaceSplit")) {
		description->keeps_spaces = description->unigram.marks_last_space = false;
		count++;
	}
	json_t *step = stage_step(stage, "pretokenizers", count);
	json_t *further = stage_step(stage, "pretokenizers", count + 1);
	if (!member_is(step, "type", "Metaspace") || further)
		return model_unsupported(err, "with Unigram, the pre-tokenizer",
					 step_type(further ? further : step));
	if (!member_is(step, "replacement", SPACE_SIGN) || !member_flag(step, "split", true) ||
	    !member_flag(step, "add_prefix_space", true) ||
	    strcmp(member_text(step, "prepend_scheme", "always"), "always") != 0)
		return model_unsupported(err, "with these settings, the pre-tokenizer",
					 "Metaspace");
	return 0;
}

static int parse_unigram(json_t *file, struct tokeniser_description *description, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer charsmap = {0};
	json_t *model = json_object_get(file, "model");
	json_t *pieces = json_object_get(model, "vocab");
	int32_t unknown = token_id(json_object_get(model, "unk_id"));
	struct framing_token start, end;

	description->is_unigram = true;
	description->keeps_spaces = description->unigram.marks_last_space = true;
	if (member_flag(model, "byte_fallback", false))
		return model_unsupported(err, "the setting", "byte_fallback");
	if (parse_unigram_normalisers(file, description, &charsmap, err) < 0 ||
	    parse_unigram_splitters(file, description, err) < 0 ||
	    parse_post_processor(file, &start, &end, err) < 0)
		return error_result(err);
	description->unigram.start = start.id;
	description->unigram.end = end.id;
	description->unigram.space = NO_TOKEN;

	for (size_t id = 0; id < json_array_size(pieces); id++) {
		json_t *piece = json_array_get(pieces, id);
		struct span text = string_span(json_array_get(piece, 0));
		double score = json_number_value(json_array_get(piece, 1));

		if (span_equal(text, span_of(SPACE_SIGN)))
			description->unigram.space = (int32_t)id;
		unigram_model_add_piece(&description->vocabulary, text, (float)score,
					(int32_t)id == unknown);
	}
	unigram_model_add_normaliser(&description->vocabulary, buffer_span(&charsmap));
	return buffer_check(&description->vocabulary, err);
}

int tokeniser_json_parse(json_t *file, struct tokeniser_description *description, struct error *err)
{
	json_t *model = json_object_get(file, "model");
	const char *type = member_text(model, "type", NULL);

	/* Early versions wrote no type. */
	if (!type && json_object_get(model, "merges"))
		type = "BPE";
	if (!type)
		type = json_is_array(json_object_get(model, "vocab")) ? "Unigram" : "WordPiece";
	if (strcmp(type, "Unigram") == 0)
		return parse_unigram(file, description, err);
	if (strcmp(type, "WordPiece") == 0)
		return parse_wordpiece(file, description, err);
	return model_unsupported(err, "the tokenizer model", type);
}

void tokeniser_description_finish(struct tokeniser_description *description)
{
	buffer_finish(&description->vocabulary);
}

static bool is_ascii(struct span text)
{
	for (size_t i = 0; i < text.size; i++)
		if ((uint8_t)text.data[i] >= 0x80)
			return false;
	return true;
}

int tokeniser_json_add_tokens(json_t *file, bool lower_case, struct added_tokens *added,
			      struct error *err)
{
	json_t *tokens = json_object_get(file, "added_tokens");

	for (size_t i = 0; i < json_array_size(tokens); i++) {
		json_t *token = json_array_get(tokens, i);
		struct span text = string_span(json_object_get(token, "content"));
		int32_t id = token_id(json_object_get(token, "id"));
		/* Such a token is sought in the normalised text, which in ASCII is only lowered. */
		bool any_case = lower_case && member_flag(token, "normalized", false);

		if (id == NO_TOKEN || member_flag(token, "single_word", false) ||
		    (any_case && !is_ascii(text)))
			return model_unsupported(err, "with its settings, the added token",
						 member_text(token, "content", ""));
		if (added_tokens_add(added, text, id, any_case, err) < 0)
			return error_result(err);
	}
	return 0;
}
