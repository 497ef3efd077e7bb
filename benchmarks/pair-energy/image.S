/* Puts the compiled kernels into the program. */
    .section .rodata
    .balign 64
    .globl kernelImage
kernelImage:
    .incbin IMAGE
    .section .note.GNU-stack, "", %progbits
