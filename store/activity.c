#include "store/activity.h"

#include "store/backend.h"

const double latency_bounds[LATENCY_BOUNDS] = {
	0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
	0.05,	  0.1,	   0.25,   0.5,	    1,	    2.5,   5,	   10,	  25,	50,
};

const struct activity *activity_of(const struct store *store, const struct collection *collection)
{
	return collection ? &collection->activity : &store->live->activity;
}

static void count_call(struct activity_counts *counts, uint64_t items, double seconds)
{
	uint64_t nanoseconds = (uint64_t)(seconds * NANOSECONDS_PER_SECOND);
	uint64_t longest = counts->longest_nanoseconds;
	size_t bucket = 0;

	while (bucket < LATENCY_BOUNDS && seconds > latency_bounds[bucket])
		bucket++;
	counts->items += items;
	counts->calls_by_latency[bucket]++;
	counts->nanoseconds += nanoseconds;
	while (nanoseconds > longest &&
	       !atomic_compare_exchange_weak(&counts->longest_nanoseconds, &longest, nanoseconds))
		continue;
}

int activity_count_call(struct store *store, struct collection *collection, enum activity_kind kind,
			uint64_t items, double started, int rc)
{
	double seconds = time_elapsed() - started;

	/* EAGAIN only tells the caller to read again; see records_apply. */
	if (rc < 0 && rc != -EAGAIN)
		activity_count_failure(store, collection, kind);
	if (rc < 0)
		return rc;
	count_call(&store->live->activity.of[kind], items, seconds);
	if (collection)
		count_call(&collection->activity.of[kind], items, seconds);
	return rc;
}

void activity_count_failure(struct store *store, struct collection *collection,
			    enum activity_kind kind)
{
	store->live->activity.of[kind].failed_calls++;
	if (collection)
		collection->activity.of[kind].failed_calls++;
}

void activity_count_error(struct store *store, struct collection *collection)
{
	store->live->activity.errors++;
	if (collection)
		collection->activity.errors++;
}
