/* Tells the flush of a process that was killed from that of one that closed its file. */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>

/*
 * For a flush. For a caller whom /proc does not show it takes some milliseconds, or without
 * `may_wait` says no.
 */
bool killed_writer_detect(fuse_req_t req, bool may_wait);
