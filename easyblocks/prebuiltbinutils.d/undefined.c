/* Prints the C++ functions that the object file in its argument leaves undefined. bfd.h insists on a PACKAGE. */
#define PACKAGE "undefined"
#include <bfd.h>
#include <demangle.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    bfd_init();
    bfd *file = count == 2 ? bfd_openr(arguments[1], NULL) : NULL;
    if (!file || !bfd_check_format(file, bfd_object))
        return 1;
    asymbol **symbols = malloc(bfd_get_symtab_upper_bound(file));
    for (long left = bfd_canonicalize_symtab(file, symbols); left > 0; left--, symbols++)
        if (bfd_is_und_section((*symbols)->section))
            puts(cplus_demangle((*symbols)->name, DMGL_PARAMS));
}
