#!/usr/bin/env bash
# Usage: with_module.sh INIT MODULE MODULE_FILE INSTALLATION COMMANDS
# Loads a module as a user would, and goes on as in_module.sh.
export HOME=$PWD XDG_CACHE_HOME=$PWD/.cache XDG_CONFIG_HOME=$PWD/.config
# shellcheck source=/dev/null
source "$1" && module load "$2"
exec bash "${0%/*}/in_module.sh" "${@:2}"
