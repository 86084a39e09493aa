/*
 * The covariance matrix is never formed. Block Lanczos iteration builds a small orthonormal basis
 * that holds its leading eigenvectors, and Jacobi's method finds them within that basis. Plain
 * power iteration would be too slow for embeddings of text, whose eigenvalues are close together.
 */
#include "store/browse/projection.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define BASIS_MAX 32
#define JACOBI_SWEEPS 12
/* A vector that shrinks to this share of its length was already in the basis. */
#define NEGLIGIBLE 1e-4

struct lanczos {
	const float *rows; /* centred */
	size_t count, dimension, size;
	float *basis, *images; /* `size` vectors each; an image is the covariance times a vector */
	double matrix[BASIS_MAX][BASIS_MAX]; /* the covariance in that basis */
	double eigenvectors[BASIS_MAX][BASIS_MAX];
};

/* The lanes let the compiler use vector instructions. */
#define LANES 8

static double dot(const float *a, const float *b, size_t dimension)
{
	float lanes[LANES] = {0};
	double sum = 0;
	size_t i = 0;

	for (; i + LANES <= dimension; i += LANES)
		for (size_t lane = 0; lane < LANES; lane++)
			lanes[lane] += a[i + lane] * b[i + lane];
	for (; i < dimension; i++)
		sum += a[i] * b[i];
	for (size_t lane = 0; lane < LANES; lane++)
		sum += lanes[lane];
	return sum;
}

static void add_multiple(float *restrict sum, double factor, const float *restrict vector,
			 size_t dimension)
{
	size_t i = 0;

	for (; i + LANES <= dimension; i += LANES)
		for (size_t lane = 0; lane < LANES; lane++)
			sum[i + lane] += (float)factor * vector[i + lane];
	for (; i < dimension; i++)
		sum[i] += (float)factor * vector[i];
}

/* Subtracts the mean, and scales the values to at most 1 so that no product overflows. */
static int centre(float *rows, size_t count, size_t dimension, struct error *err)
{
	CLEANUP(free_pointer) double *mean = calloc(dimension, sizeof(*mean));
	float *end = rows + count * dimension;
	double largest = 0;

	if (!mean)
		return error_nomem(err);
	for (const float *row = rows; row < end; row += dimension)
		for (size_t i = 0; i < dimension; i++)
			mean[i] += row[i];
	for (size_t i = 0; i < dimension; i++)
		mean[i] /= (double)count;
	for (const float *row = rows; row < end; row += dimension)
		for (size_t i = 0; i < dimension; i++)
			largest = MAX(largest, fabs(row[i] - mean[i]));
	for (float *row = rows; row < end; row += dimension)
		for (size_t i = 0; i < dimension; i++)
			row[i] = largest > 0 ? (float)((row[i] - mean[i]) / largest) : 0;
	return 0;
}

/* Makes basis vector `index` orthonormal to those before it. False if it was in their span. */
static bool orthonormalise(struct lanczos *lanczos, size_t index)
{
	size_t dimension = lanczos->dimension;
	float *vector = lanczos->basis + index * dimension;
	double before = sqrt(dot(vector, vector, dimension));

	/* The second pass removes the rounding errors of the first. */
	for (int pass = 0; pass < 2; pass++)
		for (const float *earlier = lanczos->basis; earlier < vector; earlier += dimension)
			add_multiple(vector, -dot(vector, earlier, dimension), earlier, dimension);

	double length = sqrt(dot(vector, vector, dimension));
	if (length <= before * NEGLIGIBLE)
		return false;
	for (size_t i = 0; i < dimension; i++)
		vector[i] = (float)(vector[i] / length);
	return true;
}

static void extend_basis(struct lanczos *lanczos, size_t index)
{
	size_t dimension = lanczos->dimension;
	float *vector = lanczos->basis + index * dimension;
	float *image = lanczos->images + index * dimension;

	if (index >= AXES)
		memcpy(vector, image - AXES * dimension, dimension * sizeof(float));
	for (uint64_t seed = index; !orthonormalise(lanczos, index); seed += BASIS_MAX)
		for (uint64_t i = 0; i < dimension; i++)
			vector[i] =
				(float)(int32_t)XXH3_64bits_withSeed(&i, sizeof(i), seed) / 0x1p31F;
	for (size_t i = 0; i < lanczos->count; i++) {
		const float *row = lanczos->rows + i * dimension;

		add_multiple(image, dot(row, vector, dimension), row, dimension);
	}
	for (size_t i = 0; i <= index; i++)
		lanczos->matrix[i][index] = lanczos->matrix[index][i] =
			dot(lanczos->basis + i * dimension, image, dimension);
	lanczos->eigenvectors[index][index] = 1;
}

