/* The one-to-one mapping between ids and file names. */
#pragma once

#include "index/base/bytes.h"

#define NAME_SIZE 256 /* a file name and its NUL */

/* Writes the file name of a non-empty id. Returns whether it had to be shortened. */
bool name_from_id(struct span id, char name[NAME_SIZE]);
/*
 * The same for a tenant, a database or a collection. A shortened name has no percent sign before
 * its hash, so it is an ordinary name too.
 */
bool name_for_directory(struct span original, char name[NAME_SIZE]);
/* Whether a name has the shape of a shortened one, which does not tell its id. */
bool name_is_shortened(const char *name);
/*
 * Sets `id` from a name that is not shortened. EINVAL for a control byte, invalid UTF-8, or a
 * name that no id maps to, such as one with a leading dot.
 */
int name_to_id(const char *name, struct buffer *id, struct error *err);
/* EINVAL for a control byte or invalid UTF-8; ENAMETOOLONG past 255 bytes. */
int name_check(struct span name, struct error *err);
