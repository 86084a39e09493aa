#include "store/local/recovery/record_check.h"

#include <math.h>

int record_check_content(const struct record *record, uint64_t size, struct error *err)
{
	CLEANUP(record_finish) struct record again = {0};
	CLEANUP(buffer_finish) struct buffer json = {0};

	for (size_t i = 0; i < record->vector_count * record->dimension; i++)
		if (!isfinite(record->vectors[i]))
			return error_set(err, EINVAL, "a vector has a value that is not finite");
	record_render(record, &json);

	int rc = buffer_check(&json, err);
	if (rc == 0)
		rc = record_parse(buffer_span(&json), &again, err);
	if (rc == 0)
		rc = record_check_passages(&again, err);
	if (rc == 0 && json.size + 1 != size)
		return error_set(err, EINVAL, "its content is not of the size that was stored");
	return rc;
}
