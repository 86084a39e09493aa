/* Reading a model's vocabulary and its settings files, each of which is optional. */
#include "index/embed/model_folder.h"

#include "index/base/json_tree.h"
#include "index/embed/config.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_MAX_TOKENS 256
#define FILE_LIMIT (16 << 20)

static int read_file(int dir, const char *name, struct buffer *content, struct error *err)
{
	CLEANUP(close_fd) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || read_to_end(fd, FILE_LIMIT, content) < 0)
		return error_errno(err, "cannot read %s", name);
	return 0;
}

/* A missing file leaves *out NULL, in which Jansson finds no members. */
static int read_settings(int dir, const char *name, json_t **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	json_error_t problem;

	if (faccessat(dir, name, F_OK, 0) < 0)
		return 0;
	int rc = read_file(dir, name, &content, err);
	if (rc < 0)
		return rc;
	/* "No limit" is commonly written as an integer of 31 digits. */
	rc = json_tree_parse(buffer_span(&content), JSON_DECODE_INT_AS_REAL, JSON_TREE_UNLIMITED,
			     out, &problem);
	if (rc == -EINVAL)
		return error_set(err, EINVAL, "%s: line %d: %s", name, problem.line, problem.text);
	return rc < 0 ? error_nomem(err) : 0;
}

static bool flag(json_t *settings, const char *name, bool otherwise)
{
	json_t *member = json_object_get(settings, name);

	return json_is_boolean(member) ? json_is_true(member) : otherwise;
}

/* A member that gives a number of tokens, or `otherwise` if it is absent or out of range. */
static size_t token_count(json_t *settings, const char *name, size_t otherwise)
{
	double count = json_number_value(json_object_get(settings, name));

	return count >= MIN_WINDOW_TOKENS && count <= MAX_WINDOW_TOKENS ? (size_t)count : otherwise;
}

static struct wordpiece_options tokeniser_options(json_t *settings)
{
	static const char *const members[SPECIAL_TOKENS] = {"cls_token", "sep_token", "unk_token",
							    "pad_token", "mask_token"};
	struct wordpiece_options options = wordpiece_defaults;

	options.lower_case = flag(settings, "do_lower_case", true);
	options.strip_accents = flag(settings, "strip_accents", options.lower_case);
	options.split_ideographs = flag(settings, "tokenize_chinese_chars", true);
	for (size_t i = 0; i < SPECIAL_TOKENS; i++) {
		json_t *token = json_object_get(settings, members[i]);

		if (json_is_object(token))
			token = json_object_get(token, "content");
		size_t size = json_string_length(token);
		if (size && size < sizeof(options.special[i]))
			memcpy(options.special[i], json_string_value(token), size + 1);
	}
	return options;
}

static int read_tokeniser(int dir, json_t *settings, struct wordpiece **out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer vocabulary = {0};
	struct wordpiece_options options = tokeniser_options(settings);
	int rc = read_file(dir, "vocab.txt", &vocabulary, err);

	if (rc == -ENOENT)
		return error_set(err, ENOENT,
				 "no vocab.txt; only WordPiece models can be run here");
	return rc < 0 ? rc : wordpiece_create(buffer_span(&vocabulary), &options, out, err);
}

/* Reads the window, the pooling and the tokeniser. */
static int read_description(int dir, size_t max_tokens, struct model_folder *folder,
			    struct error *err)
{
	json_auto_t *network = NULL;
	json_auto_t *tokeniser = NULL;
	json_auto_t *sentences = NULL;
	json_auto_t *pooling = NULL;

	if (read_settings(dir, "config.json", &network, err) < 0 ||
	    read_settings(dir, "tokenizer_config.json", &tokeniser, err) < 0 ||
	    read_settings(dir, "sentence_bert_config.json", &sentences, err) < 0 ||
	    read_settings(dir, "1_Pooling/config.json", &pooling, err) < 0)
		return error_result(err);

	size_t positions = token_count(network, "max_position_embeddings", MAX_WINDOW_TOKENS);
	if (max_tokens > positions)
		return error_set(err, EINVAL, "\"max_tokens\" is above the model's %zu positions",
				 positions);
	if (!max_tokens)
		max_tokens =
			token_count(sentences, "max_seq_length",
				    token_count(tokeniser, "model_max_length", DEFAULT_MAX_TOKENS));
	folder->max_tokens = max_tokens < positions ? max_tokens : positions;
	folder->pool_first_token = flag(pooling, "pooling_mode_cls_token", false);
	return read_tokeniser(dir, tokeniser, &folder->tokeniser, err);
}

int model_folder_read(const char *path, size_t max_tokens, struct model_folder *folder,
		      struct error *err)
{
	CLEANUP(close_fd) int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return error_errno(err, "cannot open the model folder %s", path);
	if (read_description(dir, max_tokens, folder, err) < 0)
		return error_prefix(err, "%s: ", path);
	bool flat = faccessat(dir, "model.onnx", F_OK, 0) == 0;
	buffer_printf(&folder->onnx_file, "%s/%smodel.onnx", path, flat ? "" : "onnx/");
	return buffer_check(&folder->onnx_file, err);
}

void model_folder_finish(struct model_folder *folder)
{
	buffer_finish(&folder->onnx_file);
	wordpiece_destroy(folder->tokeniser);
}
