#include "fs/callers/process.h"

#include "index/base/bytes.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT_SIZE 4096
#define SLEEP_WAIT_TRIES 10000
#define SLEEP_WAIT_MICROSECONDS 100

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_PARENT = 4,
	FIELD_SESSION = 6,
	FIELD_FLAGS = 9,
	FIELD_STARTED = 22,
	FIELD_EXIT_SIGNAL = 38, /* -1 for a thread that does not lead its process */
	FIELD_EXIT_CODE = 52,
	FIELD_COUNT,
};

/* The kernel's PF_EXITING and PF_SIGNALED. */
enum {
	FLAG_EXITING = 0x4,
	FLAG_SIGNALED = 0x400,
};

struct stat_line {
	char command[16];
	long long fields[FIELD_COUNT];
};

static bool read_path(const char *path, char text[TEXT_SIZE])
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, TEXT_SIZE - 1);

	if (size <= 0)
		return false;
	text[size] = '\0';
	return true;
}

static bool proc_is_foreign;

/* NSpid lists a process's numbers, from the namespace of this /proc down to its own. */
static void check_proc_namespace(void)
{
	char status[TEXT_SIZE];

	if (!read_path("/proc/self/status", status)) {
		proc_is_foreign = errno == ENOENT;
		return;
	}
	char *numbers = strstr(status, "\nNSpid:");
	if (numbers)
		proc_is_foreign = strtol(numbers + strlen("\nNSpid:"), &numbers, 10) != getpid() ||
				  *numbers != '\n';
}

static bool read_text(pid_t id, const char *file, char text[TEXT_SIZE])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char path[64];

	pthread_once(&once, check_proc_namespace);
	if (id <= 0 || proc_is_foreign)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", id, id, file);
	return read_path(path, text);
}

static bool read_stat(pid_t id, struct stat_line *line)
{
	char text[TEXT_SIZE];

	if (!read_text(id, "stat", text))
		return false;
	/* The command may hold spaces and brackets of its own. */
	const char *start = strchr(text, '(');
	char *end = strrchr(text, ')');
	if (!start || !end || strlen(end) < strlen(") S "))
		return false;
	snprintf(line->command, sizeof(line->command), "%.*s", (int)(end - start - 1), start + 1);
	end += strlen(") S");
	for (int field = FIELD_PARENT; field < FIELD_COUNT; field++)
		line->fields[field] = strtoll(end, &end, 10);
	return true;
}

static unsigned long long status_number(const char *status, const char *label, int base)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

pid_t process_of_thread(pid_t thread)
{
	char status[TEXT_SIZE];

	if (!read_text(thread, "status", status))
		return thread;
	return (pid_t)status_number(status, "\nTgid:", 10);
}

bool process_read(pid_t id, struct process_info *info)
{
	struct stat_line line;

	if (!read_stat(id, &line))
		return false;
	info->self = (struct process){id, (uint64_t)line.fields[FIELD_STARTED]};
	memcpy(info->command, line.command, sizeof(info->command));
	info->is_thread = line.fields[FIELD_EXIT_SIGNAL] == -1;
	if (info->is_thread)
		info->parent = process_of_thread(id);
	else
		info->parent =
			line.fields[FIELD_SESSION] == id ? 0 : (pid_t)line.fields[FIELD_PARENT];
	return true;
}

bool process_has_exited(struct process process)
{
	struct stat_line line;

	return !read_stat(process.id, &line) ||
	       (uint64_t)line.fields[FIELD_STARTED] != process.started ||
	       (line.fields[FIELD_FLAGS] & FLAG_EXITING);
}

bool process_runs(const struct process_info *info, const char *name)
{
	char arguments[TEXT_SIZE + 1] = {0};

	if (strcmp(info->command, "busybox") != 0)
		return strcmp(info->command, name) == 0;
	return read_text(info->self.id, "cmdline", arguments) &&
	       strcmp(arguments + strlen(arguments) + 1, name) == 0;
}

bool process_has_thread(pid_t process, pid_t thread)
{
	/* Signal 0 is not sent; the call only looks for the thread. */
	return syscall(SYS_tgkill, process, thread, 0) == 0 || errno == EPERM;
}

static mode_t type_made_by_open(unsigned long long flags)
{
	return (flags & O_CREAT) && (flags & O_EXCL) ? S_IFREG : 0;
}

mode_t process_exclusive_creation(pid_t thread)
{
	char text[TEXT_SIZE];
	unsigned long long arguments[3];

	/*
	 * The request can arrive before its thread has gone to sleep, and until then /proc says
	 * "running".
	 */
	for (int tries = 0;; tries++) {
		if (tries == SLEEP_WAIT_TRIES || !read_text(thread, "syscall", text))
			return 0;
		if (strncmp(text, "running", strlen("running")) != 0)
			break;
		usleep(SLEEP_WAIT_MICROSECONDS);
	}
	char *rest = text;
	long number = strtol(rest, &rest, 10);
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		arguments[i] = strtoull(rest, &rest, 16);

	switch (number) {
#ifdef SYS_mkdir /* newer architectures have only the calls that end in "at" */
	case SYS_mkdir:
		return S_IFDIR;
	case SYS_symlink:
		return S_IFLNK;
	case SYS_open:
		return type_made_by_open(arguments[1]);
#endif
	case SYS_mkdirat:
		return S_IFDIR;
	case SYS_symlinkat:
		return S_IFLNK;
	case SYS_openat:
		return type_made_by_open(arguments[2]);
	default:
		return 0;
	}
}

bool process_is_told_to_stop(pid_t thread)
{
	/* The kernel turns a signal that ends a process into a SIGKILL for each thread. */
	const uint64_t stops = 1U << (SIGKILL - 1) | 1U << (SIGINT - 1) | 1U << (SIGTERM - 1);
	char status[TEXT_SIZE];

	if (!read_text(thread, "status", status))
		return true;
	uint64_t pending =
		status_number(status, "\nSigPnd:", 16) | status_number(status, "\nShdPnd:", 16);
	return pending & ~status_number(status, "\nSigBlk:", 16) & stops;
}

bool process_is_visible(pid_t thread)
{
	char text[TEXT_SIZE];

	return read_text(thread, "statm", text);
}

bool process_was_killed(pid_t thread, uid_t uid)
{
	char text[TEXT_SIZE];
	struct stat_line line;

	/*
	 * A thread that still has memory is not exiting. It may be in execve, where reading its
	 * stat file would hang.
	 */
	if (!read_text(thread, "statm", text) || text[0] != '0')
		return false;
	if (!read_stat(thread, &line) || !(line.fields[FIELD_FLAGS] & FLAG_SIGNALED))
		return false;
	/*
	 * exit(3) also ends a process's other threads by a signal. The exit code tells the two
	 * apart, but /proc shows it only to those who may trace the process.
	 */
	bool code_is_shown = geteuid() == uid || read_text(thread, "personality", text);
	return !code_is_shown || WIFSIGNALED((int)line.fields[FIELD_EXIT_CODE]);
}
