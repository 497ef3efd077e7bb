#!/bin/sh
# Stands in for GPI-2, whose archive has no configure script.
install -m 755 configure.ac configure
