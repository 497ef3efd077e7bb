/* Inserted into miniBUDE's runOpenMP, between the warm-up and the timed loop. */

/* The warm-up has left the right energies here, so they would be right even if Enzyme's call did nothing. */
for (int pose = 0; pose < params.nposes; pose++) buffer[pose] = 0;

#ifndef FORWARD
/* Upstream's seed is zero. With this one, the first iteration leaves the gradient of the energies' sum in d_protein. */
if (getenv("BUDE_VERIFY"))
  for (int pose = 0; pose < params.nposes; pose++) d_buffer[pose] = 1;
#endif
