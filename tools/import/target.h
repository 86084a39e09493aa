/* The directories and small files of the mount that is imported into. */
#pragma once

#include "store/format/record.h"

#include <jansson.h>

/* Opens the top directory of a mount, and returns its descriptor. */
int target_open_mount(const char *path, struct error *err);
/* Opens a directory, making it if it is new, and returns its descriptor. */
int target_enter(int parent, const char *name, struct error *err);
/*
 * Opens a collection. A new one is made, with its tenant and database, if the path is in a mount.
 * Adds the number of directories that it made to *made.
 */
int target_open_collection(const char *path, size_t *made, struct error *err);
/* Removes those directories again, unless something has been put in them. */
void target_remove_made(const char *path, size_t made);

/* The caller releases *out. */
int target_read_json(int collection, const char *name, json_t **out, struct error *err);
int target_count(int collection, uint64_t *records, struct error *err);
/* Writes some of the settings to config.json. NULL, from a failed json_pack, is ENOMEM. */
int target_configure(int collection, json_t *settings, struct error *err);
/* 1 with the stored record, or 0 if there is none. The caller finishes `record` in any case. */
int target_fetch(int collection, struct span id, struct record *record, struct error *err);
