/*
 * Choosing among a folder's files as transformers does. tokenizer.json describes the whole
 * tokeniser, but where tokenizer_config.json names a model's own class, that class has the last
 * word on case, accents and spaces.
 */
#include "index/embed/tokeniser.h"

#include "index/embed/model_files.h"
#include "index/embed/tokeniser_json.h"

#include <stdio.h>

#define CLASS_SIZE 96

/* The classes that add nothing to tokenizer.json. */
static const char *const plain_classes[] = {"PreTrainedTokenizer", "TokenizersBackend", NULL};
static const char *const wordpiece_classes[] = {
	"",
	"BertTokenizer",
	"ConvBertTokenizer",
	"DistilBertTokenizer",
	"ElectraTokenizer",
	"MPNetTokenizer",
	"MobileBertTokenizer",
	"SqueezeBertTokenizer",
	NULL,
};
/* These drop extra spaces, whatever tokenizer.json says. */
static const char *const unigram_classes[] = {"XLMRobertaTokenizer", "CamembertTokenizer",
					      "T5Tokenizer", NULL};

/* The tokeniser's class, without "Fast" at its end; "" if nothing tells. */
static void class_name(const struct tokeniser_settings *settings, char class[CLASS_SIZE])
{
	bool is_xlm_roberta = strcmp(settings->model_type, "xlm-roberta") == 0;

	snprintf(class, CLASS_SIZE, "%s",
		 member_text(settings->config, "tokenizer_class",
			     is_xlm_roberta ? "XLMRobertaTokenizer" : ""));
	char *fast = strstr(class, "TokenizerFast");
	if (fast)
		fast[strlen("Tokenizer")] = '\0';
}

static size_t encode_wordpiece(const void *model, struct span text, int32_t *ids, size_t most)
{
	return wordpiece_encode(model, text, ids, most);
}

static struct token_counter count_wordpiece(const void *model, size_t most)
{
	return wordpiece_token_counter(model, most);
}

static void destroy_wordpiece(void *model)
{
	wordpiece_destroy(model);
}

static size_t encode_unigram(const void *model, struct span text, int32_t *ids, size_t most)
{
	return unigram_encode(model, text, ids, most);
}

static struct token_counter count_unigram(const void *model, size_t most)
{
	return unigram_token_counter(model, most);
}

static void destroy_unigram(void *model)
{
	unigram_destroy(model);
}

/* A special token is named by a string, or by an object with its "content". */
static const char *special_token(json_t *config, const char *member, const char *otherwise)
{
	return member_text(json_object_get(config, member), "content",
			   member_text(config, member, otherwise));
}

static void apply_wordpiece_config(json_t *config, struct tokeniser_description *description)
{
	static const char *const members[SPECIAL_TOKENS] = {"cls_token", "sep_token", "unk_token",
							    "pad_token", "mask_token"};
	struct wordpiece_options *options = &description->wordpiece;

	options->lower_case = member_flag(config, "do_lower_case", options->lower_case);
	options->strip_accents = member_flag(
		config, "strip_accents",
		description->accents_follow_case ? options->lower_case : options->strip_accents);
	options->split_ideographs =
		member_flag(config, "tokenize_chinese_chars", options->split_ideographs);
	for (size_t i = 0; i < SPECIAL_TOKENS; i++) {
		const char *token = special_token(config, members[i], "");

		if (*token && strlen(token) < sizeof(options->special[i]))
			memcpy(options->special[i], token, strlen(token) + 1);
	}
}

/* `file` is tokenizer.json, or NULL. */
static int make_wordpiece(const struct tokeniser_settings *settings, const char *class,
			  json_t *file, struct tokeniser_description *description,
			  struct tokeniser *tokeniser, struct error *err)
{
	struct wordpiece_options *options = &description->wordpiece;
	bool is_plain = text_is_among(class, plain_classes);
	struct wordpiece *model = NULL;

	if (!is_plain && !text_is_among(class, wordpiece_classes))
		return model_unsupported(err, "with WordPiece, the tokenizer class", class);
	if (!is_plain || !file)
		apply_wordpiece_config(settings->config, description);
	options->lower_case = options->lower_case || settings->lowers_first;
	if (wordpiece_create(buffer_span(&description->vocabulary), options, &model, err) < 0)
		return error_result(err);
	*tokeniser = (struct tokeniser){model, encode_wordpiece, count_wordpiece, destroy_wordpiece,
					wordpiece_padding(model)};
	return tokeniser_json_add_tokens(file, options->lower_case, wordpiece_added_tokens(model),
					 err);
}

static int make_unigram(const struct tokeniser_settings *settings, const char *class, json_t *file,
			struct tokeniser_description *description, struct tokeniser *tokeniser,
			struct error *err)
{
	struct unigram_options *options = &description->unigram;
	struct unigram *model = NULL;

