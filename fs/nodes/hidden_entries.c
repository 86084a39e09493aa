#include "fs/nodes/hidden_entries.h"

#include "fs/callers/programs.h"
#include "fs/file/user_file.h"

#include <stdlib.h>
#include <utlist.h>

#define UNKNOWN_CALLER_MILLISECONDS 2000
/* A copy fills each collection soon after making it, so only a process's latest count as new. */
#define NEW_COLLECTIONS_MAX 16

struct mask {
	uint64_t collection;
	struct process process; /* id 0 for all the callers of `uid` that /proc does not show */
	uid_t uid;
	uint64_t expires; /* for those, in monotonic milliseconds */
	entry_set entries;
	entry_set unmade; /* of a collection that the process made: those that it may yet make */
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

const char *const collection_links[] = {
	"query",  "wal",	"documents", "search", "similar", "import",
	"export", "stats.json", "errors",    "ctl",    "README",  NULL,
};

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

static entry_set all_entries(void)
{
	entry_set all = entry_set_of("config.json") | entry_set_of("records");

	for (const char *const *link = collection_links; *link; link++)
		all |= entry_set_of(*link);
	return all;
}

static mode_t type_of_entry(const char *name)
{
	if (strcmp(name, "config.json") == 0)
		return S_IFREG;
	return strcmp(name, "records") == 0 ? S_IFDIR : S_IFLNK;
}

/* Process 0 if /proc does not show the caller. */
static struct process_info identify(const struct call *call)
{
	struct process_info info = {0};

	process_read(process_of_thread(call->caller.pid), &info);
	return info;
}

static uint64_t monotonic_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool is_over(const struct mask *mask)
{
	return mask->process.id ? process_has_exited(mask->process)
				: monotonic_milliseconds() >= mask->expires;
}

static bool is_callers(const struct mask *mask, const struct call *call, struct process process)
{
	return process_equal(mask->process, process) &&
	       (process.id || mask->uid == call->caller.uid);
}

/* The caller's mask of the call's collection, or NULL. Hold the lock. */
static struct mask *survey(struct call *call, struct hiding *hiding)
{
	struct hidden *hidden = call->mount->hidden;
	struct mask *callers = NULL;
	struct process caller = {0};
	bool identified = false;

	*hiding = (struct hiding){0};
	if (call->scope->id.snapshot)
		return NULL;
	for (struct mask *mask = hidden->masks, *next; mask; mask = next) {
		next = mask->next;
		if (mask->collection != call->scope->id.collection)
			continue;
		if (is_over(mask)) {
			mask_destroy(hidden, mask);
			continue;
		}
		if (!identified)
			caller = identify(call).self;
		identified = true;
		hiding->from_anyone |= mask->entries;
		if (is_callers(mask, call, caller)) {
			hiding->from_caller = mask->entries;
			callers = mask;
		}
	}
	return callers;
}

static entry_set find_unmade(struct call *call, struct hiding *hiding)
{
	LOCKED(&call->mount->hidden->lock);
	const struct mask *mask = survey(call, hiding);

	return mask ? mask->unmade : 0;
}

struct hiding hidden_in_lookup(struct call *call, const char *name)
{
	struct hiding hiding;
	entry_set entry = entry_set_of(name);
	mode_t type = type_of_entry(name);

	if (!(find_unmade(call, &hiding) & entry & ~hiding.from_caller))
		return hiding;
	/* Once the maker has seen an entry, or records/ is in use, making it is an error again. */
	if (process_exclusive_creation(call->caller.pid) == type &&
	    (type != S_IFDIR || folder_check_empty(call, name) != -ENOTEMPTY))
		hiding.from_caller |= entry;
	else
		hidden_reveal(call, name);
	return hiding;
}

struct hiding hidden_in_listing(struct call *call)
{
	LOCKED(&call->mount->hidden->lock);
	struct hiding hiding;
	struct mask *mask = survey(call, &hiding);

	/* It may be a backup, which must find all that it lists. */
	if (mask && !mask->process.id) {
		mask_destroy(call->mount->hidden, mask);
		hiding.from_caller = 0;
	}
	return hiding;
}

bool hidden_from_caller(struct call *call, const char *name)
{
	entry_set entry = entry_set_of(name);

	return entry && (hidden_in_lookup(call, name).from_caller & entry);
}

/* Drops the masks that are over, before `process` gets another. Hold the lock. */
static void sweep(struct hidden *hidden, struct process process)
{
	size_t new_collections = 0;

	for (struct mask *mask = hidden->masks, *next; mask; mask = next) {
		bool is_own = process.id && process_equal(mask->process, process);

		next = mask->next;
		if (is_own ? !mask->entries && ++new_collections >= NEW_COLLECTIONS_MAX
			   : is_over(mask))
			mask_destroy(hidden, mask);
	}
}

static bool add_to_mask(struct call *call, uint64_t collection, struct process process,
			entry_set entries, entry_set unmade)
{
	struct hidden *hidden = call->mount->hidden;
	LOCKED(&hidden->lock);
	struct mask *mask = hidden->masks;

	while (mask && (mask->collection != collection || !is_callers(mask, call, process)))
		mask = mask->next;
	if (!mask) {
		mask = calloc(1, sizeof(*mask));
		if (!mask)
			return false;
		*mask = (struct mask){
			.collection = collection, .process = process, .uid = call->caller.uid};
		sweep(hidden, process);
		DL_PREPEND(hidden->masks, mask);
	}
	mask->entries |= entries;
	mask->unmade |= unmade;
	mask->expires = monotonic_milliseconds() + UNKNOWN_CALLER_MILLISECONDS;
	return true;
}

int hidden_hide(struct call *call, const char *name)
{
	if (!add_to_mask(call, call->scope->id.collection, identify(call).self, entry_set_of(name),
			 0))
		return error_nomem(&call->err);
	return 0;
}

void hidden_reveal(struct call *call, const char *name)
{
	LOCKED(&call->mount->hidden->lock);
	struct hiding hiding;
	struct mask *mask = survey(call, &hiding);

	if (!mask)
		return;
	mask->entries &= ~entry_set_of(name);
	mask->unmade &= ~entry_set_of(name);
	if (!mask->entries && !mask->unmade)
		mask_destroy(call->mount->hidden, mask);
}

/* The maker may be rsync, which must find the default settings older than any that it copies. */
static void backdate_settings(struct call *call, uint64_t collection)
{
	struct attrs attrs = {.mtime.tv_sec = 1};
	struct error ignored;
	struct scope *scope;

	if (scope_create_collection(call->mount, call->scope, collection, &scope, &ignored) < 0)
		return;
	struct place place = {scope->collection, AREA_HOME, "config.json"};
	file_set_attrs(&place, SET_MTIME, &attrs, &ignored);
	scope_release(scope);
}

void hidden_note_new(struct call *call, uint64_t collection)
{
	struct process_info info = identify(call);
	entry_set entries = 0;

	if (!info.self.id) {
		backdate_settings(call, collection);
		return;
	}
	if (program_has(&info, PROGRAM_EXPECTS_EMPTY_DIRECTORY))
		entries = all_entries();
	else if (program_has(&info, PROGRAM_SKIPS_CURRENT_FILES))
		entries = entry_set_of("config.json");
	add_to_mask(call, collection, info.self, entries, all_entries());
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
