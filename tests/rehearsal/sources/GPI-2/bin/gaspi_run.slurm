#!/bin/sh
exec srun "$(dirname "$0")/slurm.env" "$@"