	if (text_is_among(class, unigram_classes))
		description->keeps_spaces = options->marks_last_space = false;
	else if (*class && !text_is_among(class, plain_classes))
		return model_unsupported(err, "with Unigram, the tokenizer class", class);
	if (description->keeps_spaces)
		return model_unsupported(err, "with runs of spaces kept, the pre-tokenizer",
					 "Metaspace");
	options->lower_case = options->lower_case || settings->lowers_first;
	if (unigram_create(buffer_span(&description->vocabulary), options, &model, err) < 0)
		return error_result(err);
	*tokeniser = (struct tokeniser){model, encode_unigram, count_unigram, destroy_unigram, 0};

	struct added_tokens *added = unigram_added_tokens(model);
	int rc = file ? tokeniser_json_add_tokens(file, options->lower_case, added, err)
		      : unigram_add_fairseq_tokens(model, err);
	/* Padding is masked, so any token will do if the model's own is not found. */
	added_tokens_match(added, span_of(special_token(settings->config, "pad_token", "<pad>")), 0,
			   &tokeniser->padding);
	return rc;
}

/* Whether a vocab.txt is that of a cased model. One stray capital does not make it so. */
static bool has_capitals(struct span lines)
{
	size_t count = 0;

	for (size_t i = 1; i < lines.size; i++)
		count += lines.data[i - 1] == '\n' && lines.data[i] >= 'A' && lines.data[i] <= 'Z';
	return count > 1;
}

static int describe_vocabulary(int dir, const struct tokeniser_settings *settings,
			       struct tokeniser_description *description, struct error *err)
{
	description->wordpiece = wordpiece_defaults;
	description->accents_follow_case = true;
	if (model_file_read(dir, "vocab.txt", &description->vocabulary, err) < 0)
		return error_result(err);
	if (!json_is_boolean(json_object_get(settings->config, "do_lower_case")) &&
	    has_capitals(buffer_span(&description->vocabulary)))
		return error_set(
			err, EINVAL,
			"vocab.txt has capitals, and no file says whether to keep them; add the model's tokenizer.json, or \"do_lower_case\" in tokenizer_config.json");
	return 0;
}

/* Describes the tokeniser of a folder that has no tokenizer.json. */
static int describe_older_files(int dir, const struct tokeniser_settings *settings,
				const char *class, struct tokeniser_description *description,
				struct error *err)
{
	json_auto_t *added = NULL;

	if (model_file_read_json(dir, "added_tokens.json", &added, err) < 0)
		return error_result(err);
	for (void *at = json_object_iter(added); at; at = json_object_iter_next(added, at))
		if (!strchr("[<", json_object_iter_key(at)[0]))
			return model_unsupported(err, "without tokenizer.json, the added token",
						 json_object_iter_key(at));
	if (model_file_exists(dir, "vocab.txt"))
		return describe_vocabulary(dir, settings, description, err);
	if (!model_file_exists(dir, "sentencepiece.bpe.model"))
		return error_set(
			err, ENOENT,
			"no tokenizer.json, and no vocab.txt or sentencepiece.bpe.model; save the tokenizer again with transformers");
	/* The file does not say how the network numbers its pieces. */
	if (strcmp(class, "XLMRobertaTokenizer") != 0)
		return model_unsupported(err, "without tokenizer.json, the tokenizer class", class);
	description->is_unigram = true;
	description->unigram = unigram_fairseq_options;
	return model_file_read(dir, "sentencepiece.bpe.model", &description->vocabulary, err);
}

int tokeniser_read(int dir, const struct tokeniser_settings *settings, struct tokeniser *tokeniser,
		   struct error *err)
{
	CLEANUP(tokeniser_description_finish) struct tokeniser_description description = {0};
	json_auto_t *file = NULL;
	char class[CLASS_SIZE];

	class_name(settings, class);
	if (member_is(settings->config, "truncation_side", "left"))
		return model_unsupported(err, "the truncation_side", "left");
	if (model_file_read_json(dir, "tokenizer.json", &file, err) < 0)
		return error_result(err);
	if (file && tokeniser_json_parse(file, &description, err) < 0)
		return error_prefix(err, "tokenizer.json: ");
	if (!file && describe_older_files(dir, settings, class, &description, err) < 0)
		return error_result(err);
	if (description.is_unigram)
		return make_unigram(settings, class, file, &description, tokeniser, err);
	return make_wordpiece(settings, class, file, &description, tokeniser, err);
}

void tokeniser_finish(struct tokeniser *tokeniser)
{
	if (tokeniser->model)
		tokeniser->destroy(tokeniser->model);
}

struct token_counter tokeniser_counter(const struct tokeniser *tokeniser, size_t most)
{
	return tokeniser->counter(tokeniser->model, most);
}
