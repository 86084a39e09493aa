#include "index/keywords/language.h"

#include <libstemmer.h>

/* Articles, pronouns, auxiliaries, prepositions and conjunctions: folded, and between spaces. */
static const char english[] =
	" a an the this that these those some any each both all few more most other such same own"
	" i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his"
	" himself she her hers herself it its itself they them their theirs themselves"
	" what which who whom whose when where why how here there then now once again further"
	" am is are was were be been being have has had having do does did doing"
	" can could shall should will would may might must"
	" of at by for with about against between into through during before after above below"
	" to from up down in out on off over under"
	" and but or nor if because as until while so than no not only too very just"
	" s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn won wouldn couldn"
	" shouldn ";

static const struct {
	const char *language, *words;
} stop_words[] = {
	{"english", english},
	{"porter", english},
	{"danish",
	 " en et den det de jeg du han hun vi er var har havde kan skal og eller men at som"
	 " af i pa til fra med for om ikke hvad hvem hvor hvordan hvorfor "},
	{"dutch",
	 " de het een ik je jij hij zij ze wij we mijn dit dat deze die is zijn was heb heeft"
	 " kan en of maar als van in op te aan met voor naar om bij er niet wat wie waar hoe"
	 " waarom "},
	{"french",
	 " le la les l un une des du de d ce cet cette ces c je j tu il elle on nous vous ils"
	 " elles me se s mon ma mes son sa ses est sont ai a ont et ou mais que qu qui quoi"
	 " quel quelle comment pourquoi quand au aux en dans sur par pour avec ne n pas y "},
	{"german",
	 " der die das den dem des ein eine einen einem einer eines ich du er sie es wir ihr"
	 " man mein meine sich ist sind war hat habe haben wird werden kann und oder aber dass"
	 " als in im an am auf aus bei mit nach von vom zu zum zur fur nicht was wer wo wie"
	 " wann warum "},
	{"italian",
	 " il lo la i gli le l un uno una io tu lui lei noi voi loro mi si mio mia e sono ho"
	 " ha hanno o ma che chi cosa come dove quando perche di a da in con su per del della"
	 " dei delle al alla nel nella non "},
	{"norwegian",
	 " en ei et den det de jeg du han hun vi er var har hadde kan skal og eller men at"
	 " som av i pa til fra med for om a ikke hva hvem hvor hvordan hvorfor "},
	{"portuguese",
	 " o a os as um uma eu tu ele ela nos eles elas me se meu minha seu sua e sao foi"
	 " tem ou mas que quem qual como onde quando de do da dos das em no na por para"
	 " com ao nao "},
	{"russian",
	 " я ты он она оно мы вы они это этот тот был была было были есть и или но а что кто"
	 " как где когда почему в во на с со к по из от до за у о об для не ли же бы "},
	{"spanish",
	 " el la los las lo un una unos unas yo tu ella nosotros ellos me se mi su sus es son"
	 " esta ha han y o pero que quien cual como donde cuando de del a al en por para con"
	 " no "},
	{"swedish",
	 " en ett den det de jag du han hon vi ar var har hade kan ska och eller men att som"
	 " av i pa till fran med for om inte vad vem hur varfor "},
};

const char *language_find(struct span name)
{
	for (const char **known = sb_stemmer_list(); *known; known++)
		if (span_equal(name, span_of(*known)))
			return *known;
	return span_equal(name, span_of(NO_LANGUAGE)) ? NO_LANGUAGE : NULL;
}

void language_list(struct buffer *out)
{
	for (const char **known = sb_stemmer_list(); *known; known++)
		buffer_printf(out, "%s, ", *known);
	buffer_add_text(out, NO_LANGUAGE);
}

bool language_has_stop_word(const char *language, struct span word)
{
	char spaced[32] = " ";

	if (word.size == 0 || word.size + 2 > sizeof(spaced))
		return false;
	memcpy(spaced + 1, word.data, word.size);
	spaced[word.size + 1] = ' ';
	for (size_t i = 0; i < COUNT_OF(stop_words); i++)
		if (strcmp(language, stop_words[i].language) == 0)
			return memmem(stop_words[i].words, strlen(stop_words[i].words), spaced,
				      word.size + 2);
	return false;
}
