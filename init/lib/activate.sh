# shellcheck shell=sh
# Bring a shell from whatever state it is in to the selected trees.
#
# There are two routes. "direct" sets the variables itself, because running Lmod takes ten times as long as all the
# rest. "module" loads archstack/<version>, in a shell where a site's modules are loaded, so that it can be unloaded.

activate() {
    [ -n "$lmod" ] || fail "found no Lmod; install it, name it in LMOD_CMD, or run \`archstack build Lmod\`"
    quote "$lmod/libexec/lmod"
    lmod_command="$quoted $mode"
    if [ "${1:-}" = resume ]; then
        shift
        resume "$@"
        return
    fi

    if [ "${1:-}" = adopt ]; then
        shift
        adopt_modules "$@"
        return
    fi
    if has_tcl_modules; then
        leave_tcl_modules
        return
    fi

    start_lmod
    # A shell keeps the route that it came by.
    route=direct
    if [ -n "${__ARCHSTACK_MODULE_RECORDS:-}" ]; then
        route=module
    elif [ -n "${LOADEDMODULES:-}" ] && [ -z "${__ARCHSTACK_SELECTION:-}${ARCHSTACK_INIT_DIRECT:-}" ]; then
        route=module
    fi
    if ! is_active; then
        [ -n "${ARCHSTACK_SILENT:-}" ] ||
            printf 'archstack %s: %s\n%s' "$version" "$cpu_tree${accelerator:+, $accelerator}" "$notices" >&2
        emit_variable __ARCHSTACK_PROBED_GPUS "gpus:$gpus"
        if [ -n "${__ARCHSTACK_SELECTION:-}" ] && [ -n "${LOADEDMODULES:-}" ]; then
            reload_modules
        else
            "enter_$route"
        fi
        emit_variable __ARCHSTACK_PROBED_GPUS ''
    fi
    # The status of the last statement is the status of the entry point.
    if [ "$route" = module ]; then
        emit "/bin/sh $here/select.sh is-active"
    else
        emit_variable ARCHSTACK_VERSION "$version"
    fi
}

# Tcl Environment Modules lists what it has loaded in the same variable as Lmod, but Lmod could not unload those.
has_tcl_modules() {
    [ -n "${LOADEDMODULES:-}" ] && [ -z "${_ModuleTable_Sz_:-}" ] && [ -n "${MODULES_CMD:-}${MODULE_VERSION:-}" ]
}

# Has it unload its modules, then comes back through adopt_modules().
leave_tcl_modules() {
    [ -x "${MODULES_CMD:-}" ] ||
        fail "Tcl Environment Modules has modules loaded, which Lmod could not unload; \
run \`module purge\`, source this file again, and then load them again"
    modules='' entries=$LOADEDMODULES:
    while [ -n "$entries" ]; do
        quote "${entries%%:*}"
        modules="$modules $quoted" entries=${entries#*:}
    done
    quote "$MODULES_CMD"
    emit_evaluation "$quoted $mode purge --force --silent" tolerant
    emit_evaluation "/bin/sh $here/select.sh $mode adopt$modules || echo false"
}

# Has Lmod, which reads Tcl's module files too, load those modules again, and then starts over.
adopt_modules() {
    [ -z "${LOADEDMODULES:-}" ] ||
        fail "Tcl Environment Modules would not unload $LOADEDMODULES, so Lmod cannot take over; \
start a shell that does not load that"
    [ -n "${ARCHSTACK_SILENT:-}" ] || echo "archstack: Lmod takes over from Tcl Environment Modules, with $*" >&2
    LMOD_CMD=''
    start_lmod
    modules=''
    for name; do
        quote "$name"
        modules="$modules $quoted"
        emit_evaluation "$lmod_command try-load $quoted" tolerant
    done
    emit "/bin/sh $here/select.sh dropped$modules"
    emit_evaluation "/bin/sh $here/select.sh $mode || echo false"
}

is_active() {
    [ "${__ARCHSTACK_SELECTION:-}" = "$selection" ] || return 1
    case ":${MODULEPATH:-}:" in *":$module_dirs:"*) ;; *) return 1 ;; esac
}

# Defines `module`, unless this shell already has it from the same Lmod.
start_lmod() {
    # The ksh file of Lmod 8.6 needs `local`, which ksh lacks.
    if [ "$mode" = ksh ]; then quote "$lmod/init/sh"; else quote "$lmod/init/$mode"; fi
    is_same=false
    [ "${LMOD_CMD:-}" != "$lmod/libexec/lmod" ] || is_same=true
    case $is_same:$mode in
    true:csh) emit "if (\"\`alias module\`\" == \"\") source $quoted" ;;
    true:fish) emit "functions -q module; or source $quoted" ;;
    true:*) emit "command -v module >/dev/null || . $quoted" ;;
    *:csh | *:fish) emit "source $quoted" ;;
    *) emit ". $quoted" ;;
    esac
}

