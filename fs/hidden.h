/*
 * A collection always has config.json, records/ and its links, yet rm -r and tar remove them, and
 * cp expects a new directory to be empty. So an entry is hidden from the one process that removed
 * it, until that process makes it again or exits. Everyone else still sees it.
 */
#pragma once

#include "fs/call.h"

/* A set of a collection's own entries. */
typedef uint32_t entry_set;

struct hidden *hidden_create(void);
void hidden_destroy(struct hidden *hidden);

/* Empty for any other name. */
entry_set entry_set_of(const char *name);

/* These are calls on a collection. */

struct hiding {
	entry_set from_caller, from_anyone;
};

struct hiding hidden_find(struct call *call);
bool hidden_from_caller(struct call *call, const char *name);
int hidden_hide(struct call *call, const char *name);
void hidden_reveal(struct call *call, const char *name);

/* For a collection that the caller has just made: hides every entry from cp, mv and restic. */
void hidden_note_new(struct call *call, uint64_t collection);
/* For a collection that was removed. */
void hidden_drop(struct hidden *hidden, uint64_t collection);
