/*
 * Writes that span several opens.
 *
 * restic gives a large file its size, and then writes its pieces in any order, closing it and
 * opening it again as it goes. Between those opens the write is suspended: the unfinished JSON is
 * kept here, for that process alone and until it exits. For any other program, closing unfinished
 * JSON is an error.
 *
 * Since 0.17 restic also patches a file that exists, and skips the pieces that are already right.
 * A half-patched file can be valid JSON that nobody wrote. So it is committed only when every byte
 * has been written, or when restic sets its time.
 */
#pragma once

#include "fs/callers/process.h"
#include "fs/inode/call.h"

struct partial_write {
	struct process writer; /* its id is 0 for an ordinary write */
	bool in_place;	       /* it patches a file that exists */
	size_t written;	       /* bytes so far */
};

/*
 * The caller's process if it is such a program, and otherwise one with id 0. Do not call it in a
 * flush; see process_read.
 */
struct process partial_write_identify_writer(const struct call *call);
/* Takes over `content`, and keeps the call's file alive, even as a provisional file. */
int partial_write_suspend(struct call *call, struct partial_write partial, struct buffer *content);
/* Whether the caller has a suspended write to this file. */
bool partial_write_is_suspended(const struct call *call);
/* If it has, moves that to the empty `content`. Hold a reference to the open file. */
bool partial_write_resume(struct call *call, struct partial_write *partial, struct buffer *content);
/* Drops and logs the suspended writes of processes that have exited. */
void partial_writes_drop_abandoned(struct call *call);
void partial_writes_finish(struct mount *mount);
