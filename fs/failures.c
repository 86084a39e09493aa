#include "fs/failures.h"

#include "fs/call.h"
#include "store/forms/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <utlist.h>

#define LINES_KEPT 100

struct history {
	struct scope_id scope;
	struct buffer text;
	size_t lines;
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

static void drop_first_line(struct history *history)
{
	struct buffer *text = &history->text;
	size_t size = strcspn(text->data, "\n") + 1;

	memmove(text->data, text->data + size, text->size - size);
	buffer_truncate(text, text->size - size);
	history->lines--;
}

static void remember(struct failures *failures, struct scope_id scope, struct span line)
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
	if (history->text.failed)
		history_destroy(failures, history);
	else if (++history->lines > LINES_KEPT)
		drop_first_line(history);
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
		remember(failures, scope, buffer_span(&line));
	remember(failures, (struct scope_id){0}, buffer_span(&line));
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
