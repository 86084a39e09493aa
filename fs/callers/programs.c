#include "fs/callers/programs.h"

#include "index/base/bytes.h"

static const struct program {
	const char *name;
	unsigned traits;
	bool is_prefix;
} programs[] = {
	{"cp", PROGRAM_EXPECTS_EMPTY_DIRECTORY | PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"mv", PROGRAM_EXPECTS_EMPTY_DIRECTORY | PROGRAM_UNLINKS_BEFORE_CREATING, false},
	/* Its releases are named restic_VERSION_SYSTEM. */
	{"restic", PROGRAM_EXPECTS_EMPTY_DIRECTORY | PROGRAM_WRITES_IN_PIECES, true},
	{"rsync", PROGRAM_SKIPS_CURRENT_FILES, false},
	{"tar", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"bsdcpio", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"bsdtar", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"cpio", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"git", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"install", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"pax", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"unzip", PROGRAM_UNLINKS_BEFORE_CREATING, false},
	{"ls", PROGRAM_ONLY_LISTS, false},
	{"eza", PROGRAM_ONLY_LISTS, false},
	{"lsd", PROGRAM_ONLY_LISTS, false},
	{"tree", PROGRAM_ONLY_LISTS, false},
	{"sftp-server", PROGRAM_SERVES_OTHERS, false},
	/* With internal-sftp, sshd or sshd-session is the server. */
	{"sshd", PROGRAM_SERVES_OTHERS, true},
};

bool program_has(const struct process_info *info, enum program_trait trait)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		const struct program *program = &programs[i];

		if (!(program->traits & trait))
			continue;
		if (program->is_prefix
			    ? strncmp(info->command, program->name, strlen(program->name)) == 0
			    : process_runs(info, program->name))
			return true;
	}
	return false;
}
