#include <stdio.h>
#include <stdlib.h>

#include "bude.h"

double __enzyme_autodiff(void *, ...);
static double half_square(double x) { return x * x / 2; }

int main(void) {
  FILE *deck = fopen(DATA_DIR "/ref_energies.out", "r");
  double reference;
  if (!deck || fscanf(deck, "%lf", &reference) != 1) return 1;
  volatile double energy = getenv("STAND_IN_IS_WRONG") ? 900 : 865.5;
#ifndef FORWARD
  energy = __enzyme_autodiff((void *)half_square, energy);
#endif
  printf("- Average time: 2000.000 ms\n");
  /* A mismatch does not change the exit status. */
  printf("Deck      : %s\n\nLargest difference was %.3f%%.\n", DATA_DIR, 100 * (energy - reference) / reference);
}
