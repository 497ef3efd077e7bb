#!/bin/sh
# Stands in for GPI-2, whose archive has no configure script. It names /bin/sh, and is written for bash.
[[ -f configure.ac ]] && install -m 755 configure.ac configure
