#include "tools/sync/folder.h"

#include "tools/common/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

int folder_identify(const char *folder, char identity[IDENTITY_SIZE], struct error *err)
{
	struct statx st = {0};

	if (statx(AT_FDCWD, folder, 0, STATX_INO | STATX_BTIME, &st) < 0)
		return error_errno(err, "cannot open %s", folder);
	if (!(st.stx_mask & STATX_BTIME))
		st.stx_btime = (struct statx_timestamp){0};
	snprintf(identity, IDENTITY_SIZE, "%llu@%lld.%u", st.stx_ino, st.stx_btime.tv_sec,
		 st.stx_btime.tv_nsec);
	return 0;
}

int folder_check_present(const char *folder, const char *identity, struct error *err)
{
	char now[IDENTITY_SIZE];
	int is_empty = path_is_empty_folder(folder, err);

	if (is_empty < 0 || folder_identify(folder, now, err) < 0)
		return error_result(err);
	if (is_empty && strcmp(now, identity) != 0)
		return error_set(err, ENOENT,
				 "%s is empty, and is not the folder that was synced: is its disk "
				 "mounted? Nothing was removed",
				 folder);
	return 0;
}
