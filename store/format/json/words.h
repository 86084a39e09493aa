/*
 * Looking at text eight bytes at a time, for the loops that every vector and document go through.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* The first byte is the lowest. */
static inline uint64_t word_load(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

/* How many bytes come before the first that has its top bit set. */
static inline unsigned word_unmarked(uint64_t marks)
{
	marks &= EACH_BYTE(0x80);
	return marks ? (unsigned)__builtin_ctzll(marks) / 8 : 8;
}

/* How many digits the word starts with. */
static inline unsigned word_digits(uint64_t word)
{
	word ^= EACH_BYTE('0');
	return word_unmarked((word + EACH_BYTE(0x80 - 10)) | word);
}

/* The number whose eight digits are the bytes, by summing neighbours into pairs, fours and all. */
static inline uint32_t word_value(uint64_t word)
{
	word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
	word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
	return (uint32_t)((word * (UINT64_C(10000) << 32 | 1)) >> 32);
}

/* Marks the first byte that is below `bound`. Marks after that one mean nothing. */
static inline uint64_t word_below(uint64_t word, unsigned bound)
{
	return (word - EACH_BYTE(bound)) & ~word;
}

/* Whether 32 bytes all stand for themselves. The compiler turns it into vector instructions. */
static inline bool is_plain_block(const char *at, bool ascii)
{
	typedef unsigned char block __attribute__((vector_size(16)));
	block halves[2];
	block marks = {0};
	uint64_t words[2];

	memcpy(halves, at, sizeof(halves));
	for (int i = 0; i < 2; i++)
		marks |= (block)((halves[i] < ' ') | (halves[i] == '"') | (halves[i] == '\\')) |
			 (halves[i] & (unsigned char)(ascii ? 0x80 : 0));
	memcpy(words, &marks, sizeof(words));
	return !(words[0] | words[1]);
}

/* Skips what stands for itself in a JSON string. With `ascii`, only that much of it. */
static inline const char *skip_plain(const char *at, const char *end, bool ascii)
{
	while (end - at >= 32 && is_plain_block(at, ascii))
		at += 32;
	for (; end - at >= 8; at += 8) {
		uint64_t word = word_load(at);
		unsigned plain =
			word_unmarked(word_below(word, ' ') | word_below(word ^ EACH_BYTE('"'), 1) |
				      word_below(word ^ EACH_BYTE('\\'), 1) | (ascii ? word : 0));
		if (plain < 8)
			return at + plain;
	}
	for (; at < end; at++) {
		unsigned char c = (unsigned char)*at;
		if (c < ' ' || c == '"' || c == '\\' || (ascii && c >= 0x80))
			break;
	}
	return at;
}

/* From after an opening quote to after the closing one. */
static inline const char *skip_string(const char *at, const char *end)
{
	while ((at = skip_plain(at, end, false)) < end) {
		char c = *at++;
		if (c == '"')
			break;
		at += c == '\\' && at < end;
	}
	return at;
}
