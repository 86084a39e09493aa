/* Our numbers against the C library's. FLOAT_STRIDE=1 tries every float32, in under an hour. */
#include "tests/unit/format/support.h"

#include "store/format/json/decimal.h"
#include "store/format/json/json.h"
#include "store/format/json/number_run.h"
#include "store/format/vector.h"

#include <float.h>
#include <math.h>

static float float_of(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static void assert_parses_like_strtof(const char *text)
{
	const char *end = text + strlen(text);
	float wanted = strtof(text, NULL);
	float value;

	assert_ptr_equal(decimal_parse_float(text, end, &value), end);
	if (value != wanted || !signbit(value) != !signbit(wanted))
		fail_msg("%s reads as %a, not %a", text, value, wanted);
}

static int significant_digits(const char *text)
{
	int count = 0;
	int zeros = 0;

	for (; *text && *text != 'e'; text++) {
		if (*text == '0') {
			zeros += count > 0;
		} else if (is_digit(*text)) {
			count += zeros + 1;
			zeros = 0;
		}
	}
	return count;
}

/* It reads back, no fewer digits would, and no number with as many is nearer. */
static void assert_prints_shortest(float value)
{
	char text[DECIMAL_SIZE];
	char library[DBL_MAX_10_EXP + DECIMAL_SIZE];
	size_t size = decimal_print_float(text, value);

	text[size] = '\0';
	assert_int_equal(decimal_floats_size(&value, 1), size);

	/* Eight at a time take another path. */
	float eight[] = {1, 0.1234567F, 1, 1, 0.1234567F, 1, 1, 1};
	eight[size % 2 ? 0 : 7] = value;
	assert_int_equal(decimal_floats_size(eight, COUNT_OF(eight)), size + 5 + 2 * (size_t)9);
	if (strtof(text, NULL) != value)
		fail_msg("%a prints as %s", value, text);
	assert_parses_like_strtof(text);

	int count = significant_digits(text);
	snprintf(library, sizeof(library), "%.*g", count - 1, value);
	if (count > 1 && strtof(library, NULL) == value)
		fail_msg("%s is longer than %s", text, library);
	snprintf(library, sizeof(library), "%.*g", count, value);
	if (strtof(library, NULL) == value && strtod(library, NULL) != strtod(text, NULL))
		fail_msg("%s is farther than %s", text, library);
}

static void floats_print_in_the_fewest_digits(void **state)
{
	const char *setting = getenv("FLOAT_STRIDE");
	uint32_t stride = setting ? (uint32_t)strtoul(setting, NULL, 10) : 20011;

	for (uint32_t bits = 0; bits < 0x7f800000; bits += stride)
		assert_prints_shortest(float_of(bits | bits << 31));
	for (uint32_t bits = 0; bits < 2000; bits++)
		assert_prints_shortest(float_of(bits));
	for (uint32_t exponent = 0; exponent < 255; exponent++) {
		assert_prints_shortest(float_of(exponent << 23 | 0x7fffff));
		assert_prints_shortest(float_of(exponent << 23 | 1));
		/* With few bits, as from float16, a number can lie exactly between two decimals. */
		for (uint32_t fraction = 0; fraction < 256; fraction++)
			assert_prints_shortest(float_of(exponent << 23 | fraction << 15));
	}
}

static void vectors_have_one_spelling(void **state)
{
	const float values[] = {1,     0,     -0.0F, 0.1F,     -123.456F, 1e-4F,
				9e-5F, 1e15F, 1e16F, 16777216, FLT_MAX,	  1e-45F};
	CLEANUP(buffer_finish) struct buffer out = {0};

	json_add_vector(&out, values, COUNT_OF(values));
	assert_string_equal(
		out.data,
		"[1,0,-0.0,0.1,-123.456,0.0001,9e-5,1000000000000000,1e16,16777216,3.4028235e38,1e-45]");
	assert_int_equal(json_vector_size(values, COUNT_OF(values)), out.size);
}

static void doubles_keep_a_point_and_their_bits(void **state)
{
	const char *const spellings[] = {"2.0",
					 "0.0",
					 "-0.0",
					 "0.30000000000000004",
					 "1e16",
					 "5e-324",
					 "1e23",
					 "-1234.5",
					 "1.7976931348623157e308",
					 "9007199254740992.0",
					 "5.684341886080802e-14"};
	char text[DECIMAL_SIZE];

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		text[decimal_print_double(text, strtod(spellings[i], NULL))] = '\0';
		assert_string_equal(text, spellings[i]);
	}
	for (int i = 0; i < 20000; i++) {
		double value = ldexp((double)(random_bits() >> 11),
				     (int)random_below(i % 2 ? 2040 : 80) - (i % 2 ? 1100 : 70));
		text[decimal_print_double(text, value)] = '\0';
		assert_true(strtod(text, NULL) == value &&
			    decimal_parse_double(span_of(text)) == value);
		assert_non_null(strpbrk(text, ".e"));
	}
}

