/* What can be written to `query` and `ctl`. */
#pragma once

#include "store/format/filter/filter.h"
#include "store/format/id_set.h"
#include "store/format/record.h"
#include "store/format/search_mode.h"

enum request_subject {
	SUBJECT_NONE, /* list what the filter matches */
	SUBJECT_VECTOR,
	SUBJECT_TEXT,
	SUBJECT_LIKE,
};

enum answer_format {
	FORMAT_JSONL,
	FORMAT_TSV,
	FORMAT_IDS,
	FORMAT_GREP,
};

/* Starts as {0} and owns all that it points to. Chroma's plurals give it several subjects. */
struct request {
	enum request_subject subject;
	size_t count;	      /* of subjects; 1 for SUBJECT_NONE */
	size_t dimension;     /* of `vectors` */
	float *vectors;	      /* SUBJECT_VECTOR, and perhaps MODE_HYBRID: count x dimension */
	struct buffer *texts; /* SUBJECT_TEXT and SUBJECT_LIKE: count of them */
	size_t k;	      /* SIZE_MAX for a listing without one */
	size_t offset;
	size_t ef; /* 0 for the collection's */
	bool exact;
	enum search_mode mode; /* MODE_VECTOR unless the subject is SUBJECT_TEXT */
	double weight;
	size_t passages;
	double max_distance;   /* INFINITY for none */
	struct filter *filter; /* NULL for none */
	struct given_ids ids;
	/* Metadata keys, which may be absent. */
	struct buffer order_by, distinct, group_by;
	bool descending, is_count;
	size_t group_size;
	unsigned include; /* a set of enum record_part */
	enum answer_format format;
};

/* Parses one value from a framer. The caller finishes `request`, after a failure too. */
int request_parse(struct span value, struct request *request, struct error *err);
/* Makes the request for one text or id, with every default. */
int request_init(struct request *request, enum request_subject subject, struct span text,
		 struct error *err);
void request_finish(struct request *request);

enum command_verb {
	COMMAND_SYNC,
	COMMAND_PURGE,
	COMMAND_VACUUM,
	COMMAND_REINDEX,
	COMMAND_DELETE,
	COMMAND_UPDATE,
	COMMAND_REEMBED,
};

/* These are also the ones that take an argument, and have a result. */
static inline bool command_changes_records(enum command_verb verb)
{
	return verb >= COMMAND_DELETE;
}

/* Starts as {0}. An update or a delete has a filter, or ids, or both. */
struct parsed_command {
	enum command_verb verb;
	struct filter *filter;
	struct given_ids ids;
	struct buffer patch;	/* COMMAND_UPDATE: for metadata_merge */
	struct buffer embedder; /* COMMAND_REEMBED */
};

const char *command_verb_name(enum command_verb verb);
/* 1 with the verb that the word is, 0 if it is only the start of one, and otherwise EINVAL. */
int command_find_verb(struct span word, enum command_verb *verb, struct error *err);
/* Parses one command of `ctl`. The caller finishes `command`, after a failure too. */
int command_parse(struct span text, struct parsed_command *command, struct error *err);
void parsed_command_finish(struct parsed_command *command);
