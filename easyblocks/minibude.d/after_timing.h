/* Inserted into miniBUDE's runOpenMP, after the energies are saved. It moves the protein a little along Enzyme's
   gradient, each way, and compares the change in the energies' sum with the one that the gradient predicts. */
#ifndef FORWARD
if (getenv("BUDE_VERIFY")) {
  const double step = 0.01; /* in Angstrom: far above a float's rounding, and far below an atom's radius */
  double length = 0, predicted = 0, found = 0;
  for (int atom = 0; atom < params.natpro; atom++)
    length = hypot(length, hypot(d_protein[atom].x, hypot(d_protein[atom].y, d_protein[atom].z)));
  for (int sign = -1; sign <= 1 && length > 0; sign += 2) {
    for (int atom = 0; atom < params.natpro; atom++) {
      const Atom from = params.protein[atom], slope = d_protein[atom];
      protein[atom].x = from.x + sign * step * slope.x / length;
      protein[atom].y = from.y + sign * step * slope.y / length;
      protein[atom].z = from.z + sign * step * slope.z / length;
    }
    onecompute(protein, ligand, poses, buffer, forcefield);
    for (int pose = 0; pose < params.nposes; pose++) found += sign * (double)buffer[pose];
    predicted += step * length;
  }
  printf("Change by the gradient = %.6e\nChange by central difference = %.6e\n", predicted, found);
  printf("Relative error of the gradient = %.3e\n", length > 0 ? fabs(found / predicted - 1) : 1.0);
}
#endif
