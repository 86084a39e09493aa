/*
 * The models that `vecfs model pull` can fetch, and where a user's copies are kept. A known model
 * has a short name and a fixed revision. Any other goes by its OWNER/NAME on the Hugging Face Hub.
 */
#pragma once

#include "index/base/bytes.h"

/* While this is in the folder of an OWNER/NAME, the pull is unfinished. */
#define MODEL_UNFINISHED_FILE "vecfs-pull.part.json"

struct model_file {
	const char *path; /* in the model's folder */
	const char *sha256;
	uint64_t size;
	const char *source; /* its path in the repository, if that is another */
};

struct known_model {
	const char *name;
	const char *repository, *revision; /* on the Hugging Face Hub */
	size_t max_tokens;
	size_t batch_size; /* as in struct embedder_config */
	struct model_file files[2];
};

/* Ends with an entry that has no name. */
extern const struct known_model known_models[];

/* NULL if there is no such model. */
const struct known_model *known_model_find(const char *name);
/* Whether it is a known model's name, or has the form of an OWNER/NAME. */
bool model_can_be_pulled(const char *name);
/*
 * Adds the model's folder in the user's cache to path, whether or not it exists. With a NULL name,
 * adds the folder of all models.
 */
int model_cache_folder(const char *name, struct buffer *path, struct error *err);
/* Whether the folder has the whole model. */
bool model_is_pulled(const char *name, const char *folder);
