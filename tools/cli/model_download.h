/* Fetching one file of a model from the Hugging Face Hub, or from the mirror in $HF_ENDPOINT. */
#pragma once

#include "index/base/bytes.h"

#define SHA256_HEX_SIZE 65
#define REVISION_SIZE 41

struct hub_file {
	const char *repository;
	const char *path;   /* in the model's folder */
	const char *source; /* its path in the repository, or NULL if that is the same */
	/* Each of these is checked if it is given, and else filled in as far as the Hub tells. */
	char revision[REVISION_SIZE];
	char sha256[SHA256_HEX_SIZE];
	uint64_t size;
};

/*
 * Makes the folder, and returns a descriptor whose lock keeps two pulls apart. Hold it around
 * model_download.
 */
int model_folder_lock(const char *folder, struct error *err);

/*
 * Does nothing if the folder has the file with the given checksum. Otherwise the file appears whole
 * and checked, or not at all; what an interrupted call fetched is kept for the next. ENOENT if the
 * repository has no such file.
 */
int model_download(struct hub_file *file, const char *folder, struct error *err);
