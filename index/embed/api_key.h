/* The API key that an endpoint asks for. */
#pragma once

#include "index/embed/config.h"

struct api_key {
	char text[8192]; /* empty if the config names none */
};

/*
 * Reads the key anew each time, so that a key file can be replaced under a mount. ENODATA if it is
 * missing or unusable.
 */
int api_key_read(const struct embedder_config *config, struct api_key *key, struct error *err);
/* Wipes the key from memory. */
void api_key_finish(struct api_key *key);

/*
 * Takes a variable's value out of what `ps e` shows; getenv still finds it. The first call for a
 * variable changes the environment, so make it before other threads start.
 */
int api_key_hide_variable(const char *name, struct error *err);
