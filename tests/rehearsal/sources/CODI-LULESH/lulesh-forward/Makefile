MODE = 0
include ../lulesh.mk
