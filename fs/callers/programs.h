/*
 * The programs that are known by name, because their calls do not show what they need. All that
 * depends on a caller's name goes through here. docs/posix.md lists the same table.
 */
#pragma once

#include "fs/callers/process.h"

enum program_trait {
	/* It may look before it copies, and skip or refuse what a new collection already has. */
	PROGRAM_EXPECTS_EMPTY_DIRECTORY = 1 << 0,
	/* It skips a file if the one in its place is newer, or has the same size and time. */
	PROGRAM_SKIPS_CURRENT_FILES = 1 << 1,
	/* It closes a file between the pieces that it writes; see partial_writes.h. */
	PROGRAM_WRITES_IN_PIECES = 1 << 2,
	/* One thread makes the calls of many remote processes. */
	PROGRAM_SERVES_OTHERS = 1 << 3,
	/* It removes a name before it makes a file there; see alias.h. */
	PROGRAM_UNLINKS_BEFORE_CREATING = 1 << 4,
	/* It asks for the attributes of every file in a directory, and reads none. */
	PROGRAM_ONLY_LISTS = 1 << 5,
};

bool program_has(const struct process_info *info, enum program_trait trait);
