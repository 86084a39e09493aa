#include "fs/inode/former_sizes.h"

#include <stdlib.h>

/* A longer time would fail more readers who stop at a former size by chance. */
#define RECENT_NANOSECONDS 2000000000
#define RING_SIZE 1024
#define ANY_SIZE 0

struct former_size {
	uint64_t name_hash;
	int64_t noted, ended; /* nanoseconds of the real-time clock */
	uint32_t size;
};

struct former_sizes {
	uint64_t count;
	struct former_size ring[RING_SIZE];
};

struct former_sizes *former_sizes_create(void)
{
	return calloc(1, sizeof(struct former_sizes));
}

static void add(struct mount *mount, const struct node *node, struct timespec ended)
{
	struct former_sizes *sizes = mount->former_sizes;
	enum kind kind = node->ops->kind;

	if (!node->last_seen_size || (kind != KIND_RECORD && kind != KIND_SETTINGS))
		return;
	sizes->ring[sizes->count++ % RING_SIZE] = (struct former_size){
		.name_hash = node->name_hash,
		.noted = time_to_nanoseconds(time_now()),
		.ended = time_to_nanoseconds(ended),
		.size = node->last_seen_size,
	};
}

void former_sizes_note_version(struct mount *mount, struct node *node, const struct attrs *attrs)
{
	assert(lock_is_held(&mount->lock));
	if (node->ops->type != S_IFREG || attrs->size == node->last_seen_size)
		return;
	add(mount, node, attrs->ctime);
	node->last_seen_size = (uint32_t)attrs->size;
}

void former_sizes_note_removal(struct mount *mount, const struct node *node)
{
	assert(lock_is_held(&mount->lock));
	add(mount, node, time_now());
}

bool former_sizes_include(struct mount *mount, const struct node *node, struct timespec when,
			  uint64_t size)
{
	const struct former_sizes *sizes = mount->former_sizes;
	uint64_t name_hash = node->name_hash;
	int64_t since = time_to_nanoseconds(when) - RECENT_NANOSECONDS;

	assert(lock_is_held(&mount->lock));
	for (uint64_t age = 1; age <= sizes->count && age <= RING_SIZE; age++) {
		const struct former_size *former = &sizes->ring[(sizes->count - age) % RING_SIZE];

		if (former->noted < since)
			break;
		if (former->name_hash == name_hash && former->ended >= since &&
		    (size == ANY_SIZE || former->size == size))
			return true;
	}
	return false;
}

bool former_sizes_exist(struct mount *mount, const struct node *node, struct timespec when)
{
	return former_sizes_include(mount, node, when, ANY_SIZE);
}
