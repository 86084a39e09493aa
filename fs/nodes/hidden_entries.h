/*
 * A collection always has config.json, records/ and its links, yet rm -r and tar remove them, and
 * cp expects a new directory to be empty. So an entry is hidden from the one process that removed
 * it, until that process makes it again or exits. Everyone else still sees it.
 *
 * The process that made a collection may make each of these entries, until it has seen that entry.
 * The kernel fails such a call by itself if a lookup finds the name, and a lookup does not say what
 * it is for; so /proc is asked which system call the thread is in, and the entry is hidden from
 * that call alone.
 *
 * Callers that /proc does not show cannot be told apart, nor seen to exit. What one of them removes
 * is hidden from that user's lookups just long enough to be made again, and never from a listing.
 */
#pragma once

#include "fs/inode/call.h"

/* A set of a collection's own entries. */
typedef uint64_t own_entry_set;

struct hidden_entries *hidden_create(void);
void hidden_destroy(struct hidden_entries *hidden);

/* Empty for any other name. */
own_entry_set own_entry_set_of(const char *name);
/* Whether every collection has it. An optional link is an own entry that can really be removed. */
bool own_entry_is_permanent(const char *name);

/* These are calls on a collection. */

struct hiding {
	own_entry_set from_caller, from_anyone;
};

/* For a lookup of `name`. */
struct hiding hidden_in_lookup(struct call *call, const char *name);
struct hiding hidden_in_listing(struct call *call);
/* Whether the caller may make this entry, or rename a file to it, as if it were not there. */
bool hidden_from_caller(struct call *call, const char *name);
int hidden_hide(struct call *call, const char *name);
void hidden_reveal(struct call *call, const char *name);

/* For a collection that the caller has just made. */
void hidden_note_new(struct call *call, uint64_t collection);
/* For a collection that was removed. */
void hidden_drop(struct hidden_entries *hidden, uint64_t collection);
