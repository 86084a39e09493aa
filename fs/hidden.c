#include "fs/hidden.h"

#include "fs/process.h"

#include <stdlib.h>
#include <utlist.h>

struct mask {
	uint64_t collection;
	struct process process;
	entry_set entries;
	struct mask *prev, *next;
};

struct hidden {
	pthread_mutex_t lock; /* no flush takes it, so /proc may be read under it */
	struct mask *masks;
};

struct hidden *hidden_create(void)
{
	struct hidden *hidden = calloc(1, sizeof(*hidden));

	if (hidden)
		pthread_mutex_init(&hidden->lock, NULL);
	return hidden;
}

static void mask_destroy(struct hidden *hidden, struct mask *mask)
{
	DL_DELETE(hidden->masks, mask);
	free(mask);
}

void hidden_destroy(struct hidden *hidden)
{
	if (!hidden)
		return;
	while (hidden->masks)
		mask_destroy(hidden, hidden->masks);
	pthread_mutex_destroy(&hidden->lock);
	free(hidden);
}

entry_set entry_set_of(const char *name)
{
	if (strcmp(name, "config.json") == 0)
		return 1;
	if (strcmp(name, "records") == 0)
		return 2;
	for (unsigned i = 0; collection_links[i]; i++)
		if (strcmp(name, collection_links[i]) == 0)
			return 4U << i;
	return 0;
}

/* Callers that /proc does not show share one identity, which lasts while the mount does. */
static struct process_info identify(const struct call *call)
{
	struct process_info info = {0};

	process_read(process_of_thread(call->caller.pid), &info);
	return info;
}

static bool is_over(const struct mask *mask)
{
	return mask->process.id && process_has_exited(mask->process);
}

struct hiding hidden_find(struct call *call)
{
	struct hidden *hidden = call->mount->hidden;
	struct hiding hiding = {0};
	LOCKED(&hidden->lock);

	if (call->scope->id.snapshot)
		return hiding;
	for (struct mask *mask = hidden->masks, *next; mask; mask = next) {
		next = mask->next;
		if (mask->collection != call->scope->id.collection)
			continue;
		if (is_over(mask)) {
			mask_destroy(hidden, mask);
			continue;
		}
		hiding.from_anyone |= mask->entries;
		if (process_equal(mask->process, identify(call).self))
			hiding.from_caller = mask->entries;
	}
	return hiding;
}

bool hidden_from_caller(struct call *call, const char *name)
{
	return hidden_find(call).from_caller & entry_set_of(name);
}

static struct mask *find_mask(struct hidden *hidden, uint64_t collection, struct process process)
{
	for (struct mask *mask = hidden->masks; mask; mask = mask->next)
		if (mask->collection == collection && process_equal(mask->process, process))
			return mask;
	return NULL;
}

static bool hide(struct hidden *hidden, uint64_t collection, struct process process,
		 entry_set entries)
{
	LOCKED(&hidden->lock);
	struct mask *mask = find_mask(hidden, collection, process);

	if (!mask) {
		mask = calloc(1, sizeof(*mask));
		if (!mask)
			return false;
		mask->collection = collection;
		mask->process = process;
		for (struct mask *old = hidden->masks, *next; old; old = next) {
			next = old->next;
			if (!process_equal(old->process, process) && is_over(old))
				mask_destroy(hidden, old);
		}
		DL_PREPEND(hidden->masks, mask);
	}
	mask->entries |= entries;
	return true;
}

int hidden_hide(struct call *call, const char *name)
{
	if (!hide(call->mount->hidden, call->scope->id.collection, identify(call).self,
		  entry_set_of(name)))
		return error_nomem(&call->err);
	return 0;
}

void hidden_reveal(struct call *call, const char *name)
{
	struct hidden *hidden = call->mount->hidden;
	struct process process = identify(call).self;
	LOCKED(&hidden->lock);
	struct mask *mask = find_mask(hidden, call->scope->id.collection, process);

	if (!mask)
		return;
	mask->entries &= ~entry_set_of(name);
	if (!mask->entries)
		mask_destroy(hidden, mask);
}

void hidden_note_new(struct call *call, uint64_t collection)
{
	struct process_info info = identify(call);
	entry_set all = entry_set_of("config.json") | entry_set_of("records");

	/* It would skip the real settings if the defaults were newer, or alike in size and time. */
	if (process_runs(&info, "rsync"))
		hide(call->mount->hidden, collection, info.self, entry_set_of("config.json"));
	if (!process_runs(&info, "cp") && !process_runs(&info, "mv") && !process_is_restic(&info))
		return;
	for (const char *const *link = collection_links; *link; link++)
		all |= entry_set_of(*link);
	hide(call->mount->hidden, collection, info.self, all);
}

void hidden_drop(struct hidden *hidden, uint64_t collection)
{
	LOCKED(&hidden->lock);

	for (struct mask *mask = hidden->masks, *next; mask; mask = next) {
		next = mask->next;
		if (mask->collection == collection)
			mask_destroy(hidden, mask);
	}
}
