/* Fetching one file of a model. */
#pragma once

#include "index/embed/known_models.h"

/*
 * Does nothing if the folder has the file with the right checksum. Otherwise the file appears
 * whole and checked, or not at all. Makes the folder if need be.
 */
int model_download(const struct known_model *model, const struct model_file *file,
		   const char *folder, struct error *err);
