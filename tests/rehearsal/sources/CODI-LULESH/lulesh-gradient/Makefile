MODE = 1
include ../lulesh.mk
