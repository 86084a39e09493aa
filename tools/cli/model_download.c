/*
 * A file arrives as NAME.part and is renamed once its checksum is right. A lock on its folder keeps
 * two pulls apart, so the next pull simply overwrites what an interrupted one left.
 */
#include "tools/cli/model_download.h"

#include "index/embed/http.h"
#include "index/embed/module.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define DEFAULT_HUB "https://huggingface.co"

struct download {
	const struct model_file *file;
	const char *part;
	int fd;
	uint64_t size;
	struct sha256_ctx hash;
	struct progress progress;
};

static bool has_digest(struct sha256_ctx *hash, const char *wanted)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	char hex[BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE)];

	sha256_digest(hash, sizeof(digest), digest);
	base16_encode_update(hex, sizeof(digest), digest);
	return memcmp(hex, wanted, sizeof(hex)) == 0;
}

static bool is_sound(const char *path, const struct model_file *file)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct sha256_ctx hash;
	uint8_t block[1 << 16];

	if (fd < 0)
		return false;
	sha256_init(&hash);
	for (;;) {
		ssize_t size = read(fd, block, sizeof(block));

		if (size <= 0)
			return has_digest(&hash, file->sha256);
		sha256_update(&hash, (size_t)size, block);
	}
}

/* Makes the folders that lead to a file, and returns a descriptor that locks the last. */
static int lock_parent(const char *file, struct error *err)
{
	CLEANUP(free_pointer) char *path = strdup(file);

	if (!path)
		return error_nomem(err);
	if (path_make_parents(file, 0755, err) < 0)
		return error_result(err);
	*strrchr(path, '/') = '\0';
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot open the folder %s", path);
	/* Not every file system can lock a folder, and that is no reason to go without a model. */
	(void)flock(fd, LOCK_EX);
	return fd;
}

static int receive(void *context, struct span piece, struct error *err)
{
	struct download *download = context;

	download->size += piece.size;
	if (download->size > download->file->size)
		return error_set(err, EIO, "it is longer than it should be");
	sha256_update(&download->hash, piece.size, (const uint8_t *)piece.data);
	if (write_fully(download->fd, piece) < 0)
		return error_errno(err, "cannot write %s", download->part);
	progress_update(&download->progress, download->size, download->file->size, download->size);
	return 0;
}

static int fetch(const char *url, struct download *download, struct error *err)
{
	struct http_request request = {.url = url, .receive = receive, .context = download};
	struct http_reply reply = {0};
	const void *table = NULL;
	int rc = module_load(HTTP_MODULE, &table, err);

	if (rc < 0)
		return rc;
	const struct http_module *http = table;
	struct http_client *client = http->create();
	if (!client)
		return error_nomem(err);
	sha256_init(&download->hash);
	rc = http->send(client, &request, &reply, err);
	http->destroy(client);
	progress_finish(&download->progress);

	if (rc < 0)
		return rc;
	if (reply.status != 200)
		return error_set(err, EIO, "the server answered HTTP %ld", reply.status);
	if (!has_digest(&download->hash, download->file->sha256))
		return error_set(err, EIO, "its SHA-256 checksum is wrong, so it was not kept");
	return 0;
}

static int fetch_into_place(const char *url, const struct model_file *file, const char *path,
			    struct error *err)
{
	CLEANUP(buffer_finish) struct buffer part = {0};

	buffer_printf(&part, "%s.part", path);
	if (part.failed)
		return error_nomem(err);
	CLEANUP(close_fd) int fd = open(part.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0)
		return error_errno(err, "cannot write %s", part.data);

	struct download download = {
		.file = file, .part = part.data, .fd = fd, .progress = {.label = file->path}};
	int rc = fetch(url, &download, err);
	if (rc == 0 && (fsync(fd) < 0 || rename(part.data, path) < 0))
		rc = error_errno(err, "cannot write %s", path);
	if (rc < 0)
		unlink(part.data);
	return rc;
}

int model_download(const struct known_model *model, const struct model_file *file,
		   const char *folder, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer url = {0};
	const char *mirror = getenv("HF_ENDPOINT");
	const char *hub = mirror && *mirror ? mirror : DEFAULT_HUB;

	buffer_printf(&path, "%s/%s", folder, file->path);
	buffer_printf(&url, "%s%s%s/resolve/%s/%s", hub, hub[strlen(hub) - 1] == '/' ? "" : "/",
		      model->repository, model->revision, file->path);
	if (path.failed || url.failed)
		return error_nomem(err);

	CLEANUP(close_fd) int lock = lock_parent(path.data, err);
	if (lock < 0)
		return lock;
	if (!is_sound(path.data, file) && fetch_into_place(url.data, file, path.data, err) < 0)
		return error_prefix(err, "cannot fetch %s from %s: ", file->path,
				    hub == mirror ? "$HF_ENDPOINT" : hub);
	return 0;
}
