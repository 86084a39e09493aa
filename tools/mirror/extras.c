#include "tools/mirror/extras.h"

#include "tools/common/client.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum folder_kind {
	FOLDER_COLLECTION, /* all but config.json and records */
	FOLDER_RECORDS,	   /* the names with a leading dot, which are listed first */
	FOLDER_SCRATCH,
};

struct folder_pair {
	int from, to; /* `from` is -1 where it has no such folder */
	enum folder_kind kind;
	uint64_t *losses;	   /* if not NULL, nothing is changed */
	bool sets_link_attributes; /* through sshfs, that would set those of the targets */
};

/* Appends each name with its NUL. */
static int list_names(int folder, enum folder_kind kind, struct buffer *names, struct error *err)
{
	int fd = openat(folder, ".", DIRECTORY);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!stream) {
		error_fill_errno(err, "cannot list a folder");
		close_fd(&fd);
		return error_result(err);
	}
	while (errno = 0, (entry = readdir(stream))) {
		const char *name = entry->d_name;
		bool is_own = strcmp(name, "config.json") == 0 || strcmp(name, "records") == 0;

		if (kind == FOLDER_RECORDS && name[0] != '.')
			break;
		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    !(kind == FOLDER_COLLECTION && is_own))
			buffer_add(names, name, strlen(name) + 1);
	}

	int rc = errno ? error_errno(err, "cannot list a folder") : buffer_check(names, err);
	closedir(stream);
	return rc;
}

