/* Drawing the map. It has no script and no link, and users' text is only ever character data. */
#include "store/browse/map.h"

#include "store/format/display.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The layout, in pixels. */
#define WIDTH 1080
#define HEIGHT 760
#define MARGIN 32
#define PLOT_LEFT 52
#define PLOT_TOP 88
#define PLOT_HEIGHT 624
#define PLOT_PADDING 32
#define LEGEND_LEFT 820
#define LEGEND_STEP 26
#define LABEL_HEIGHT 18
#define LABEL_CHARACTER_WIDTH 7.6 /* of a wide font, since the viewer chooses it */

#define TITLE_COLUMNS 76
#define LEGEND_COLUMNS 21
#define LABEL_COLUMNS 28
/* With this many dots or fewer, each is labelled with its id. With more, each group is. */
#define LABELLED_DOTS_MAX 40

#define INK "#1f2430"
#define FAINT_INK "#697080"

struct box {
	double x, y, width; /* of a label: its middle, and how wide it is */
};

struct canvas {
	const struct map *map;
	struct buffer *out;
	double plot_width;
	double middle[AXES], scale;
	size_t group_sizes[GROUP_NONE + 1];
	struct box labels[LABELLED_DOTS_MAX];
	size_t label_count;
};

static const char *colour_of(const struct map *map, size_t group)
{
	static const char *const categories[GROUPS_MAX] = {
		"#2f6fd6", "#f08a1c", "#2da44e", "#dc3a3a", "#8e5bd1", "#14b3c4",
		"#e86fb5", "#8a5a3c", "#c9b80e", "#22345e", "#93cf5f", "#8c1d5b",
	};
	/* From dark to light, so that their order shows without their hues. */
	static const char *const ranges[] = {"#3b1f6e", "#3b5ba9", "#2491a8",
					     "#35b07c", "#9bc83c", "#f0b41c"};

	if (!map->key.data)
		return categories[0];
	if (group >= GROUPS_MAX)
		return group == GROUP_OTHER ? "#9298a3" : "#cdd1d8";
	if (!map->is_ranges)
		return categories[group];

	size_t last = COUNT_OF(ranges) - 1;
	return ranges[MIN(last, group * last / MAX(map->group_count - 1, 1))];
}

static void add_text(struct buffer *out, struct span text, size_t columns)
{
	CLEANUP(buffer_finish) struct buffer shown = {0};

	display_add_text(&shown, text, columns);
	out->failed |= shown.failed;
	for (size_t i = 0; i < shown.size; i++) {
		if (shown.data[i] == '&')
			buffer_add_text(out, "&amp;");
		else if (shown.data[i] == '<' || shown.data[i] == '>')
			buffer_add_text(out, shown.data[i] == '<' ? "&lt;" : "&gt;");
		else
			buffer_add(out, &shown.data[i], 1);
	}
}

/* Both axes have one scale, so that distances in the picture can be compared. */
static void fit_points(struct canvas *canvas)
{
	const struct map *map = canvas->map;
	const double room[AXES] = {canvas->plot_width, PLOT_HEIGHT};

	canvas->scale = INFINITY;
	for (size_t axis = 0; axis < AXES; axis++) {
		double low = 0, high = 0;

		for (size_t i = 0; i < map->count; i++) {
			low = fmin(low, map->projection.points[i][axis]);
			high = fmax(high, map->projection.points[i][axis]);
		}
		canvas->middle[axis] = (low + high) / 2;
		if (high > low)
			canvas->scale =
				fmin(canvas->scale, (room[axis] - 2 * PLOT_PADDING) / (high - low));
	}
	if (isinf(canvas->scale))
		canvas->scale = 0;
}

static struct box place_of(const struct canvas *canvas, size_t dot)
{
	const double *point = canvas->map->projection.points[dot];

	return (struct box){
		.x = PLOT_LEFT + canvas->plot_width / 2 +
		     (point[0] - canvas->middle[0]) * canvas->scale,
		.y = PLOT_TOP + PLOT_HEIGHT / 2.0 - (point[1] - canvas->middle[1]) * canvas->scale,
	};
}

