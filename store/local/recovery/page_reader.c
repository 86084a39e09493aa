#include "store/local/recovery/page_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHED_PAGES 61
#define SECTOR_BYTES 512
#define STATED_PAGE_COUNT 28 /* its offset in page 1 */

#define WAL_HEADER_BYTES 32
#define WAL_BIG_ENDIAN_MAGIC 0x377f0683
#define FRAME_HEADER_BYTES 24
#define FRAME_BYTES (FRAME_HEADER_BYTES + PAGE_BYTES)
#define SALT_BYTES 8

/* Offsets in the header of the -wal file, and in that of a frame. */
enum {
	WAL_SALT = 16,
	WAL_SUM = 24,
	FRAME_PAGE_COUNT = 4, /* not 0 in the last frame of a commit */
	FRAME_SALT = 8,
	FRAME_SUM = 16,
};

struct frame {
	uint32_t page, index;
	bool is_damaged;
};

struct page_reader {
	int fd, wal_fd;
	uint32_t page_count, stated_count;
	struct page_faults faults;
	struct buffer frames; /* of struct frame: the committed ones, by page and then by index */
	struct read_page cache[CACHED_PAGES];
};

/* Leaves zeros past the end, and where the disk fails. Returns false if it did fail. */
static bool read_what_is_there(int fd, unsigned char *out, size_t size, off_t offset)
{
	bool is_readable = true;

	if (pread(fd, out, size, offset) == (ssize_t)size)
		return true;
	for (size_t done = 0; done < size;) {
		size_t step = MIN(size - done, SECTOR_BYTES - (offset + done) % SECTOR_BYTES);
		ssize_t got = pread(fd, out + done, step, offset + (off_t)done);

		is_readable &= got >= 0;
		got = MAX(got, 0);
		memset(out + done + got, 0, step - (size_t)got);
		done += step;
	}
	return is_readable;
}

/* SQLite's checksum, which each frame carries on from the one before. */
static void add_to_sum(uint32_t sum[2], const unsigned char *bytes, size_t size, bool big_endian)
{
	for (size_t offset = 0; offset < size; offset += 4) {
		uint32_t word = page_u32(bytes + offset);
		size_t half = offset / 4 % 2;

		sum[half] += (big_endian ? word : __builtin_bswap32(word)) + sum[!half];
	}
}

/* Compares `sum` with the stored one, and replaces it with that. */
static bool take_stored_sum(uint32_t sum[2], const unsigned char *stored)
{
	bool matches = sum[0] == page_u32(stored) && sum[1] == page_u32(stored + 4);

	sum[0] = page_u32(stored);
	sum[1] = page_u32(stored + 4);
	return matches;
}

