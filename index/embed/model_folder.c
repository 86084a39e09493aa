/* Reading modules.json and the settings files, each of which is optional. */
#include "index/embed/model_folder.h"

#include "index/embed/model_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>

#define DEFAULT_MAX_TOKENS 256
#define LIBRARY_PREFIX "sentence_transformers."

const char *const model_network_files[] = {"model.onnx", "onnx/model.onnx", NULL};

const char *model_folder_find_network(int dir)
{
	const char *const *name = model_network_files;

	while (*name && !model_file_exists(dir, *name))
		name++;
	return *name;
}

const char *model_module_path(json_t *module)
{
	const char *path = member_text(module, "path", "");

	for (const char *at = path; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_' && *at != '-')
			return strcmp(path, ".") == 0 ? "" : NULL;
	return path;
}

/* The class of a module, without the package, which differs between versions of the library. */
static const char *module_class(json_t *module)
{
	const char *type = member_text(module, "type", "");

	return strstr(type, LIBRARY_PREFIX) == type ? strrchr(type, '.') + 1 : type;
}

/* Returns a descriptor of a module's folder. */
static int open_module(int dir, json_t *module, struct error *err)
{
	const char *path = model_module_path(module);

	if (!path)
		return model_unsupported(err, "the module path", member_text(module, "path", ""));
	int fd = openat(dir, *path ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_errno(err, "cannot open the folder %s", path) : fd;
}

/* A module may be set to work on each token's vector, or to leave its result aside. */
static int check_module_names(json_t *config, struct error *err)
{
	static const char *const members[] = {"module_input_name", "module_output_name"};

	for (size_t i = 0; i < COUNT_OF(members); i++) {
		const char *name = member_text(config, members[i], "sentence_embedding");

		if (strcmp(name, "sentence_embedding") != 0)
			return model_unsupported(err, members[i], name);
	}
	return 0;
}

/* Adds a module that comes after the Transformer. */
static int add_module(int dir, json_t *module, struct model_head *head, struct error *err)
{
	const char *class = module_class(module);
	bool is_pooling = strcmp(class, "Pooling") == 0;
	bool is_dense = strcmp(class, "Dense") == 0;
	bool is_normalize = strcmp(class, "Normalize") == 0;
	json_auto_t *config = NULL;

	if (strcmp(class, "Dropout") == 0)
		return 0;
	if (!is_pooling && !is_dense && !is_normalize)
		return model_unsupported(err, "the module", class);
	if (is_pooling != (head->mode_count == 0) || head->layer_count == MAX_HEAD_LAYERS)
		return model_unsupported(err, "in this place, the module", class);

	/* A Normalize often has no files, and then the Hub has no folder for it. */
	CLEANUP(close_fd) int fd = open_module(dir, module, err);
	if (fd < 0 && (fd != -ENOENT || !is_normalize))
		return fd;
	if (fd >= 0 && (model_file_read_json(fd, "config.json", &config, err) < 0 ||
			check_module_names(config, err) < 0))
		return error_prefix(err, "the %s module: ", class);
	if (!json_is_object(config) && !is_normalize)
		return error_set(err, ENOENT, "the %s module has no config.json", class);
	if (is_pooling)
		return model_head_set_pooling(head, config, err);

	CLEANUP(buffer_finish) struct buffer weights = {0};
	struct head_layer *layer = &head->layers[head->layer_count++];
	layer->is_dense = is_dense;
	if (is_dense && (model_file_read(fd, "model.safetensors", &weights, err) < 0 ||
			 dense_parse(config, buffer_span(&weights), &layer->dense, err) < 0))
		return error_prefix(err, "the Dense module: ");
	return 0;
}

static int read_head(int dir, json_t *modules, struct model_head *head, struct error *err)
{
	json_auto_t *pooling = NULL;

	if (!modules) {
		if (model_file_exists(dir, "2_Dense"))
			return error_set(err, ENOENT,
					 "it has a Dense module, but no modules.json to place it");
		if (model_file_read_json(dir, "1_Pooling/config.json", &pooling, err) < 0)
			return error_result(err);
		return model_head_set_pooling(head, pooling, err);
	}
	const char *first = module_class(json_array_get(modules, 0));
	if (strcmp(first, "Transformer") != 0)
		return model_unsupported(err, "as the first in modules.json, the module", first);
	for (size_t i = 1; i < json_array_size(modules); i++)
		if (add_module(dir, json_array_get(modules, i), head, err) < 0)
			return error_result(err);
	return head->mode_count ? 0 : error_set(err, EINVAL, "modules.json has no Pooling module");
}

/* Reads config_sentence_transformers.json: the prompts, and the dimension to cut to. */
static int read_prompts(int dir, struct model_folder *folder, struct error *err)
{
	static const char *const names[TEXT_ROLES][4] = {
		[TEXT_DOCUMENT] = {"document", "passage", "corpus"},
		[TEXT_QUERY] = {"query"},
	};
	json_auto_t *settings = NULL;

	if (model_file_read_json(dir, "config_sentence_transformers.json", &settings, err) < 0)
		return error_result(err);
	const char *type = member_text(settings, "model_type", "SentenceTransformer");
	if (strcmp(type, "SentenceTransformer") != 0)
		return model_unsupported(err, "the kind of model", type);

	json_t *prompts = json_object_get(settings, "prompts");
	const char *usual = member_text(settings, "default_prompt_name", "");
	for (size_t role = 0; role < TEXT_ROLES; role++) {
		const char *prompt = "";

		for (const char *const *name = names[role]; *name && !*prompt; name++)
			prompt = member_text(prompts, *name, "");
		/* The default is for both roles, unless it is the other role's own prompt. */
		if (!*prompt && !text_is_among(usual, names[!role]))
			prompt = member_text(prompts, usual, "");
		buffer_add_text(&folder->prompts[role], prompt);
		if (folder->prompts[role].failed)
			return error_nomem(err);
	}
	folder->head.kept_values = member_count(settings, "truncate_dim", 1, INT32_MAX, 0);
	return 0;
}

/* Refuses a sentence_bert_config.json that asks for more than the network's last states. */
static int check_transformer(json_t *settings, struct error *err)
{
	static const char *const understood[] = {
		"max_seq_length",     "do_lower_case", "transformer_task", "modality_config",
		"module_output_name", "unpad_inputs",  "backend",	   NULL,
	};
	json_t *text = json_object_get(json_object_get(settings, "modality_config"), "text");
	const char *task = member_text(settings, "transformer_task", "feature-extraction");
	const char *output = member_text(text, "method_output_name", "last_hidden_state");

	if (strcmp(task, "feature-extraction") != 0)
		return model_unsupported(err, "the task", task);
	if (strcmp(output, "last_hidden_state") != 0)
		return model_unsupported(err, "the output", output);
	for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
		json_t *value = json_object_iter_value(at);
		bool is_unset = json_is_null(value) || json_is_false(value) ||
				(json_is_object(value) && json_object_size(value) == 0);

		if (!is_unset && !text_is_among(json_object_iter_key(at), understood))
			return model_unsupported(err, "in sentence_bert_config.json, the setting",
						 json_object_iter_key(at));
	}
	return 0;
}

/* A member that gives a number of tokens, or `otherwise` if it is absent or out of range. */
static size_t token_count(json_t *settings, const char *name, size_t otherwise)
{
	return member_count(settings, name, MIN_WINDOW_TOKENS, MAX_WINDOW_TOKENS, otherwise);
}

static size_t position_count(json_t *network)
{
	/* These number their positions from 2. */
	static const char *const offset[] = {"roberta", "xlm-roberta", "camembert", "mpnet", NULL};
	size_t positions = token_count(network, "max_position_embeddings", 0);

	if (!positions)
		return MAX_WINDOW_TOKENS;
	return positions - (text_is_among(member_text(network, "model_type", ""), offset) ? 2 : 0);
}

/* Reads the window and the tokeniser, from the folder of the Transformer module. */
static int read_transformer(int dir, size_t max_tokens, struct model_folder *folder,
			    struct error *err)
{
	json_auto_t *network = NULL;
	json_auto_t *tokeniser = NULL;
	json_auto_t *sentences = NULL;

	if (model_file_read_json(dir, "config.json", &network, err) < 0 ||
	    model_file_read_json(dir, "tokenizer_config.json", &tokeniser, err) < 0 ||
	    model_file_read_json(dir, "sentence_bert_config.json", &sentences, err) < 0 ||
	    check_transformer(sentences, err) < 0)
		return error_result(err);

	size_t positions = position_count(network);
	if (max_tokens > positions)
		return error_set(err, EINVAL, "\"max_tokens\" is above the model's %zu positions",
				 positions);
	if (!max_tokens)
		max_tokens =
			token_count(sentences, "max_seq_length",
				    token_count(tokeniser, "model_max_length", DEFAULT_MAX_TOKENS));
	folder->max_tokens = MIN(max_tokens, positions);

	struct tokeniser_settings settings = {
		.config = tokeniser,
		.model_type = member_text(network, "model_type", ""),
		.lowers_first = member_flag(sentences, "do_lower_case", false),
	};
	return tokeniser_read(dir, &settings, &folder->tokeniser, err);
}

static int read_folder(int dir, const struct embedder_config *config, struct model_folder *folder,
		       struct error *err)
{
	json_auto_t *modules = NULL;

	if (model_file_read_json(dir, "modules.json", &modules, err) < 0 ||
	    read_prompts(dir, folder, err) < 0 || read_head(dir, modules, &folder->head, err) < 0)
		return error_result(err);
	folder->head.keeps_length = config->keeps_length;
	if (config->dimensions)
		folder->head.kept_values = config->dimensions;

	json_t *module = json_array_get(modules, 0);
	CLEANUP(close_fd) int transformer = open_module(dir, module, err);
	if (transformer < 0 || read_transformer(transformer, config->max_tokens, folder, err) < 0)
		return error_result(err);

	const char *at_top = model_folder_find_network(dir);
	const char *in_module = model_folder_find_network(transformer);
	if (at_top)
		buffer_printf(&folder->onnx_file, "%s/%s", config->path, at_top);
	else if (in_module)
		buffer_printf(&folder->onnx_file, "%s/%s/%s", config->path,
			      model_module_path(module), in_module);
	return buffer_check(&folder->onnx_file, err);
}

int model_folder_read(const struct embedder_config *config, struct model_folder *folder,
		      struct error *err)
{
	CLEANUP(close_fd) int dir = open(config->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return error_errno(err, "cannot open the model folder %s", config->path);
	if (read_folder(dir, config, folder, err) < 0)
		return error_prefix(err, "%s: ", config->path);
	return 0;
}

int model_folder_require_network(const char *path, const struct model_folder *folder,
				 struct error *err)
{
	if (folder->onnx_file.data)
		return 0;
	return error_set(
		err, ENOENT,
		"%s: no model.onnx or onnx/model.onnx; to make one, load the model in sentence-transformers with backend=\"onnx\" and save it",
		path);
}

void model_folder_finish(struct model_folder *folder)
{
	buffer_finish(&folder->onnx_file);
	tokeniser_finish(&folder->tokeniser);
	model_head_finish(&folder->head);
	for (size_t role = 0; role < TEXT_ROLES; role++)
		buffer_finish(&folder->prompts[role]);
}
