/* The models that `vecfs model pull` can fetch, and where a user's copies are kept. */
#pragma once

#include "index/base/bytes.h"

struct model_file {
	const char *path; /* in the repository, and in the model's folder */
	const char *sha256;
	uint64_t size;
};

struct known_model {
	const char *name;
	const char *repository, *revision; /* on the Hugging Face Hub */
	size_t max_tokens;
	struct model_file files[2];
};

/* Ends with an entry that has no name. */
extern const struct known_model known_models[];

/* NULL if there is no such model. */
const struct known_model *known_model_find(const char *name);
/* Adds the model's folder in the user's cache to path, whether or not it exists. */
int known_model_folder(const struct known_model *model, struct buffer *path, struct error *err);
/* Whether the folder has each of the model's files, at its full size. */
bool known_model_is_pulled(const struct known_model *model, const char *folder);