static void draw_heading(const struct canvas *canvas, struct span title)
{
	const struct map *map = canvas->map;
	struct buffer *out = canvas->out;

	buffer_printf(out, "<text x=\"%d\" y=\"42\" font-size=\"20\" font-weight=\"bold\">",
		      PLOT_LEFT);
	add_text(out, title, TITLE_COLUMNS);
	buffer_printf(out, "</text>\n<text x=\"%d\" y=\"68\" fill=\"" FAINT_INK "\">", PLOT_LEFT);
	if (map->count < map->info.records)
		buffer_printf(out, "%s of ", display_count(map->count).text);
	buffer_printf(out, "%s record%s", display_count(map->info.records).text,
		      map->info.records == 1 ? "" : "s");
	if (map->count)
		buffer_printf(out, " · %s dimension%s · point at a dot to see its id and text",
			      display_count(map->info.dimension).text,
			      map->info.dimension == 1 ? "" : "s");
	buffer_add_text(out, "</text>\n");
}

static void draw_axes(const struct canvas *canvas)
{
	const double *shares = canvas->map->projection.variance_share;
	double middle_x = PLOT_LEFT + canvas->plot_width / 2,
	       middle_y = PLOT_TOP + PLOT_HEIGHT / 2.0;
	struct buffer *out = canvas->out;

	buffer_printf(
		out,
		"<rect x=\"%d\" y=\"%d\" width=\"%.0f\" height=\"%d\" rx=\"8\" fill=\"#fafbfc\""
		" stroke=\"#dfe2e8\"/>\n<g fill=\"" FAINT_INK "\" text-anchor=\"middle\">\n",
		PLOT_LEFT, PLOT_TOP, canvas->plot_width, PLOT_HEIGHT);
	if (canvas->map->count == 0)
		buffer_printf(out, "<text x=\"%.0f\" y=\"%.0f\">There are no vectors yet.</text>\n",
			      middle_x, middle_y);
	else
		buffer_printf(
			out,
			"<text x=\"%.0f\" y=\"%d\">first principal component: %.1f%% of the variance</text>\n"
			"<text transform=\"translate(%d %.0f) rotate(-90)\">second: %.1f%%</text>\n",
			middle_x, PLOT_TOP + PLOT_HEIGHT + 24, 100 * shares[0], PLOT_LEFT - 14,
			middle_y, 100 * shares[1]);
	buffer_add_text(out, "</g>\n");
}

/* The grey dots go underneath. The rest are in the sample's order, so no group hides another. */
static void draw_dots(const struct canvas *canvas, bool grey)
{
	const struct map *map = canvas->map;
	double radius = fmin(7, 2.4 + 36 / sqrt((double)map->count + 1));

	for (size_t i = 0; i < map->count; i++) {
		const struct dot *dot = &map->dots[i];
		struct box place = place_of(canvas, i);

		if ((dot->group >= GROUPS_MAX) != grey)
			continue;
		buffer_printf(canvas->out,
			      "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\" fill=\"%s\"><title>",
			      place.x, place.y, radius, colour_of(map, dot->group));
		add_text(canvas->out, dot->id, SIZE_MAX);
		buffer_add_text(canvas->out, dot->text.size ? "\n" : "");
		add_text(canvas->out, dot->text, SIZE_MAX);
		buffer_add_text(canvas->out, "</title></circle>\n");
	}
}

static bool is_free(const struct canvas *canvas, struct box box)
{
	for (const struct box *other = canvas->labels; other < canvas->labels + canvas->label_count;
	     other++)
		if (fabs(box.y - other->y) < LABEL_HEIGHT &&
		    fabs(box.x - other->x) < (box.width + other->width) / 2)
			return false;
	return true;
}

/* Tries the place, and then `other_y`. A label that would cover another in both is left out. */
static void draw_label(struct canvas *canvas, struct box box, double other_y, struct span text)
{
	box.width = (double)MIN(display_width(text), LABEL_COLUMNS) * LABEL_CHARACTER_WIDTH + 8;
	box.x = fmin(fmax(box.x, PLOT_LEFT + box.width / 2),
		     PLOT_LEFT + canvas->plot_width - box.width / 2);
	if (!is_free(canvas, box))
		box.y = other_y;
	if (!is_free(canvas, box))
		return;
	canvas->labels[canvas->label_count++] = box;
	/* The first copy is a white outline. Not every viewer knows paint-order. */
	for (int copy = 0; copy < 2; copy++) {
		buffer_printf(canvas->out, "<text x=\"%.0f\" y=\"%.0f\"%s>", box.x, box.y + 4,
			      copy == 0 ? " stroke=\"#fff\" stroke-width=\"4\" opacity=\"0.85\""
					: "");
		add_text(canvas->out, text, LABEL_COLUMNS);
		buffer_add_text(canvas->out, "</text>\n");
	}
}

