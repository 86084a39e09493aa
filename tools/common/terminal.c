#include "tools/common/terminal.h"

#include "index/base/clock.h"
#include "store/format/json/text.h"
#include "tools/common/commands.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#define MESSAGE_SIZE 8192
#define ESCAPED_SIZE (4 * MESSAGE_SIZE)
#define BAR_WIDTH 20
#define REDRAW_SECONDS 0.1
#define CLEAR_LINE "\r\033[K"

/* Whether a bar is on the screen, which a message must clear first. */
static bool bar_shown;
/* How full it was last drawn; below 0 if there is no total. */
static double bar_fraction = -1;

static void clear_bar(void)
{
	if (bar_shown)
		fputs(CLEAR_LINE, stderr);
	bar_shown = false;
}

size_t control_size(struct span text)
{
	int32_t character = 0;
	ssize_t size = utf8proc_iterate((const uint8_t *)text.data, (ssize_t)text.size, &character);

	if (size <= 0)
		return 0;
	return character < ' ' || character == 0x7f || acts_on_terminal(character) ? (size_t)size
										   : 0;
}

void add_escaped(struct buffer *out, struct span text)
{
	for (size_t at = 0; at < text.size;) {
		size_t control = control_size((struct span){text.data + at, text.size - at});

		if (control == 0 || text.data[at] == '\t')
			buffer_add(out, text.data + at++, 1);
		else
			for (; control > 0; control--)
				buffer_printf(out, "\\x%02x", (unsigned char)text.data[at++]);
	}
}

/*
 * Writes control characters as \xNN. Backslashes are not doubled, because the daemon's messages are
 * escaped already.
 */
static size_t escape_controls(const char *text, char out[ESCAPED_SIZE])
{
	const char *end = text + strnlen(text, MESSAGE_SIZE - 1);
	size_t used = 0;

	while (text < end) {
		size_t control = control_size((struct span){text, (size_t)(end - text)});

		if (control == 0)
			out[used++] = *text++;
		for (; control > 0; control--)
			used += (size_t)snprintf(out + used, 5, "\\x%02x", (unsigned char)*text++);
	}
	out[used] = '\0';
	return used;
}

PRINTF(1, 0) static void say_list(const char *format, va_list args)
{
	char message[MESSAGE_SIZE];
	char line[ESCAPED_SIZE];

	vsnprintf(message, sizeof(message), format, args);
	escape_controls(message, line);
	clear_bar();
	fprintf(stderr, "vecfs: %s\n", line);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_list(format, args);
	va_end(args);
}

int say_failure(const struct error *err)
{
	say("%s", err->message);
	return EXIT_FAILURE;
}

int say_usage(const char *command, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_list(format, args);
	va_end(args);
	fprintf(stderr, "Try 'vecfs %s%s--help'.\n", command ? command : "", command ? " " : "");
	return EXIT_USAGE;
}

int say_bad_option(const char *command, int result, char **argv)
{
	const char *argument = argv[optind - 1];

	if (result == ':')
		return say_usage(command, "%s needs a value", argument);
	if (optopt && strncmp(argument, "--", 2) != 0)
		return say_usage(command, "unknown option '-%c'", optopt);
	return say_usage(command, "unknown option '%s'", argument);
}

bool answer_options(const char *command, const char *help, int argc, char **argv, int *status)
{
	static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
	int option = getopt_long(argc, argv, ":h", options, NULL);

	if (option == -1)
		return false;
	if (option == 'h')
		fputs(help, stdout);
	*status = option == 'h' ? EXIT_SUCCESS : say_bad_option(command, option, argv);
	return true;
}

bool parse_count(const char *text, uint64_t *count)
{
	if (!*text || text[strspn(text, "0123456789")])
		return false;
	*count = strtoull(text, NULL, 10);
	return *count <= INT64_MAX;
}

unsigned terminal_width(int fd)
{
	struct winsize size = {0};

	return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void add_bar(struct buffer *line, double fraction)
{
	buffer_add_text(line, " [");
	for (int i = 0; i < BAR_WIDTH; i++)
		buffer_add_text(line, i < (int)(fraction * BAR_WIDTH) ? "#" : "-");
	buffer_printf(line, "] %3d%%", (int)(fraction * 100));
}

static void add_rate(struct buffer *line, const char *unit, uint64_t count, double seconds)
{
	double rate = count ? (double)count / seconds : 0;

	if (unit)
		buffer_printf(line, "  %" PRIu64 " %s, %.*f/s", count, unit, rate < 10 ? 1 : 0,
			      rate);
	else
		buffer_printf(line, "  %.1f MB, %.1f MB/s", (double)count / 1e6, rate / 1e6);
}

/*
 * Cuts the bar to one line, since a wrapped line cannot be redrawn: first the label, then the
 * figures.
 */
static void draw(const char *label, struct span figures)
{
	char name[ESCAPED_SIZE];
	size_t size = escape_controls(label ? label : "", name);
	size_t width = terminal_width(STDERR_FILENO) - 1;
	size_t shown = figures.size < width ? figures.size : width;

	while (size > width - shown || (size > 0 && utf8_is_continuation(name[size])))
		size--;
	fprintf(stderr, CLEAR_LINE "%.*s%.*s", (int)size, name, (int)shown, figures.data);
	bar_shown = true;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total, uint64_t items)
{
	double time = time_elapsed();

	if (progress->started == 0)
		progress->started = progress->drawn = time;
	if (time - progress->drawn < REDRAW_SECONDS)
		return;
	progress->drawn = time;
	if (!isatty(STDERR_FILENO))
		return;

	CLEANUP(buffer_finish) struct buffer figures = {0};
	double elapsed = time - progress->started;
	double fraction = done < total ? (double)done / (double)total : 1;

	bar_fraction = total > 0 ? fraction : -1;
	if (total > 0)
		add_bar(&figures, fraction);
	add_rate(&figures, progress->unit, progress->unit ? items : done, elapsed);
	if (total > 0 && done > 0) {
		uint64_t left = (uint64_t)(elapsed / fraction - elapsed);

		buffer_printf(&figures, ", %" PRIu64 ":%02" PRIu64 " left", left / 60, left % 60);
	}
	if (!figures.failed)
		draw(progress->label, buffer_span(&figures));
}

void progress_hurry(struct progress *progress)
{
	if (progress->started == 0)
		progress->started = time_elapsed();
	progress->drawn = 0;
}

void progress_show_wait(const char *reason)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	if (!isatty(STDERR_FILENO)) {
		say("%s", reason);
		return;
	}
	/* The advice after a semicolon would not fit on the line. */
	buffer_add(&line, reason, strcspn(reason, ";"));
	if (bar_fraction >= 0)
		buffer_printf(&line, "; %d%% done", (int)(bar_fraction * 100));
	if (!line.failed)
		draw(line.data, span_of(""));
}

void progress_end_wait(void)
{
	clear_bar();
}

void progress_finish(struct progress *progress)
{
	clear_bar();
	bar_fraction = -1;
	progress->started = progress->drawn = 0;
}
