#include "fs/error_log.h"

#include "fs/inode/call.h"
#include "store/format/json/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <utlist.h>

#define LINES_KEPT 100

struct history {
	struct scope_id scope;
	struct buffer text;
	size_t lines;
	uint64_t collections[LINES_KEPT + 1]; /* which one each line is about, or 0 */
	struct history *prev, *next;
};

struct failures {
	pthread_mutex_t lock;
	bool use_syslog;
	struct history *histories; /* of the scopes in which something has failed */
};

struct failures *failures_create(bool use_syslog)
{
	struct failures *failures = calloc(1, sizeof(*failures));

	if (!failures)
		return NULL;
	pthread_mutex_init(&failures->lock, NULL);
	failures->use_syslog = use_syslog;
	return failures;
}

static void history_destroy(struct failures *failures, struct history *history)
{
	DL_DELETE(failures->histories, history);
	buffer_finish(&history->text);
	free(history);
}

void failures_destroy(struct failures *failures)
{
	if (!failures)
		return;
	while (failures->histories)
		history_destroy(failures, failures->histories);
	pthread_mutex_destroy(&failures->lock);
	free(failures);
}

static struct history *find_history(struct failures *failures, struct scope_id scope)
{
	for (struct history *history = failures->histories; history; history = history->next)
		if (history->scope.snapshot == scope.snapshot &&
		    history->scope.collection == scope.collection)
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

static void remember(struct failures *failures, struct scope_id scope, uint64_t collection,
		     struct span line)
{
	LOCKED(&failures->lock);
	struct history *history = find_history(failures, scope);

	if (!history) {
		history = calloc(1, sizeof(*history));
		if (!history)
			return;
		history->scope = scope;
		DL_APPEND(failures->histories, history);
	}
	buffer_add_span(&history->text, line);
	history->collections[history->lines] = collection;
	if (history->text.failed)
		history_destroy(failures, history);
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

void failures_add(struct failures *failures, struct scope_id scope, struct span path,
		  const struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	format_line(&line, path, err);
	if (line.failed)
		return;
	if (scope.collection)
		remember(failures, scope, scope.collection, buffer_span(&line));
	remember(failures, (struct scope_id){0}, scope.collection, buffer_span(&line));
	if (failures->use_syslog)
		syslog(LOG_WARNING, "%s", line.data);
	else
		fputs(line.data, stderr);
}

void failures_render(struct failures *failures, struct scope_id scope, struct buffer *out)
{
	LOCKED(&failures->lock);
	const struct history *history = find_history(failures, scope);

	if (history)
		buffer_add_span(out, buffer_span(&history->text));
}

void failures_drop(struct failures *failures, struct scope_id scope)
{
	LOCKED(&failures->lock);

	for (struct history *history = failures->histories, *next; history; history = next) {
		next = history->next;
		if (scope_id_within(history->scope, scope))
			history_destroy(failures, history);
	}
}

void failures_purge(struct failures *failures, uint64_t collection)
{
	LOCKED(&failures->lock);

	for (struct history *history = failures->histories; history; history = history->next)
		for (size_t i = history->lines; i-- > 0;)
			if (!collection || history->collections[i] == collection)
				drop_line(history, i);
}