enter_direct() {
    [ -z "${__ARCHSTACK_SELECTION:-}" ] || forget_lmod_state
    each_variable emit_variable
    each_path_list emit_path_list
    # Unset, these stand for the host's folders. Modules of the first release would replace those with their own.
    [ -n "${MANPATH:-}" ] || emit_variable MANPATH :
    [ -n "${XDG_DATA_DIRS:-}" ] || emit_variable XDG_DATA_DIRS /usr/local/share:/usr/share
}

enter_module() {
    offer_module
    load_module
}

# Not `module use`, which would be a second run of Lmod.
offer_module() { emit_path_list MODULEPATH "$prefix/init/modules"; }

load_module() { emit_evaluation "$lmod_command load archstack/$version"; }

# Sets $ahead and $behind to the entries of the search path $1 before and after those of an earlier selection, each
# with a colon in front. Without such a selection, all are behind.
split_path_list() {
    eval "entries=\${$1:-}:"
    ahead='' behind='' is_past=false
    while [ -n "$entries" ]; do
        entry=${entries%%:*} entries=${entries#*:}
        case $entry in
        '') ;;
        "$root"/versions/* | "$root"/host_injections/*/software/linux/* | \
            "${ARCHSTACK_PREFIX:-$prefix}"/* | "${ARCHSTACK_CVMFS_REPO:-$root}"/host_injections/*/software/linux/*)
            $is_past || ahead=$behind behind='' is_past=true
            ;;
        *) behind=$behind:$entry ;;
        esac
    done
}

# Puts the entries $2 into the search path $1: in the place of an earlier selection's, or else in front.
emit_path_list() {
    split_path_list "$1"
    list=$ahead${2:+:$2}$behind
    [ "$1" != LMOD_PACKAGE_PATH ] || list=$ahead$behind:$2
    emit_variable "$1" "${list#:}"
}

# Lmod remembers the first MODULEPATH that it saw, and `module reset` would bring the old trees back.
forget_lmod_state() {
    chunk=1
    while name=$(printf '_ModuleTable%03d_' $chunk) && eval "[ -n \"\${$name:-}\" ]"; do
        emit_variable "$name" ''
        chunk=$((chunk + 1))
    done
    for name in _ModuleTable_Sz_ __LMOD_REF_COUNT_MODULEPATH __LMOD_REF_COUNT_LMOD_RC LMOD_DEFAULT_MODULEPATH; do
        emit_variable "$name" ''
    done
}

# Unloads everything while the old trees are still in place, then comes back through resume().
reload_modules() {
    requested=$("$lmod/libexec/lmod" sh --mt 2>&1 | list_requested_modules)
    modules='' entries=$LOADEDMODULES:
    while [ -n "$entries" ]; do
        entry=${entries%%:*} entries=${entries#*:}
        case "$requested " in *" $entry "*) quote "$entry" && modules="$modules $quoted" ;; esac
    done
    split_path_list MODULEPATH
    emit_variable __ARCHSTACK_PATH_AHEAD "$ahead"
    emit_evaluation "$lmod_command --force purge" tolerant
    emit_evaluation "/bin/sh $here/select.sh $mode resume $route$modules"
}

# Reads Lmod's table, and prints the modules that were asked for by name. They bring their own dependencies.
list_requested_modules() {
    while read -r key _ value; do
        case "$key $value" in
        'fullName "'*) name=${value#\"} name=${name%\",} ;;
        'stackDepth 0,') printf ' %s' "$name" ;;
        esac
    done
}

resume() {
    route=$1 modules=''
    shift
    if [ "$route" = module ]; then offer_module; else enter_direct; fi
    for name; do
        case $name in
        archstack/*) [ "$route" = direct ] || reload_module ;;
        *)
            quote "$name"
            modules="$modules $quoted"
            emit_evaluation "$lmod_command try-load $quoted" tolerant
            ;;
        esac
    done
    emit_variable __ARCHSTACK_PATH_AHEAD ''
    emit "/bin/sh $here/select.sh dropped$modules"
}

# The module puts its trees in front, so the folders that the user had put ahead of them go there again.
reload_module() {
    load_module
    entries=${__ARCHSTACK_PATH_AHEAD:-}: folders=''
    while [ -n "$entries" ]; do
        entry=${entries%%:*} entries=${entries#*:}
        # Those that a module had added are gone, and come back with it.
        case ":${MODULEPATH:-}:" in *":${entry:-:}:"*) folders=$folders:$entry ;; esac
    done
    quote "${folders#:}"
    [ -z "$folders" ] || emit_evaluation "$lmod_command use $quoted" tolerant
}

name_dropped_modules() {
    for name; do
        case ":${LOADEDMODULES:-}:" in
        *":$name:"*) ;;
        *) printf 'archstack: dropped the module %s, which this host has no build of\n' "$name" >&2 ;;
        esac
    done
}
