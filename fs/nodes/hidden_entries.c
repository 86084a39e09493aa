#include "fs/nodes/hidden_entries.h"

#include "fs/callers/programs.h"
#include "fs/file/node_address.h"
#include "fs/live/live.h"

#include <stdlib.h>
#include <utlist.h>

#define UNKNOWN_CALLER_MILLISECONDS 2000
/* How many new collections are remembered for a process. A copy fills each soon after making it. */
#define NEW_COLLECTIONS_MAX 16

/* What is hidden from one process in one collection. */
struct hidden_set {
	uint64_t collection;
	struct process process; /* id 0 for `uid`'s callers that /proc does not show */
	uid_t uid;
	uint64_t expires; /* if process.id is 0; in monotonic milliseconds */
	own_entry_set entries;
	own_entry_set unmade; /* of a new collection: those that its maker may still create */
	struct hidden_set *prev, *next;
};

struct hidden_entries {
	pthread_mutex_t lock; /* no flush takes it, so /proc may be read under it */
	struct hidden_set *sets;
};

struct hidden_entries *hidden_create(void)
{
	struct hidden_entries *hidden = calloc(1, sizeof(*hidden));

	if (hidden)
		pthread_mutex_init(&hidden->lock, NULL);
	return hidden;
}

static void hidden_set_destroy(struct hidden_entries *hidden, struct hidden_set *set)
{
	DL_DELETE(hidden->sets, set);
	free(set);
}

void hidden_destroy(struct hidden_entries *hidden)
{
	if (!hidden)
		return;
	while (hidden->sets)
		hidden_set_destroy(hidden, hidden->sets);
	pthread_mutex_destroy(&hidden->lock);
	free(hidden);
}

/* Bit 0 is config.json, bit 1 is records/, and the links follow. */
own_entry_set own_entry_set_of(const char *name)
{
	if (strcmp(name, "config.json") == 0)
		return 1;
	if (strcmp(name, "records") == 0)
		return 2;

	struct live_links links = live_list_links(true);
	for (size_t i = 0; i < links.count; i++)
		if (strcmp(name, links.names[i]) == 0)
			return (own_entry_set)4 << i;
	return 0;
}

bool own_entry_is_permanent(const char *name)
{
	return own_entry_set_of(name) && !live_link_is_optional(name);
}

