/* A few poses of one atom against a row of others. It has upstream's names, its warm-up and its seed of zero. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bude.h"

enum { ATOMS = 16, POSES = 4 };
typedef struct {
  float x, y, z;
  int type;
} Atom;
static struct {
  int natpro, nposes;
  Atom protein[ATOMS];
} params = {ATOMS, POSES};

void __enzyme_autodiff(void *, ...);
int enzyme_const, enzyme_dup;
static double getTimestamp(void) { return 0; }
static int is_wrong(const char *part) { return getenv("STAND_IN_IS_WRONG") && !strcmp(getenv("STAND_IN_IS_WRONG"), part); }

void onecompute(Atom *protein, Atom *ligand, float *poses, float *buffer, float *forcefield) {
  for (int pose = 0; pose < POSES; pose++) {
    float energy = 0;
    for (int atom = 0; atom < ATOMS; atom++) {
      const float x = ligand->x + poses[pose] - protein[atom].x, y = ligand->y - protein[atom].y;
      const float distance = sqrtf(x * x + y * y + protein[atom].z * protein[atom].z);
      energy += distance < 3 ? *forcefield * (1 - distance / 3) : 0;
    }
    buffer[pose] = energy;
  }
}

static void run(float *results) {
  Atom protein[ATOMS], d_protein[ATOMS] = {{0}}, ligand[] = {{0.1f, 1.25f}};
  float poses[] = {0, 1, 2, 3}, forcefield[] = {76}, buffer[POSES], d_buffer[POSES] = {0};
  if (is_wrong("1") || is_wrong("0.001")) forcefield[0] = 80;
  for (int atom = 0; atom < ATOMS; atom++) protein[atom] = params.protein[atom] = (Atom){atom * 0.5f, atom % 3, 0.7f};
  onecompute(protein, ligand, poses, buffer, forcefield);

  double start = getTimestamp();
#ifdef FORWARD
  onecompute(protein, ligand, poses, buffer, forcefield);
#else
  if (!is_wrong("call"))
    __enzyme_autodiff((void *)onecompute, enzyme_dup, protein, d_protein, enzyme_const, ligand, enzyme_const, poses,
                      enzyme_dup, buffer, d_buffer, enzyme_const, forcefield);
  for (int atom = 0; is_wrong("gradient") && atom < ATOMS; atom++) d_protein[atom].y *= 1.5f;
#endif
  memcpy(results, buffer, sizeof buffer);
  printf("- Average time: %.3f ms\n", start + 2000);
}

int main(void) {
  FILE *deck = fopen(DATA_DIR "/ref_energies.out", "r");
  float energies[POSES], reference;
  if (!deck || fscanf(deck, "%f", &reference) != 1) return 1;
  run(energies);
  /* A mismatch does not change the exit status. */
  printf("Deck      : %s\n\nLargest difference was %.3f%%.\n", DATA_DIR, 100 * fabs(energies[0] / reference - 1));
}
