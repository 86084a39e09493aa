/*
 * restic gives a large file its size, and then writes the pieces in any order, closing it and
 * opening it again as it goes. Between those opens the unfinished JSON is kept here, for that
 * process alone and until it exits. For anyone else, closing unfinished JSON is an error.
 */
#pragma once

#include "fs/call.h"
#include "fs/process.h"

/* The caller's process if it writes in this way; otherwise one with id 0. Not for a flush. */
struct process pieces_writer(const struct call *call);
/* Takes over `content`, and keeps the call's file alive, even as a draft. */
int pieces_keep(struct call *call, struct process writer, struct buffer *content);
/* If the caller left pieces of this file, moves them to the empty `content`. Hold the file. */
bool pieces_resume(struct call *call, struct process *writer, struct buffer *content);
/* Drops, and logs, what was left by processes that have exited. */
void pieces_sweep(struct call *call);
void pieces_finish(struct mount *mount);
