#include "index/keywords/phrase.h"

#include "index/keywords/words.h"

/* Appends the words in the form of a phrase's. Returns whether it kept any joint. */
static bool add_words(struct buffer *out, struct span text, bool with_joints)
{
	struct word last = {0};
	struct word word;
	bool has_joints = false;

	while (word_next(text, last.end, &word)) {
		if (last.end == 0) {
			buffer_add(out, " ", 1);
		} else if (with_joints && joint_between(text, &last, &word) != JOINT_NONE) {
			buffer_add_span(out, span_between(text, last.end, word.start));
			buffer_add(out, " ", 1);
			has_joints = true;
		}
		text_fold(out, span_between(text, word.start, word.end), FOLD_CASE_AND_ACCENTS);
		buffer_add(out, " ", 1);
		last = word;
	}
	return has_joints;
}

int phrase_init(struct phrase *phrase, struct span source, struct error *err)
{
	phrase->has_joints = add_words(&phrase->words, source, true);
	return buffer_check(&phrase->words, err);
}

void phrase_finish(struct phrase *phrase)
{
	buffer_finish(&phrase->words);
}

static int match_one_form(const struct phrase *phrases, size_t count, bool with_joints,
			  struct span text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer words = {0};

	for (const struct phrase *phrase = phrases; phrase < phrases + count; phrase++) {
		if (phrase->has_joints != with_joints || phrase->words.size == 0)
			continue;
		if (words.size == 0)
			add_words(&words, text, with_joints);
		if (words.failed)
			return error_nomem(err);
		if (words.size == 0 ||
		    !memmem(words.data, words.size, phrase->words.data, phrase->words.size))
			return 0;
	}
	return 1;
}

int phrases_match(const struct phrase *phrases, size_t count, struct span text, struct error *err)
{
	int rc = match_one_form(phrases, count, false, text, err);

	return rc <= 0 ? rc : match_one_form(phrases, count, true, text, err);
}
