/* The latest failures of each collection and of the whole mount, as `errors` shows them. */
#pragma once

#include "fs/inode/subtree.h"

struct failures *failures_create(bool use_syslog);
void failures_destroy(struct failures *failures);

/* Adds a line for the collection, if `scope` is one, for the mount, and to the daemon's log. */
void failures_add(struct failures *failures, struct scope_id scope, struct span path,
		  const struct error *err);
void failures_render(struct failures *failures, struct scope_id scope, struct buffer *out);
/* For a collection or a snapshot that was removed. */
void failures_drop(struct failures *failures, struct scope_id scope);
/* Removes the lines about a collection, in snapshots and in the mount's list too; for 0, all. */
void failures_purge(struct failures *failures, uint64_t collection);
