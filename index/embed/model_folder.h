/*
 * Reading a model folder, laid out as sentence-transformers saves it. Whatever would change the
 * vectors and is not supported fails with ENOTSUP, by name.
 */
#pragma once

#include "index/embed/config.h"
#include "index/embed/model_head.h"
#include "index/embed/tokeniser.h"

/* Where the network may be, in order of preference. Ends in NULL. */
extern const char *const model_network_files[];

struct model_folder {
	struct buffer onnx_file; /* absent if there is none */
	struct tokeniser tokeniser;
	struct model_head head;
	struct buffer prompts[TEXT_ROLES];
	size_t max_tokens;
};

/*
 * Reads the folder at config->path, all but the network. It starts as {0}, and the caller finishes
 * it after a failure too.
 */
int model_folder_read(const struct embedder_config *config, struct model_folder *folder,
		      struct error *err);
void model_folder_finish(struct model_folder *folder);

/* Which of model_network_files a folder has, or NULL. */
const char *model_folder_find_network(int dir);
/* Fails, and says how to make one, unless the folder that was read from `path` has a network. */
int model_folder_require_network(const char *path, const struct model_folder *folder,
				 struct error *err);
/* The "path" of an entry of modules.json: "" or the plain name of a subfolder. Otherwise NULL. */
const char *model_module_path(json_t *module);
