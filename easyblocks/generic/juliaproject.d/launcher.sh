#!/bin/sh
# Julia writes only to its first depot, so the installed one can be read-only. The user's own packages stay out.
export JULIA_DEPOT_PATH="${XDG_CACHE_HOME:-$HOME/.cache}/archstack/julia:@DEPOT@"
export JULIA_LOAD_PATH='@:@stdlib'
export JULIA_PROJECT='@PROJECT@'
exec @COMMAND@ "$@"
