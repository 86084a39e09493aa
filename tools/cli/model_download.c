/* A file arrives as NAME.part, and is renamed once its checksum is right. */
#include "tools/cli/model_download.h"

#include "index/base/sha256.h"
#include "index/embed/module.h"
#include "index/embed/retry.h"
#include "tools/common/path.h"
#include "tools/common/terminal.h"

#include <ctype.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_HUB "https://huggingface.co"
#define LONG_WAIT_MS 2000

struct download {
	struct hub_file *file;
	const char *url, *part, *token;
	int fd;		/* of the part, for appending */
	uint64_t size;	/* of the part */
	uint64_t start; /* where the body of the present reply begins in the file */
	bool is_receiving;
	struct http_reply reply;
	struct progress progress;
};

/* Gives "" if the file cannot be read. */
static void hash_file(const char *path, char hex[SHA256_HEX_SIZE])
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct sha256_ctx hash;
	uint8_t block[1 << 16];

	memset(hex, 0, SHA256_HEX_SIZE);
	sha256_init(&hash);
	for (;;) {
		ssize_t size = fd < 0 ? -1 : read(fd, block, sizeof(block));

		if (size < 0)
			return;
		if (size == 0)
			break;
		sha256_update(&hash, (size_t)size, block);
	}
	sha256_finish(&hash, block, SHA256_DIGEST_SIZE);
	base16_encode_update(hex, SHA256_DIGEST_SIZE, block);
}

int model_folder_lock(const char *folder, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer inside = {0};

	buffer_printf(&inside, "%s/.", folder);
	if (buffer_check(&inside, err) < 0 || path_make_parents(inside.data, 0755, err) < 0)
		return error_result(err);
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot open the folder %s", folder);
	/* Not every file system can lock a folder, and that is no reason to go without a model. */
	(void)flock(fd, LOCK_EX);
	return fd;
}

/* Fills an empty `out` from a header's value, if that is `size` - 1 hex digits, quoted or not. */
static void learn_hash(const char *value, char *out, size_t size)
{
	value += *value == '"';
	if (!out[0] && strspn(value, "0123456789abcdef") == size - 1)
		snprintf(out, size, "%.*s", (int)size - 1, value);
}

static int start_over(struct download *download, struct error *err)
{
	download->size = download->start = 0;
	if (ftruncate(download->fd, 0) < 0)
		return error_errno(err, "cannot write %s", download->part);
	return 0;
}

static int receive(void *context, struct span piece, struct error *err)
{
	struct download *download = context;
	const struct http_reply *reply = &download->reply;

	/* A server may answer a request for a range with the whole file. */
	if (!download->is_receiving && reply->status != 206 && start_over(download, err) < 0)
		return error_result(err);
	download->is_receiving = true;
	download->size += piece.size;
	if (download->file->size && download->size > download->file->size)
		return error_set(err, EBADMSG, "it is longer than it should be");
	if (write_fully(download->fd, piece) < 0)
		return error_errno(err, "cannot write %s", download->part);
	progress_update(&download->progress, download->size - download->start, reply->size, 0);
	return 0;
}

static int explain_status(const struct download *download, struct error *err)
{
	long status = download->reply.status;

	if (status == 401 || status == 403)
		return error_set(
			err, EACCES,
			"the server answered HTTP %ld; check the name, and for a private or gated model %s",
			status,
			download->token ? "that $HF_TOKEN gives access to it" : "set $HF_TOKEN");
	/* The part is as long as the file or longer, so it is fetched again. */
	int code = status == 416 ? EBADMSG : status == 404 ? ENOENT : EIO;
	return error_set(err, retry_is_transient(status) ? EAGAIN : code,
			 "the server answered HTTP %ld", status);
}

/* Asks once for what the part lacks. EAGAIN if the failure may be transient. */
static int fetch_rest(struct download *download, const struct http_module *http, struct error *err)
{
	struct hub_file *file = download->file;
	struct http_header headers[] = {
		{.name = "X-Repo-Commit"}, {.name = "X-Linked-ETag"}, {.name = "ETag"}};
	struct http_request request = {
		.url = download->url,
		.key = download->token,
		.offset = download->size,
		.receive = receive,
		.context = download,
		.wanted_headers = headers,
		.wanted_header_count = COUNT_OF(headers),
	};
	struct http_client *client = http->create();

	if (!client)
		return error_nomem(err);
	download->start = download->size;
	download->is_receiving = false;
	download->reply = (struct http_reply){0};
	int rc = http->send(client, &request, &download->reply, err);
	http->destroy(client);
	progress_finish(&download->progress);

	learn_hash(headers[0].value, file->revision, sizeof(file->revision));
	/* The Hub gives a large file's SHA-256. The tag of a server that it redirects to is not. */
	if (download->reply.status / 100 == 2)
		learn_hash(headers[download->reply.redirects ? 1 : 2].value, file->sha256,
			   sizeof(file->sha256));
	if (rc < 0)
		return rc;
	return download->reply.status / 100 == 2 ? 0 : explain_status(download, err);
}