/* A group is labelled at its medoid: the dot that is nearest to all the others. */
static struct box find_medoid(const struct canvas *canvas, size_t group)
{
	const struct map *map = canvas->map;
	double(*points)[AXES] = map->projection.points, least = INFINITY;
	size_t best = 0;

	for (size_t i = 0; i < map->count; i++) {
		double sum = 0;

		if (map->dots[i].group != group)
			continue;
		for (size_t j = 0; j < map->count; j++)
			if (map->dots[j].group == group)
				sum += fabs(points[i][0] - points[j][0]) +
				       fabs(points[i][1] - points[j][1]);
		if (sum < least) {
			least = sum;
			best = i;
		}
	}
	return place_of(canvas, best);
}

static void draw_labels(struct canvas *canvas)
{
	const struct map *map = canvas->map;
	bool labels_dots = map->count <= LABELLED_DOTS_MAX;

	buffer_printf(canvas->out,
		      "<g text-anchor=\"middle\" stroke-linejoin=\"round\" pointer-events=\"none\""
		      " font-size=\"12\"%s>\n",
		      labels_dots ? "" : " font-weight=\"bold\"");
	for (size_t i = 0; labels_dots && i < map->count; i++) {
		struct box above = place_of(canvas, i);
		double below = above.y + LABEL_HEIGHT;

		above.y -= LABEL_HEIGHT;
		draw_label(canvas, above, below, map->dots[i].id);
	}
	for (size_t i = 0; !labels_dots && !map->is_ranges && i < map->group_count; i++) {
		struct box place = find_medoid(canvas, i);

		draw_label(canvas, place, place.y + LABEL_HEIGHT, buffer_span(&map->labels[i]));
	}
	buffer_add_text(canvas->out, "</g>\n");
}

static void draw_legend(const struct canvas *canvas)
{
	const struct map *map = canvas->map;
	struct buffer *out = canvas->out;
	int y = PLOT_TOP + 16;

	buffer_printf(out, "<g id=\"legend\">\n<text x=\"%d\" y=\"%d\" font-weight=\"bold\">",
		      LEGEND_LEFT, y);
	add_text(out, buffer_span(&map->key), LEGEND_COLUMNS + 4);
	buffer_add_text(out, "</text>\n");
	for (size_t group = 0; group <= GROUP_NONE; group++) {
		if (canvas->group_sizes[group] == 0)
			continue;
		y += LEGEND_STEP;
		buffer_printf(
			out,
			"<rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" rx=\"6\" fill=\"%s\"/>"
			"<text x=\"%d\" y=\"%d\"%s>",
			LEGEND_LEFT, y - 11, colour_of(map, group), LEGEND_LEFT + 20, y,
			group < GROUPS_MAX ? "" : " font-style=\"italic\"");
		if (group < GROUPS_MAX)
			add_text(out, buffer_span(&map->labels[group]), LEGEND_COLUMNS);
		else
			buffer_add_text(out, group == GROUP_OTHER ? "other values" : "no value");
		buffer_printf(out,
			      "</text><text x=\"%d\" y=\"%d\" text-anchor=\"end\" fill=\"" FAINT_INK
			      "\">%s</text>\n",
			      WIDTH - MARGIN, y, display_count(canvas->group_sizes[group]).text);
	}
	buffer_add_text(out, "</g>\n");
}

void map_draw(const struct map *map, struct span title, struct buffer *out)
{
	struct canvas canvas = {
		map, out, .plot_width = (map->key.data ? LEGEND_LEFT : WIDTH) - MARGIN - PLOT_LEFT};

	for (size_t i = 0; i < map->count; i++)
		canvas.group_sizes[map->dots[i].group]++;
	fit_points(&canvas);
	buffer_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\""
		" viewBox=\"0 0 %d %d\" font-family=\"system-ui, sans-serif\" font-size=\"13\""
		" fill=\"" INK "\">\n"
		"<style>circle:hover { fill-opacity: 1; stroke: " INK
		"; stroke-width: 2 }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	draw_heading(&canvas, title);
	draw_axes(&canvas);
	buffer_add_text(out, "<g fill-opacity=\"0.8\" stroke=\"#fff\" stroke-width=\"0.5\">\n");
	draw_dots(&canvas, true);
	draw_dots(&canvas, false);
	buffer_add_text(out, "</g>\n");
	draw_labels(&canvas);
	if (map->key.data)
		draw_legend(&canvas);
	buffer_add_text(out, "</svg>\n");
}
