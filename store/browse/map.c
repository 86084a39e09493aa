/* map.svg: choosing a sample of the records, and reading what the picture needs of each. */
#include "store/browse/map.h"

#include "store/browse.h"
#include "store/format/display.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define DOTS_MAX 2000
/* Very long vectors get a smaller sample, so that it takes at most 32 MiB. */
#define VALUES_MAX ((size_t)8 << 20)
#define SAMPLE_SEED 0x6d6170
#define PAGE_RECORDS 512
#define ID_COLUMNS 200
#define TEXT_COLUMNS 120

struct candidate {
	uint64_t rank;
	struct buffer id;
};

/*
 * The records whose ids have the lowest hashes. So a write changes the sample by one record at
 * most, and a copy of the collection has the same picture.
 */
struct sample {
	struct candidate *candidates; /* room for twice `wanted` */
	size_t count, wanted;
	uint64_t rank_limit;
};

static void sample_finish(struct sample *sample)
{
	while (sample->count)
		buffer_finish(&sample->candidates[--sample->count].id);
	free(sample->candidates);
}

static int compare_ranks(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	return (left->rank > right->rank) - (left->rank < right->rank);
}

static void keep_lowest(struct sample *sample)
{
	qsort(sample->candidates, sample->count, sizeof(*sample->candidates), compare_ranks);
	while (sample->count > sample->wanted) {
		struct candidate *dropped = &sample->candidates[--sample->count];

		sample->rank_limit = dropped->rank;
		buffer_finish(&dropped->id);
	}
}

static int choose_sample(struct collection *collection, struct sample *sample,
			 const struct cancel *cancel, struct error *err)
{
	CLEANUP(record_page_finish) struct record_page page = {0};
	struct record_scan scan = {.limit = PAGE_RECORDS};

	sample->candidates = calloc(2 * sample->wanted, sizeof(*sample->candidates));
	if (!sample->candidates)
		return error_nomem(err);
	do {
		if (cancel_check(cancel, err) < 0 ||
		    records_scan(collection, &scan, &page, err) < 0)
			return error_result(err);
		for (size_t i = 0; i < page.count; i++) {
			const struct stored_record *stored = &page.records[i];
			struct span id = buffer_span(&stored->record.id);
			uint64_t rank = XXH3_64bits_withSeed(id.data, id.size, SAMPLE_SEED);

			scan.after = stored->cursor;
			if (rank > sample->rank_limit || stored->info.vector_count == 0)
				continue;

			struct candidate *added = &sample->candidates[sample->count++];
			added->rank = rank;
			buffer_set(&added->id, id);
			if (added->id.failed)
				return error_nomem(err);
			if (sample->count == 2 * sample->wanted)
				keep_lowest(sample);
		}
	} while (!page.is_last);
	keep_lowest(sample);
	return 0;
}

/* A record stands at the mean of its passages. Under cosine, only its direction counts. */
static void place_record(const struct record *record, enum space space, float *row)
{
	double squares = 0;

	for (size_t i = 0; i < record->dimension; i++) {
		double sum = 0;

		for (size_t passage = 0; passage < record->vector_count; passage++)
			sum += record->vectors[passage * record->dimension + i];
		row[i] = (float)(sum / (double)record->vector_count);
		squares += (double)row[i] * row[i];
	}

	double length = sqrt(squares);
	for (size_t i = 0; space == SPACE_COSINE && length > 0 && i < record->dimension; i++)
		row[i] = (float)(row[i] / length);
}

static struct span keep_start(struct map *map, const struct buffer *text, size_t columns)
{
	CLEANUP(buffer_finish) struct buffer start = {0};

	display_add_text(&start, buffer_span(text), columns);
	map->text.failed |= start.failed;
	return arena_copy(&map->text, buffer_span(&start));
}

/* It reads one record at a time, since any may be large, and leaves out those that have gone. */
static int read_sample(struct collection *collection, const struct sample *sample, struct map *map,
		       float *rows, const struct cancel *cancel, struct error *err)
{
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	const struct record *record = &stored.record;

	for (size_t i = 0; i < sample->count; i++) {
		if (cancel_check(cancel, err) < 0 ||
		    records_get(collection, buffer_span(&sample->candidates[i].id),
				PART_METADATA | PART_DOCUMENT | PART_VECTORS, &stored, err) < 0)
			return error_result(err);
		if (record->vector_count == 0 || record->dimension != map->info.dimension)
			continue;
		place_record(record, map->info.space, rows + map->count * record->dimension);
		map_add_cells(map, buffer_span(&record->metadata));
		map->dots[map->count++] = (struct dot){
			keep_start(map, &record->id, ID_COLUMNS),
			keep_start(map, &record->document, TEXT_COLUMNS),
			GROUP_NONE,
		};
	}
	return map->text.failed ? error_nomem(err) : buffer_check(&map->cells, err);
}

static int place_dots(struct collection *collection, struct map *map, const struct cancel *cancel,
		      struct error *err)
{
	size_t dimension = map->info.dimension;
	CLEANUP(sample_finish)
	struct sample sample = {.wanted = MIN(DOTS_MAX, VALUES_MAX / dimension),
				.rank_limit = UINT64_MAX};
	int rc = choose_sample(collection, &sample, cancel, err);

	if (rc < 0 || sample.count == 0)
		return rc;

	CLEANUP(free_pointer) float *rows = calloc(sample.count * dimension, sizeof(float));
	map->dots = calloc(sample.count, sizeof(*map->dots));
	map->projection.points = calloc(sample.count, sizeof(*map->projection.points));
	if (!rows || !map->dots || !map->projection.points)
		return error_nomem(err);
	rc = read_sample(collection, &sample, map, rows, cancel, err);
	if (rc < 0 || map->count == 0)
		return rc;
	rc = projection_make(&map->projection, rows, map->count, dimension, cancel, err);
	return rc < 0 ? rc : map_choose_groups(map, err);
}

static void map_finish(struct map *map)
{
	free(map->dots);
	free(map->projection.points);
	buffer_finish(&map->cells);
	arena_finish(&map->text);
	buffer_finish(&map->key);
	for (size_t i = 0; i < GROUPS_MAX; i++)
		buffer_finish(&map->labels[i]);
}

int map_render(struct collection *collection, struct span title, const struct cancel *cancel,
	       struct buffer *out, struct error *err)
{
	CLEANUP(map_finish) struct map map = {0};
	int rc = collection_describe(collection, &map.info, err);

	if (rc == 0 && map.info.dimension)
		rc = place_dots(collection, &map, cancel, err);
	if (rc < 0)
		return rc;
	map_draw(&map, title, out);
	return buffer_check(out, err);
}