static int compare_frames(const void *left, const void *right)
{
	const struct frame *a = left;
	const struct frame *b = right;

	if (a->page != b->page)
		return a->page < b->page ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

/*
 * SQLite stops at the first frame that fails its checksum. This goes on, since the later commits
 * would be lost, and what they deleted would come back. For the same reason a damaged frame still
 * hides the earlier versions of its page. Frames with another salt are left over from before the
 * file was restarted. If the header is damaged, the first sound frame gives the salt.
 */
static int find_frames(struct page_reader *reader, off_t wal_size, struct error *err)
{
	unsigned char bytes[FRAME_BYTES];
	unsigned char salt[SALT_BYTES];
	uint32_t sum[2] = {0};
	uint32_t damaged = 0;
	size_t committed_size = 0;

	read_what_is_there(reader->wal_fd, bytes, WAL_HEADER_BYTES, 0);
	memcpy(salt, bytes + WAL_SALT, SALT_BYTES);

	bool big_endian = page_u32(bytes) == WAL_BIG_ENDIAN_MAGIC;
	add_to_sum(sum, bytes, WAL_SUM, big_endian);
	bool has_salt = take_stored_sum(sum, bytes + WAL_SUM) && page_u32(bytes) != 0;
	big_endian &= has_salt;

	for (uint32_t index = 0; index < (wal_size - WAL_HEADER_BYTES) / FRAME_BYTES; index++) {
		read_what_is_there(reader->wal_fd, bytes, FRAME_BYTES,
				   WAL_HEADER_BYTES + (off_t)index * FRAME_BYTES);
		add_to_sum(sum, bytes, FRAME_SALT, big_endian);
		add_to_sum(sum, bytes + FRAME_HEADER_BYTES, PAGE_BYTES, big_endian);

		struct frame frame = {.page = page_u32(bytes), .index = index};
		frame.is_damaged = !take_stored_sum(sum, bytes + FRAME_SUM) || frame.page == 0 ||
				   (has_salt && memcmp(salt, bytes + FRAME_SALT, SALT_BYTES) != 0);
		buffer_add(&reader->frames, &frame, sizeof(frame));
		damaged += frame.is_damaged;
		if (frame.is_damaged)
			continue;
		memcpy(salt, bytes + FRAME_SALT, SALT_BYTES);
		has_salt = true;
		if (page_u32(bytes + FRAME_PAGE_COUNT)) {
			reader->page_count =
				MIN(page_u32(bytes + FRAME_PAGE_COUNT), PAGE_COUNT_MAX);
			reader->faults.damaged_frames = damaged;
			committed_size = reader->frames.size;
		}
	}
	if (reader->frames.failed)
		return error_nomem(err);
	buffer_truncate(&reader->frames, committed_size);
	if (committed_size)
		qsort(reader->frames.data, committed_size / sizeof(struct frame),
		      sizeof(struct frame), compare_frames);
	return 0;
}

/* The latest frame of a page, or NULL. */
static const struct frame *find_frame(const struct page_reader *reader, uint32_t page)
{
	const struct frame *frames = (const struct frame *)reader->frames.data;
	size_t low = 0;
	size_t high = reader->frames.size / sizeof(*frames);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (frames[middle].page <= page)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && frames[low - 1].page == page ? &frames[low - 1] : NULL;
}

static int open_files(struct page_reader *reader, const char *path, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer wal_path = {0};
	struct stat file;
	struct stat wal = {0};

	buffer_printf(&wal_path, "%s-wal", path);
	if (wal_path.failed)
		return error_nomem(err);
	reader->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (reader->fd < 0 || fstat(reader->fd, &file) < 0)
		return error_errno(err, "cannot read %s", path);
	reader->wal_fd = open(wal_path.data, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (reader->wal_fd < 0 ? errno != ENOENT : fstat(reader->wal_fd, &wal) < 0)
		return error_errno(err, "cannot read %s", wal_path.data);

	uint32_t whole_pages = (uint32_t)MIN(file.st_size / PAGE_BYTES, PAGE_COUNT_MAX);
	reader->page_count = whole_pages + (file.st_size % PAGE_BYTES != 0);
	if (wal.st_size > WAL_HEADER_BYTES && find_frames(reader, wal.st_size, err) < 0)
		return error_result(err);

	const struct read_page *first = page_reader_get(reader, 1);
	uint32_t stated = reader->page_count;
	if (reader->frames.size == 0 && first &&
	    memcmp(first->bytes, SQLITE_MAGIC, sizeof(SQLITE_MAGIC)) == 0)
		stated = MIN(page_u32(first->bytes + STATED_PAGE_COUNT), PAGE_COUNT_MAX);
	reader->stated_count = stated;
	for (uint32_t page = whole_pages + 1; page <= stated; page++)
		reader->faults.missing_pages += !find_frame(reader, page);
	return 0;
}

int page_reader_open(const char *path, struct page_reader **out, struct error *err)
{
	struct page_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_nomem(err);
	reader->fd = reader->wal_fd = -1;

	int rc = open_files(reader, path, err);
	if (rc < 0) {
		page_reader_close(reader);
		return rc;
	}
	*out = reader;
	return 0;
}

void page_reader_close(struct page_reader *reader)
{
	if (!reader)
		return;
	close_fd(&reader->fd);
	close_fd(&reader->wal_fd);
	buffer_finish(&reader->frames);
	free(reader);
}

uint32_t page_reader_count(const struct page_reader *reader)
{
	return reader->page_count;
}

uint32_t page_reader_stated_count(const struct page_reader *reader)
{
	return reader->stated_count;
}

struct page_faults page_reader_faults(const struct page_reader *reader)
{
	return reader->faults;
}

const struct read_page *page_reader_get(struct page_reader *reader, uint32_t number)
{
	struct read_page *page = &reader->cache[number % CACHED_PAGES];

	if (number == 0 || number > reader->page_count)
		return NULL;
	if (page->number == number)
		return page;

	const struct frame *frame = find_frame(reader, number);
	off_t offset =
		frame ? WAL_HEADER_BYTES + (off_t)frame->index * FRAME_BYTES + FRAME_HEADER_BYTES
		      : (off_t)(number - 1) * PAGE_BYTES;
	page->number = number;
	page->is_from_wal = frame != NULL;
	if (frame && frame->is_damaged)
		memset(page->bytes, 0, PAGE_BYTES);
	page->had_read_error = (frame && frame->is_damaged) ||
			       !read_what_is_there(frame ? reader->wal_fd : reader->fd, page->bytes,
						   PAGE_BYTES, offset);
	return page;
}
