/*
 * The daemon's log of failures. It keeps the latest of each collection and of the whole store,
 * which `errors` shows, and writes each to syslog or to standard error. Any thread may use it.
 */
#pragma once

#include "fs/subtree_id.h"
#include "index/base/bytes.h"

struct error_log *error_log_create(bool use_syslog);
void error_log_destroy(struct error_log *error_log);

/* Adds a line for the collection, if `subtree` is one, for the mount, and to the daemon's log. */
void error_log_add(struct error_log *error_log, struct subtree_id subtree, struct span path,
		   const struct error *err);
void error_log_render(struct error_log *error_log, struct subtree_id subtree, struct buffer *out);
/* For a collection or a snapshot that was removed. */
void error_log_drop(struct error_log *error_log, struct subtree_id subtree);
/* Removes the lines about a collection, in snapshots and in the mount's list too; for 0, all. */
void error_log_purge(struct error_log *error_log, uint64_t collection);
