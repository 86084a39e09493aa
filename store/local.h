/* The local back end, SQLite and HNSW in a folder, and what can be done to a folder that is not
 * open. */
#pragma once

#include "store/store.h"

extern const struct backend local_backend;

/*
 * Migrates a store of an older format, as opening it for writing would, but tells `progress` how
 * many of its records are done. Returns 1 if it did, and 0 if there is no such store in `dir`.
 */
int store_migrate(const char *dir, void (*progress)(void *context, uint64_t done, uint64_t total),
		  void *context, struct error *err);

/*
 * Verifies a store that is not in use, calls `report` with a sentence for each fault, and returns
 * how many remain. With `repair` it mends those that it can.
 */
int store_check(const char *dir, bool repair, void (*report)(void *context, const char *sentence),
		void *context, struct error *err);

struct salvage_options {
	/* The names of a collection's links, for any that are lost. It ends with NULL. */
	const char *const *links;
	/* Gets a sentence for each thing that is lost, was made anew, or is left where it is. */
	void (*report)(void *context, const char *sentence);
	/* Optional. It goes through the pages, and then through the records. */
	void (*progress)(void *context, const char *unit, uint64_t done, uint64_t total);
	void *context;
};

struct salvage_result {
	uint64_t copied_records, lost_records;
	bool is_complete; /* there is no sign that anything is missing from the copy */
};

/*
 * Makes a store in `new_dir`, an absolute path that is new or empty, from the one in `dir`, which
 * is only read. EBUSY if that is in use. After a failure there is no store in `new_dir`.
 */
int store_salvage(const char *dir, const char *new_dir, const struct salvage_options *options,
		  struct salvage_result *out, struct error *err);
