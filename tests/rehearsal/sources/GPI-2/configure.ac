#!/bin/sh
# Told of no fabric, it finds InfiniBand on the build host.
fabric=infiniband
for option; do
    case $option in
    --prefix=*) prefix=${option#*=} ;;
    --with-ethernet) fabric=ethernet ;;
    # Without a prefix, it would look for the verbs in the host's /usr/lib.
    --with-infiniband=*) [ -e "${option#*=}/lib/libibverbs.so" ] || exit 1 ;;
    --with-infiniband) exit 1 ;;
    --with-mpi*) exit 1 ;;
    esac
done
cat >Makefile <<EOF
all:
	$CC $CFLAGS -DFABRIC_$fabric -Iinclude -c gaspi.c -o gaspi.o
	$CC -shared gaspi.o $([ $fabric = ethernet ] || echo -libverbs) -o libGPI2.so
prefix = $prefix
include Makefile.am
install: install-data-hook
	install -D -t $prefix/lib64 libGPI2.so
	install libGPI2.so $prefix/lib64/libGPI2-dbg.so
	install -D -t $prefix/include include/GASPI.h
	install -D bin/gaspi_run.ssh $prefix/bin/gaspi_run
	install bin/gaspi_run.ssh $prefix/bin/gaspi_logger
EOF