/* Leaves st_mode 0 if there is no such name. */
static int look_up(int folder, const char *name, struct stat *out, struct error *err)
{
	*out = (struct stat){0};
	if (folder >= 0 && fstatat(folder, name, out, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
		return error_errno(err, "cannot look at %s", name);
	return 0;
}

static int copy_mode(int from, int to, const char *name, mode_t added, struct error *err)
{
	struct stat wanted, held;

	if (look_up(from, name, &wanted, err) < 0 || look_up(to, name, &held, err) < 0)
		return error_result(err);
	if (wanted.st_mode && !S_ISLNK(wanted.st_mode) &&
	    (wanted.st_mode | added) != held.st_mode &&
	    fchmodat(to, name, (wanted.st_mode | added) & ALLPERMS, 0) < 0)
		return error_errno(err, "cannot set the mode of %s", name);
	return 0;
}

int attributes_copy(int from, int to, const char *name, struct error *err)
{
	struct stat wanted, held;

	if (look_up(from, name, &wanted, err) < 0 || look_up(to, name, &held, err) < 0)
		return error_result(err);
	if (!wanted.st_mode)
		return 0;
	if (geteuid() == 0 && (wanted.st_uid != held.st_uid || wanted.st_gid != held.st_gid) &&
	    fchownat(to, name, wanted.st_uid, wanted.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot set the owner of %s", name);
	if (memcmp(&wanted.st_mtim, &held.st_mtim, sizeof(held.st_mtim)) != 0 &&
	    utimensat(to, name, (struct timespec[]){wanted.st_mtim, wanted.st_mtim},
		      AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot set the time of %s", name);
	return copy_mode(from, to, name, 0, err);
}

static int copy_folder(const struct folder_pair *pair, struct error *err);

static int descend(const struct folder_pair *pair, const char *name, bool is_in_from,
		   enum folder_kind kind, struct error *err)
{
	CLEANUP(close_fd) int from = is_in_from ? openat(pair->from, name, DIRECTORY) : -1;
	CLEANUP(close_fd) int to = is_in_from && from < 0 ? -1 : openat(pair->to, name, DIRECTORY);

	if (to < 0)
		return error_errno(err, "cannot open %s", name);
	return copy_folder(&(struct folder_pair){from, to, kind, .losses = pair->losses}, err);
}

/* Returns 1 if the file's content differs, and leaves FROM's in `wanted`. */
static int compare_file(const struct folder_pair *pair, const char *name, struct buffer *wanted,
			struct error *err)
{
	CLEANUP(buffer_finish) struct buffer held = {0};

	if (read_file_at(pair->from, name, wanted, err) < 0)
		return error_result(err);
	if (read_file_at(pair->to, name, &held, err) < 0)
		return err->code == ENOENT ? 1 : error_result(err);
	return !span_equal(buffer_span(wanted), buffer_span(&held));
}

/* Removes a name of TO's that FROM lacks, or has for another kind of file. */
static int remove_surplus(const struct folder_pair *pair, const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	struct stat wanted, held;

	if (look_up(pair->from, name, &wanted, err) < 0 || look_up(pair->to, name, &held, err) < 0)
		return error_result(err);

	bool stays = (wanted.st_mode & S_IFMT) == (held.st_mode & S_IFMT);
	if (S_ISDIR(held.st_mode) && (!stays || pair->losses) &&
	    descend(pair, name, stays, FOLDER_SCRATCH, err) < 0)
		return error_result(err);
	if (pair->losses && S_ISREG(held.st_mode)) {
		int differs = stays ? compare_file(pair, name, &content, err) : 1;

		*pair->losses += differs > 0;
		return differs < 0 ? differs : 0;
	}
	if (!stays && !pair->losses && held.st_mode &&
	    unlinkat(pair->to, name, S_ISDIR(held.st_mode) ? AT_REMOVEDIR : 0) < 0)
		return error_errno(err, "cannot remove %s", name);
	return 0;
}

static int copy_file(const struct folder_pair *pair, const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer content = {0};
	int differs = compare_file(pair, name, &content, err);

	if (differs <= 0)
		return differs == -ENOENT ? 0 : differs;
	if (unlinkat(pair->to, name, 0) < 0 && errno != ENOENT)
		return error_errno(err, "cannot replace %s", name);

	CLEANUP(close_fd)
	int fd = openat(pair->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0 || write_fully(fd, buffer_span(&content)) < 0 || fsync(fd) < 0)
		return error_errno(err, "cannot write %s", name);
	return 0;
}

static int copy_entry(const struct folder_pair *pair, const char *name, struct error *err)
{
	struct stat wanted, held;
	char target[PATH_MAX] = "";

	if (look_up(pair->from, name, &wanted, err) < 0 || look_up(pair->to, name, &held, err) < 0)
		return error_result(err);
	if (S_ISLNK(wanted.st_mode) && !held.st_mode &&
	    (readlinkat(pair->from, name, target, sizeof(target) - 1) < 0 ||
	     symlinkat(target, pair->to, name) < 0))
		return error_errno(err, "cannot make the link %s", name);
	if (S_ISDIR(wanted.st_mode) && !held.st_mode && mkdirat(pair->to, name, S_IRWXU) < 0)
		return error_errno(err, "cannot make %s", name);
	if ((S_ISDIR(wanted.st_mode) && descend(pair, name, true, FOLDER_SCRATCH, err) < 0) ||
	    (S_ISREG(wanted.st_mode) && copy_file(pair, name, err) < 0))
		return error_result(err);
	if (S_ISLNK(wanted.st_mode) && !pair->sets_link_attributes)
		return 0;
	return attributes_copy(pair->from, pair->to, name, err);
}

static int copy_folder(const struct folder_pair *pair, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer wanted = {0};
	CLEANUP(buffer_finish) struct buffer held = {0};

	if ((pair->from >= 0 && list_names(pair->from, pair->kind, &wanted, err) < 0) ||
	    list_names(pair->to, pair->kind, &held, err) < 0)
		return error_result(err);
	for (size_t at = 0; at < held.size; at += strlen(held.data + at) + 1)
		if (remove_surplus(pair, held.data + at, err) < 0)
			return error_result(err);
	for (size_t at = 0; !pair->losses && at < wanted.size; at += strlen(wanted.data + at) + 1)
		if (copy_entry(pair, wanted.data + at, err) < 0)
			return error_result(err);
	return 0;
}

static int copy_collection(const struct folder_pair *pair, struct error *err)
{
	if (copy_folder(pair, err) < 0)
		return error_result(err);
	return descend(pair, "records", true, FOLDER_RECORDS, err);
}

/* A store that keeps no attributes has no place for the rest either. */
static bool have_extras(const struct open_collection *from, const struct open_collection *to)
{
	return from->side->has_attributes && to->side->has_attributes;
}

int extras_copy(const struct open_collection *from, const struct open_collection *to,
		struct error *err)
{
	struct folder_pair pair = {from->fd, to->fd, FOLDER_COLLECTION, NULL, to->side->is_direct};

	if (have_extras(from, to) && (copy_collection(&pair, err) < 0 ||
				      attributes_copy(from->fd, to->fd, "config.json", err) < 0 ||
				      attributes_copy(from->fd, to->fd, "records", err) < 0 ||
				      attributes_copy(from->fd, to->fd, ".", err) < 0))
		return error_prefix(err, "%s: ", to->path.data);
	return 0;
}

int extras_count_losses(const struct open_collection *from, const struct open_collection *to,
			uint64_t *losses, struct error *err)
{
	struct folder_pair pair = {from->fd, to->fd, FOLDER_COLLECTION, NULL, false};

	pair.losses = losses;
	if (have_extras(from, to) && copy_collection(&pair, err) < 0)
		return error_prefix(err, "%s: ", to->path.data);
	return 0;
}

int extras_prepare(const struct open_collection *from, const struct open_collection *to,
		   struct error *err)
{
	if (have_extras(from, to) &&
	    (copy_mode(from->fd, to->fd, ".", S_IRWXU, err) < 0 ||
	     copy_mode(from->fd, to->fd, "records", S_IRWXU, err) < 0 ||
	     copy_mode(from->fd, to->fd, "config.json", S_IRUSR | S_IWUSR, err) < 0))
		return error_prefix(err, "%s: ", to->path.data);
	return 0;
}
