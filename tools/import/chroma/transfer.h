/* Copies one of Chroma's collections into a collection of the mount, and says what goes wrong. */
#pragma once

#include "index/embed/embed.h"
#include "tools/common/terminal.h"
#include "tools/import/chroma/queue.h"

/* The state of a whole run of import-chroma. */
struct chroma_import {
	struct chroma_database database;
	struct chroma_queue queue;
	struct embedders *embedders;
	struct progress progress;
	uint64_t total, seen; /* records, for the progress bar */
	uint64_t collections, imported, left_out;
	bool incomplete; /* for a reason other than `left_out` */
};

/* `label` names it in messages. A failure leaves the rest of the collection out. */
int transfer_collection(struct chroma_import *import, const struct chroma_collection *collection,
			const char *label, int target, struct error *err);