static int fetch_with_retries(struct download *download, struct error *err)
{
	const struct retry fresh = {.patience_ms = RETRY_DEFAULT_PATIENCE_MS};
	struct retry retry = fresh;
	const void *table = NULL;

	if (module_load(HTTP_MODULE, &table, err) < 0)
		return error_result(err);
	for (uint64_t furthest = download->size;;) {
		int rc = fetch_rest(download, table, err);

		if (rc != -EAGAIN)
			return rc;
		if (download->size > furthest) {
			furthest = download->size;
			retry = fresh;
		}
		long wait = retry_next_wait(&retry, &download->reply, err);
		if (wait < 0)
			return error_result(err);
		if (wait >= LONG_WAIT_MS)
			say("waiting %ld s to fetch %s: %s", (wait + 999) / 1000,
			    download->file->path, err->message);
		retry_sleep(wait, NULL, err);
	}
}

/* Completes the part. EBADMSG if it is not the file. */
static int fetch_and_check(struct download *download, struct error *err)
{
	struct hub_file *file = download->file;
	bool is_pinned = file->revision[0];
	char found[SHA256_HEX_SIZE];
	int rc = fetch_with_retries(download, err);

	if (rc < 0)
		return rc;
	if (download->start && !is_pinned && !file->sha256[0])
		return error_set(err, EBADMSG, "it came in parts that may be of two versions");
	hash_file(download->part, found);
	if (!found[0] || (file->sha256[0] && strcmp(found, file->sha256) != 0))
		return error_set(err, EBADMSG, "its SHA-256 checksum is wrong, so it was not kept");
	memcpy(file->sha256, found, sizeof(found));
	return 0;
}

static int fetch_into_place(struct download *download, const char *path, struct error *err)
{
	CLEANUP(close_fd)
	int fd = open(download->part, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot write %s", download->part);
	download->fd = fd;
	download->size = (uint64_t)status.st_size;

	int rc = fetch_and_check(download, err);
	/* The fault may lie in what an earlier pull left. */
	if (rc == -EBADMSG && download->start && start_over(download, err) == 0)
		rc = fetch_and_check(download, err);
	if (rc == 0 && (fsync(fd) < 0 || rename(download->part, path) < 0))
		rc = error_errno(err, "cannot write %s", path);
	if (rc == -EBADMSG || (rc < 0 && download->size == 0))
		unlink(download->part);
	return rc;
}

static int read_token(const char **token, struct error *err)
{
	const char *value = getenv("HF_TOKEN");

	*token = value && *value ? value : NULL;
	for (; value && *value; value++)
		if (!isgraph((unsigned char)*value))
			return error_set(err, EINVAL,
					 "$HF_TOKEN has a space or a line break; remove it");
	return 0;
}

int model_download(struct hub_file *file, const char *folder, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	CLEANUP(buffer_finish) struct buffer part = {0};
	CLEANUP(buffer_finish) struct buffer url = {0};
	const char *mirror = getenv("HF_ENDPOINT");
	const char *hub = mirror && *mirror ? mirror : DEFAULT_HUB;
	char found[SHA256_HEX_SIZE];

	buffer_printf(&path, "%s/%s", folder, file->path);
	buffer_printf(&part, "%s/%s.part", folder, file->path);
	buffer_printf(&url, "%s%s%s/resolve/%s/%s", hub, hub[strlen(hub) - 1] == '/' ? "" : "/",
		      file->repository, file->revision[0] ? file->revision : "main",
		      file->source ? file->source : file->path);
	if (path.failed || part.failed || url.failed)
		return error_nomem(err);
	hash_file(path.data, found);
	if (found[0] && strcmp(found, file->sha256) == 0)
		return 0;

	struct download download = {.file = file,
				    .url = url.data,
				    .part = part.data,
				    .progress = {.label = file->path}};
	if (read_token(&download.token, err) < 0 || path_make_parents(path.data, 0755, err) < 0)
		return error_result(err);
	if (fetch_into_place(&download, path.data, err) < 0)
		return error_prefix(err, "cannot fetch %s from %s: ", file->path,
				    hub == mirror ? "$HF_ENDPOINT" : hub);
	return 0;
}
