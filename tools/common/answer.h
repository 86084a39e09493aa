/* Asking a collection one request, and reading its answer as JSON. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/*
 * Sets *hits to an array that the caller releases. A NULL request, from a failed json_pack, is
 * ENOMEM.
 */
int answer_ask(int collection, const json_t *request, json_t **hits, struct error *err);
/* The same for an answer in JSON Lines that has been read already. */
int answer_parse(struct span lines, json_t **hits, struct error *err);
/* A member that is a string; absent if there is none. It lasts as long as the object. */
struct span answer_string(const json_t *object, const char *member);