static own_entry_set entries_of_new_collection(const struct mount *mount)
{
	return ((own_entry_set)4 << live_list_links(mount->options->shortcuts).count) - 1;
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

static bool has_expired(const struct hidden_set *set)
{
	return set->process.id ? process_has_exited(set->process)
			       : monotonic_milliseconds() >= set->expires;
}

static bool is_callers(const struct hidden_set *set, const struct call *call,
		       struct process process)
{
	return process_equal(set->process, process) && (process.id || set->uid == call->caller.uid);
}

/* Fills `hiding`, and returns the caller's hidden set for the call's collection, or NULL. */
static struct hidden_set *find_callers_set(struct call *call, struct hiding *hiding)
{
	struct hidden_entries *hidden = call->mount->hidden;
	struct hidden_set *callers = NULL;
	struct process caller = {0};
	bool identified = false;

	assert(lock_is_held(&hidden->lock));
	*hiding = (struct hiding){0};
	if (call->subtree->id.snapshot)
		return NULL;
	for (struct hidden_set *set = hidden->sets, *next; set; set = next) {
		next = set->next;
		if (set->collection != call->subtree->id.collection)
			continue;
		if (has_expired(set)) {
			hidden_set_destroy(hidden, set);
			continue;
		}
		if (!identified)
			caller = identify(call).self;
		identified = true;
		hiding->from_anyone |= set->entries;
		if (is_callers(set, call, caller)) {
			hiding->from_caller = set->entries;
			callers = set;
		}
	}
	return callers;
}

static own_entry_set find_unmade(struct call *call, struct hiding *hiding)
{
	LOCKED(&call->mount->hidden->lock);
	const struct hidden_set *set = find_callers_set(call, hiding);

	return set ? set->unmade : 0;
}

struct hiding hidden_in_lookup(struct call *call, const char *name)
{
	struct hiding hiding;
	own_entry_set entry = own_entry_set_of(name);
	mode_t type = type_of_entry(name);

	if (!(find_unmade(call, &hiding) & entry & ~hiding.from_caller))
		return hiding;
	/* Once the maker has seen an entry, or records/ is in use, making it is an error again. */
	if (process_exclusive_creation(call->caller.pid) == type &&
	    (type != S_IFDIR || node_address_check_empty(call, name) != -ENOTEMPTY))
		hiding.from_caller |= entry;
	else
		hidden_reveal(call, name);
	return hiding;
}

struct hiding hidden_in_listing(struct call *call)
{
	LOCKED(&call->mount->hidden->lock);
	struct hiding hiding;
	struct hidden_set *set = find_callers_set(call, &hiding);

	/*
	 * An unknown caller who lists the collection may be a backup, so hide nothing from it any
	 * longer.
	 */
	if (set && !set->process.id) {
		hidden_set_destroy(call->mount->hidden, set);
		hiding.from_caller = 0;
	}
	return hiding;
}

bool hidden_from_caller(struct call *call, const char *name)
{
	own_entry_set entry = own_entry_set_of(name);

	return entry && (hidden_in_lookup(call, name).from_caller & entry);
}

/* Before `process` gets another set: drops those that have expired, and its own oldest. */
static void drop_unused(struct hidden_entries *hidden, struct process process)
{
	size_t new_collections = 0;

	assert(lock_is_held(&hidden->lock));
	for (struct hidden_set *set = hidden->sets, *next; set; set = next) {
		bool is_own = process.id && process_equal(set->process, process);

		next = set->next;
		if (is_own ? !set->entries && ++new_collections >= NEW_COLLECTIONS_MAX
			   : has_expired(set))
			hidden_set_destroy(hidden, set);
	}
}

static bool add_to_hidden_set(struct call *call, uint64_t collection, struct process process,
			      own_entry_set entries, own_entry_set unmade)
{
	struct hidden_entries *hidden = call->mount->hidden;
	LOCKED(&hidden->lock);
	struct hidden_set *set = hidden->sets;

	while (set && (set->collection != collection || !is_callers(set, call, process)))
		set = set->next;
	if (!set) {
		set = calloc(1, sizeof(*set));
		if (!set)
			return false;
		*set = (struct hidden_set){
			.collection = collection, .process = process, .uid = call->caller.uid};
		drop_unused(hidden, process);
		DL_PREPEND(hidden->sets, set);
	}
	set->entries |= entries;
	set->unmade |= unmade;
	set->expires = monotonic_milliseconds() + UNKNOWN_CALLER_MILLISECONDS;
	return true;
}

int hidden_hide(struct call *call, const char *name)
{
	if (!add_to_hidden_set(call, call->subtree->id.collection, identify(call).self,
			       own_entry_set_of(name), 0))
		return error_nomem(&call->err);
	return 0;
}

void hidden_reveal(struct call *call, const char *name)
{
	LOCKED(&call->mount->hidden->lock);
	struct hiding hiding;
	struct hidden_set *set = find_callers_set(call, &hiding);

	if (!set)
		return;
	set->entries &= ~own_entry_set_of(name);
	set->unmade &= ~own_entry_set_of(name);
	if (!set->entries && !set->unmade)
		hidden_set_destroy(call->mount->hidden, set);
}

/*
 * A maker that /proc does not show may be rsync, which must find the default settings older than
 * any that it copies.
 */
static void backdate_settings(struct call *call, uint64_t collection)
{
	struct attrs attrs = {.mtime.tv_sec = 1};
	struct error ignored;
	struct subtree *subtree;

	if (subtree_create_collection(call->mount, call->subtree, collection, &subtree, &ignored) <
	    0)
		return;
	struct place place = {subtree->collection, AREA_HOME, "config.json"};
	file_set_attrs(&place, SET_MTIME, &attrs, &ignored);
	subtree_release(subtree);
}

void hidden_note_new(struct call *call, uint64_t collection)
{
	struct process_info info = identify(call);
	own_entry_set all = entries_of_new_collection(call->mount);
	own_entry_set entries = 0;

	if (!info.self.id) {
		backdate_settings(call, collection);
		return;
	}
	if (program_has(&info, PROGRAM_EXPECTS_EMPTY_DIRECTORY))
		entries = all;
	else if (program_has(&info, PROGRAM_SKIPS_CURRENT_FILES))
		entries = own_entry_set_of("config.json");
	add_to_hidden_set(call, collection, info.self, entries, all);
}

void hidden_drop(struct hidden_entries *hidden, uint64_t collection)
{
	LOCKED(&hidden->lock);

	for (struct hidden_set *set = hidden->sets, *next; set; set = next) {
		next = set->next;
		if (set->collection == collection)
			hidden_set_destroy(hidden, set);
	}
}
