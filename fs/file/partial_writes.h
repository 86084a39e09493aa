/*
 * restic gives a large file its size, and then writes the pieces in any order, closing it and
 * opening it again as it goes. Between those opens the unfinished JSON is kept here, for that
 * process alone and until it exits. For anyone else, closing unfinished JSON is an error.
 *
 * Since 0.17 it patches a file that exists, and skips the pieces that are right already. Part way,
 * that can be valid JSON that nobody wrote, so it is finished only once every byte is written, or
 * restic sets the time.
 */
#pragma once

#include "fs/callers/process.h"
#include "fs/inode/call.h"

struct partial_write {
	struct process writer; /* id 0 for all that write in the usual way */
	bool in_place;
	size_t written;
};

/* The caller's process if it writes in this way; otherwise one with id 0. Not for a flush. */
struct process partial_write_identify_writer(const struct call *call);
/* Takes over `content`, and keeps the call's file alive, even as a provisional file. */
int partial_write_suspend(struct call *call, struct partial_write partial, struct buffer *content);
/* Whether the caller left pieces of this file. */
bool partial_write_is_suspended(const struct call *call);
/* If the caller left pieces of this file, moves them to the empty `content`. Hold the file. */
bool partial_write_resume(struct call *call, struct partial_write *partial, struct buffer *content);
/* Drops, and logs, what was left by processes that have exited. */
void partial_writes_drop_abandoned(struct call *call);
void partial_writes_finish(struct mount *mount);
