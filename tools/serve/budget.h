/* A bound on the memory that all requests in progress hold together. Any thread may use it. */
#pragma once

#include "index/base/bytes.h"

#include <stdatomic.h>

/* This much of each request is not counted, so that small ones go on beside large ones. */
#define BUDGET_ALLOWANCE ((size_t)256 << 10)

struct budget {
	size_t limit;
	const char *cure; /* for a request that would not fit even alone */
	atomic_size_t used;
};

/* What one request holds of a budget. */
struct charge {
	struct budget *budget;
	atomic_size_t bytes;
};

static inline size_t charge_counted(size_t bytes)
{
	return bytes > BUDGET_ALLOWANCE ? bytes - BUDGET_ALLOWANCE : 0;
}

static inline int budget_refuse(const struct budget *budget, size_t wanted, struct error *err)
{
	if (wanted > budget->limit)
		return error_set(err, EFBIG, "the request needs more than %zu MiB of memory; %s",
				 budget->limit >> 20, budget->cure);
	return error_set(err, EBUSY,
			 "other large requests hold the server's %zu MiB of memory; try again",
			 budget->limit >> 20);
}

/*
 * EFBIG if the request alone is now past the limit, and EBUSY if it is with the others. The bytes
 * stay charged even then, until charge_release.
 */
static inline int charge_add(struct charge *charge, size_t bytes, struct error *err)
{
	struct budget *budget = charge->budget;
	size_t before = atomic_fetch_add(&charge->bytes, bytes);
	size_t more = charge_counted(before + bytes) - charge_counted(before);

	if (more == 0 || atomic_fetch_add(&budget->used, more) + more <= budget->limit)
		return 0;
	return budget_refuse(budget, before + bytes, err);
}

/*
 * The same for a charge that one thread makes, but a refusal releases all of it in the same step.
 * Otherwise every other request that grew before the release would be refused too.
 */
static inline int charge_add_or_release(struct charge *charge, size_t bytes, struct error *err)
{
	struct budget *budget = charge->budget;
	size_t wanted = charge->bytes + bytes, own = charge_counted(charge->bytes);
	size_t more = charge_counted(wanted) - own, used = budget->used;
	bool fits;

	do {
		fits = more == 0 || used + more <= budget->limit;
	} while (!atomic_compare_exchange_weak(&budget->used, &used,
					       fits ? used + more : used - own));
	charge->bytes = fits ? wanted : 0;
	return fits ? 0 : budget_refuse(budget, wanted, err);
}

static inline void charge_release(struct charge *charge)
{
	charge->budget->used -= charge_counted(atomic_exchange(&charge->bytes, 0));
}
