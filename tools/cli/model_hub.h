/* Pulling any model of the Hugging Face Hub, by its OWNER/NAME. */
#pragma once

#include "index/base/error.h"

/*
 * Fetches the model into its folder, or checks and mends the one that is there. The caller holds
 * the folder's lock, and `dir` is its descriptor.
 */
int model_hub_pull(const char *name, const char *folder, int dir, struct error *err);
