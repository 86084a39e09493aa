#include "store/local/recovery/salvager.h"

#include <stdarg.h>
#include <stdio.h>

void salvager_say(struct salvager *salvager, bool is_loss, const char *format, ...)
{
	char sentence[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	salvager->options->report(salvager->options->context, sentence);
	salvager->result.is_complete &= !is_loss;
}