static void rotate(double *a, double *b, double cosine, double sine)
{
	double first = *a;

	*a = cosine * first - sine * *b;
	*b = sine * first + cosine * *b;
}

/* Leaves the eigenvalues on the matrix's diagonal, and an eigenvector in each row of the other. */
static void diagonalise(struct lanczos *lanczos)
{
	double(*matrix)[BASIS_MAX] = lanczos->matrix, (*vectors)[BASIS_MAX] = lanczos->eigenvectors;
	size_t size = lanczos->size;

	for (int sweep = 0; sweep < JACOBI_SWEEPS; sweep++) {
		for (size_t p = 0; p < size; p++) {
			for (size_t q = p + 1; q < size; q++) {
				if (matrix[p][q] == 0)
					continue;
				double angle =
					atan(2 * matrix[p][q] / (matrix[q][q] - matrix[p][p])) / 2;
				double cosine = cos(angle), sine = sin(angle);

				for (size_t i = 0; i < size; i++)
					rotate(&matrix[i][p], &matrix[i][q], cosine, sine);
				for (size_t i = 0; i < size; i++) {
					rotate(&matrix[p][i], &matrix[q][i], cosine, sine);
					rotate(&vectors[p][i], &vectors[q][i], cosine, sine);
				}
			}
		}
	}
}

/* Takes out the eigenvector with the greatest eigenvalue, and returns that value. */
static double take_component(struct lanczos *lanczos, float *component)
{
	size_t dimension = lanczos->dimension;
	size_t best = 0;

	for (size_t i = 1; i < lanczos->size; i++)
		if (lanczos->matrix[i][i] > lanczos->matrix[best][best])
			best = i;
	memset(component, 0, dimension * sizeof(float));
	for (size_t i = 0; i < lanczos->size; i++)
		add_multiple(component, lanczos->eigenvectors[best][i],
			     lanczos->basis + i * dimension, dimension);

	double eigenvalue = lanczos->matrix[best][best];
	lanczos->matrix[best][best] = -INFINITY;
	return MAX(eigenvalue, 0);
}

/* An eigenvector has either sign. Making its greatest value positive keeps the picture steady. */
static double sign_of(const float *component, size_t dimension)
{
	float greatest = 0;

	for (size_t i = 0; i < dimension; i++)
		if (fabsf(component[i]) > fabsf(greatest))
			greatest = component[i];
	return greatest < 0 ? -1 : 1;
}

int projection_make(struct projection *projection, float *rows, size_t count, size_t dimension,
		    const struct cancel *cancel, struct error *err)
{
	size_t size = MIN(dimension, BASIS_MAX);
	CLEANUP(free_pointer) float *vectors = calloc((2 * size + 1) * dimension, sizeof(float));
	double total = 0;
	int rc = vectors ? centre(rows, count, dimension, err) : error_nomem(err);

	if (rc < 0)
		return rc;

	float *component = vectors + 2 * size * dimension;
	struct lanczos lanczos = {rows, count,	 dimension,
				  size, vectors, .images = vectors + size * dimension};
	for (size_t i = 0; i < size; i++) {
		if (cancel_check(cancel, err) < 0)
			return error_result(err);
		extend_basis(&lanczos, i);
	}
	diagonalise(&lanczos);

	for (size_t i = 0; i < count; i++)
		total += dot(rows + i * dimension, rows + i * dimension, dimension);
	memset(projection->points, 0, count * sizeof(*projection->points));
	memset(projection->variance_share, 0, sizeof(projection->variance_share));
	for (size_t axis = 0; axis < MIN(AXES, size) && total > 0; axis++) {
		projection->variance_share[axis] = take_component(&lanczos, component) / total;

		double sign = sign_of(component, dimension);
		for (size_t i = 0; i < count; i++)
			projection->points[i][axis] =
				sign * dot(rows + i * dimension, component, dimension);
	}
	return 0;
}
