#include "store/local/disk/reserve.h"

#include <fcntl.h>
#include <unistd.h>

#define RESERVE_STEP ((uint64_t)256 << 10)

int reserve_init(struct reserve *reserve, const char *dir, struct error *err)
{
	*reserve = (struct reserve){.wanted = RESERVE_BASE};
	buffer_printf(&reserve->path, "%s/" RESERVE_FILE, dir);
	return buffer_check(&reserve->path, err);
}

void reserve_finish(struct reserve *reserve)
{
	reserve_release(reserve);
	buffer_finish(&reserve->path);
}

bool reserve_acquire(struct reserve *reserve)
{
	if (reserve->held == reserve->wanted)
		return true;

	CLEANUP(close_fd) int fd = open(reserve->path.data, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	int failure = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)reserve->wanted);
	if (failure == ENOSPC || failure == EDQUOT) {
		reserve_release(reserve);
		return false;
	}
	/* Any other failure is no reason to refuse a write. */
	if (failure == 0 && ftruncate(fd, (off_t)reserve->wanted) == 0)
		reserve->held = reserve->wanted;
	return true;
}

void reserve_release(struct reserve *reserve)
{
	if (reserve->path.data && !reserve->path.failed)
		unlink(reserve->path.data);
	reserve->held = 0;
}

void reserve_cover(struct reserve *reserve, uint64_t record_size)
{
	/* A stored vector can be twice the size of its JSON, "0,". */
	uint64_t wanted = RESERVE_BASE + record_size * 5 / 2 / RESERVE_STEP * RESERVE_STEP;

	if (wanted > reserve->wanted)
		reserve->wanted = wanted;
}

void reserve_reset(struct reserve *reserve)
{
	reserve->wanted = RESERVE_BASE;
}
