"""`archstack test`: check installed modules with ReFrame, on the nodes that they are for."""