static void odd_numbers_parse_like_strtof(void **state)
{
	const char *const numbers[] = {"-0",
				       "0e999999999999999999999",
				       "1e-999",
				       "1e39",
				       "-1e999",
				       "16777217",
				       "+1",
				       ".5",
				       "5.",
				       "007",
				       "3.4028235677973366e38",
				       "3.4028235677973367e38",
				       "7.038531e-26",
				       "7.0064923216240854e-46",
				       "1.17549435e-38",
				       "1E+5"};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		assert_parses_like_strtof(numbers[i]);

	CLEANUP(buffer_finish) struct buffer late = sandwich("16777217.", "0", 2000, "1");
	CLEANUP(buffer_finish) struct buffer small = sandwich("0.", "0", 2000, "15e2001");
	CLEANUP(buffer_finish) struct buffer large = sandwich("15", "0", 2000, "e-2001");
	assert_parses_like_strtof(late.data);
	assert_parses_like_strtof(small.data);
	assert_parses_like_strtof(large.data);
}

/* Often at or near the point halfway between two float32, where rounding twice goes wrong. */
static void add_random_number(struct buffer *out)
{
	float value = ldexpf((float)random_below(1 << 24), (int)random_below(50) - 45);
	double number = random_below(2) ? value : ((double)value + nextafterf(value, INFINITY)) / 2;

	buffer_add_text(out, random_below(2) ? "-" : "");
	if (random_below(20))
		buffer_printf(out, "%.*f", (int)random_below(24), number);
	else
		buffer_printf(out, "%.*e", (int)random_below(50),
			      ldexp(number, (int)random_below(220) - 120));
}

static void vectors_parse_like_strtof(void **state)
{
	const char *const separators[] = {",", ", ", " ,\n  "};

	for (int round = 0; round < 600; round++) {
		CLEANUP(buffer_finish) struct buffer text = {0};
		struct vectors vectors = {0};
		float wanted[400];
		size_t count = 1 + random_below(COUNT_OF(wanted));

		for (size_t i = 0; i < count; i++) {
			buffer_add_text(&text, i ? separators[round % 3] : "[");
			size_t start = text.size;
			add_random_number(&text);
			wanted[i] = strtof(text.data + start, NULL);
		}
		buffer_add_text(&text, "]");

		struct cursor cursor = cursor_of(buffer_span(&text));
		assert_ok(vectors_read(&vectors, &cursor, &err));
		assert_int_equal(vectors.dimension, count);
		assert_memory_equal(vectors.values.data, wanted, count * sizeof(float));
		buffer_finish(&vectors.values);
	}
}

static void a_run_stops_before_a_bad_number(void **state)
{
	const char *const bad[] = {"01",    "-01",  "1.", ".5",	 "-",	"--1", "1-2",
				   "1.2.3", "1..2", "",	  "1 2", "- 1", "+1",  "x"};

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		for (size_t good = 1; good < 40; good++) {
			CLEANUP(buffer_finish)
			struct buffer text = sandwich("", "-0.5,", good, bad[i]);
			add_repeated(&text, ",1", 100);
			assert_ptr_equal(number_run_skip(text.data, text.data + text.size),
					 text.data + 5 * good);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floats_print_in_the_fewest_digits),
		cmocka_unit_test(vectors_have_one_spelling),
		cmocka_unit_test(doubles_keep_a_point_and_their_bits),
		cmocka_unit_test(odd_numbers_parse_like_strtof),
		cmocka_unit_test(vectors_parse_like_strtof),
		cmocka_unit_test(a_run_stops_before_a_bad_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
