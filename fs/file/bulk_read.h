/*
 * Quicker reads for a program that goes through the records one after another, as a backup does.
 *
 * A direct read costs a round trip, and another for the fstat after it. So such a program's open
 * puts the record in the kernel's page cache instead. Pages and size belong to the inode, not to
 * the handle, so the inode keeps that version until the release, as inode_versions.h describes.
 */
#pragma once

#include "fs/inode/handle.h"

/* For a read-only handle that has just loaded its content. It may set `paged`. */
void bulk_read_fill_page_cache(struct call *call, struct handle *handle);
/* After the reply to a paged open: reads the next record while the caller is busy with this one. */
void bulk_read_prefetch(struct call *call);
/* Moves the call's record to the empty `out`, if it was read ahead and has not changed since. */
bool bulk_read_take_prefetched(struct call *call, struct buffer *out, struct attrs *attrs);
