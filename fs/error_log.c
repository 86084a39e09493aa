#include "fs/error_log.h"

#include "fs/locked.h"
#include "index/base/clock.h"
#include "store/format/json/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <utlist.h>

#define LINES_KEPT 100

struct history {
	struct subtree_id subtree;
	struct buffer text;
	size_t lines;
	uint64_t collections[LINES_KEPT + 1]; /* which one each line is about, or 0 */
	struct history *prev, *next;
};

struct error_log {
	pthread_mutex_t lock;
	bool use_syslog;
	struct history *histories; /* of the subtrees in which something has failed */
};

struct error_log *error_log_create(bool use_syslog)
{
	struct error_log *error_log = calloc(1, sizeof(*error_log));

	if (!error_log)
		return NULL;
	pthread_mutex_init(&error_log->lock, NULL);
	error_log->use_syslog = use_syslog;
	return error_log;
}

static void history_destroy(struct error_log *error_log, struct history *history)
{
	DL_DELETE(error_log->histories, history);
	buffer_finish(&history->text);
	free(history);
}

void error_log_destroy(struct error_log *error_log)
{
	if (!error_log)
		return;
	while (error_log->histories)
		history_destroy(error_log, error_log->histories);
	pthread_mutex_destroy(&error_log->lock);
	free(error_log);
}

static struct history *find_history(struct error_log *error_log, struct subtree_id subtree)
{
	for (struct history *history = error_log->histories; history; history = history->next)
		if (history->subtree.snapshot == subtree.snapshot &&
		    history->subtree.collection == subtree.collection)
			return history;
	return NULL;
}

static void drop_line(struct history *history, size_t index)
{
	struct buffer *text = &history->text;
	char *line = text->data;

	for (size_t i = 0; i < index; i++)
		line += strcspn(line, "\n") + 1;

	size_t size = strcspn(line, "\n") + 1;
	memmove(line, line + size, text->size - (size_t)(line - text->data) - size);
	buffer_truncate(text, text->size - size);
	history->lines--;
	memmove(&history->collections[index], &history->collections[index + 1],
		(history->lines - index) * sizeof(history->collections[0]));
}

static void remember(struct error_log *error_log, struct subtree_id subtree, uint64_t collection,
		     struct span line)
{
	LOCKED(&error_log->lock);
	struct history *history = find_history(error_log, subtree);

	if (!history) {
		history = calloc(1, sizeof(*history));
		if (!history)
			return;
		history->subtree = subtree;
		DL_APPEND(error_log->histories, history);
	}
	buffer_add_span(&history->text, line);
	history->collections[history->lines] = collection;
	if (history->text.failed)
		history_destroy(error_log, history);
	else if (++history->lines > LINES_KEPT)
		drop_line(history, 0);
}

static void format_line(struct buffer *line, struct span path, const struct error *err)
{
	const char *code = strerrorname_np(err->code);

	text_add_time(line, clock_nanoseconds(CLOCK_REALTIME) / 1000000);
	buffer_add_text(line, "\t");
	text_escape(line, path.size ? path : span_of("."));
	buffer_printf(line, "\t%s\t", code ? code : "EIO");
	text_escape(line, span_of(err->message));
	buffer_add_text(line, "\n");
}

void error_log_add(struct error_log *error_log, struct subtree_id subtree, struct span path,
		   const struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	format_line(&line, path, err);
	if (line.failed)
		return;
	if (subtree.collection)
		remember(error_log, subtree, subtree.collection, buffer_span(&line));
	remember(error_log, (struct subtree_id){0}, subtree.collection, buffer_span(&line));
	if (error_log->use_syslog)
		syslog(LOG_WARNING, "%s", line.data);
	else
		fputs(line.data, stderr);
}

void error_log_render(struct error_log *error_log, struct subtree_id subtree, struct buffer *out)
{
	LOCKED(&error_log->lock);
	const struct history *history = find_history(error_log, subtree);

	if (history)
		buffer_add_span(out, buffer_span(&history->text));
}

void error_log_drop(struct error_log *error_log, struct subtree_id subtree)
{
	LOCKED(&error_log->lock);

	for (struct history *history = error_log->histories, *next; history; history = next) {
		next = history->next;
		if (subtree_id_within(history->subtree, subtree))
			history_destroy(error_log, history);
	}
}

void error_log_purge(struct error_log *error_log, uint64_t collection)
{
	LOCKED(&error_log->lock);

	for (struct history *history = error_log->histories; history; history = history->next)
		for (size_t i = history->lines; i-- > 0;)
			if (!collection || history->collections[i] == collection)
				drop_line(history, i);
}
