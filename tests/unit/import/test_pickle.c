/* Chroma's pickles, from Rust and from Python, and pickles that would run something. */
#include "tests/unit/testing.h"
#include "tools/import/chroma/pickle.h"
#include "tools/import/reader/input.h"

#include <stdlib.h>

static const struct span from_rust =
	MAGIC("\x80\x03}(X\x0a\0\0\0max_seq_idNX\x0b\0\0\0id_to_label}("
	      "X\x01\0\0\0pJ\x07\0\0\0u(X\x01\0\0\0qJ\x2c\x01\0\0uu.");
static const struct span from_python =
	MAGIC("\x80\x05\x8c\x01m\x94\x8c\x0ePersistentData\x94\x93\x94)\x81\x94}\x94("
	      "\x8c\x01q\x94N\x8c\x0amax_seq_id\x8a\x05\0\0\0\0\x01\x8c\x0bid_to_label}"
	      "\x8c\x01pK\x07sh\x05M\x2c\x01sub.");

static void check_labels(struct span pickle, int64_t max_seq_id)
{
	struct pickle_content content;
	struct error err;

	assert_int_equal(pickle_read(pickle, &content, &err), 0);
	assert_int_equal(content.count, 2);
	assert_true(span_equal(content.labels[0].id, span_of("p")));
	assert_int_equal(content.labels[0].label, 7);
	assert_true(span_equal(content.labels[1].id, span_of("q")));
	assert_int_equal(content.labels[1].label, 300);
	assert_int_equal(content.max_seq_id, max_seq_id);
	free(content.labels);
}

static void both_writers_are_read(void **state)
{
	check_labels(from_rust, 0);
	check_labels(from_python, INT64_C(1) << 32);
}

static void every_truncation_is_refused(void **state)
{
	struct pickle_content content;
	struct error err;

	for (size_t size = 0; size < from_python.size; size++)
		assert_int_equal(pickle_read((struct span){from_python.data, size}, &content, &err),
				 -EINVAL);
}

static void calls_are_refused(void **state)
{
	static const struct span pickles[] = {
		MAGIC("cos\nsystem\n(S'true'\ntR."),
		MAGIC("\x80\x04\x8c\x02os\x8c\x06system\x93\x8c\x04true\x85R."),
		MAGIC("\x80\x04\x8c\x01m\x8c\x0ePersistentData\x93)R."),
	};
	struct pickle_content content;
	struct error err;

	for (size_t i = 0; i < COUNT_OF(pickles); i++) {
		assert_int_equal(pickle_read(pickles[i], &content, &err), -EINVAL);
		assert_non_null(strstr(err.message, "was not run"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_writers_are_read),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(calls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
