# shellcheck shell=sh
# Which CPU trees this host can run, and the best of them that is installed.

is_installed() { [ -d "$linux/$1/modules/all" ]; }

# Sets $family, $host_vendor, and $host_flags with a space on both sides of every flag.
read_host() {
    family=${ARCHSTACK_MACHINE_TYPE:-$(command -p uname -m)}
    case $family in
    amd64) family=x86_64 ;;
    arm64) family=aarch64 ;;
    esac
    record family "$family"

    host_vendor=unknown host_flags=' '
    cpuinfo=${ARCHSTACK_PROC_CPUINFO:-/proc/cpuinfo}
    if [ ! -r "$cpuinfo" ] || [ -d "$cpuinfo" ]; then
        [ -z "${ARCHSTACK_PROC_CPUINFO:-}" ] || fail "cannot read ARCHSTACK_PROC_CPUINFO=$cpuinfo; correct or unset it"
        notice "cannot read $cpuinfo, so only the generic tree is known to be safe"
        return
    fi
    # Linux lists for each core only what all cores have, so the first one is enough.
    while IFS=': 	' read -r key value || [ -n "$key" ]; do
        case "$key $value" in
        'vendor_id '* | 'CPU implementer'*) host_vendor=${value##*[: ]} ;;
        'Features '*) host_flags=" $value " ;;
        'flags '*) host_flags=" $value " && break ;;
        'CPU part'*) host_flags="${host_flags}part=${value##*[: ]} " && break ;;
        # POWER and RISC-V have no flags, so these lines stand in for them.
        'cpu POWER9'*) host_flags=' power9 ' && break ;;
        'cpu POWER'[1-9][0-9]*) host_flags=' power9 power10 ' && break ;;
        'isa rv'*) split_isa "$value" ;;
        'mvendorid '*) host_vendor=$value ;;
        'marchid '*) host_flags="${host_flags}marchid=$value " && break ;;
        esac
    done <"$cpuinfo"
}

# Sets $host_flags to the words of a RISC-V ISA string, which are joined by underscores.
split_isa() {
    IFS=_
    # shellcheck disable=SC2086 # one word for each extension
    set -- $1
    IFS=' '
    host_flags=" $* "
}

# Sets $unmet to those of the flags $1 that the host lacks. A flag written as !flag is one that it must not have.
check_flags() {
    unmet=
    for flag in $1; do
        case $flag in
        !*) case $host_flags in *" ${flag#!} "*) unmet="$unmet $flag" ;; esac ;;
        *) case $host_flags in *" $flag "*) ;; *) unmet="$unmet $flag" ;; esac ;;
        esac
    done
}

# A row of the table: a family, every flag that any of its trees requires, and the optional ones among those. Looking
# each up once, and then only the few that the host lacks in each tree, is much quicker than every tree's flags.
family_flags() {
    [ "$1" = "$family" ] || return 0
    check_flags "$2"
    host_lacks=$unmet
    for flag in $host_lacks; do
        case " ${3:-} " in *" $flag "*) switched_off="$switched_off $flag" ;; esac
    done
}

# Succeeds if the flag $2 is optional, and no module of the CPU tree $1, or of a tree under it, uses its instructions.
can_do_without() {
    case "$switched_off " in *" $2 "*) ;; *) return 1 ;; esac
    set +f
    set -- "$2" "$linux/$1" "$linux/$1"/accel/*/* "$site_linux/$1" "$site_linux/$1"/accel/*/*
    set -f
    optional=$1
    shift
    for folder; do
        [ -d "$folder/modules/all" ] || continue
        used=unknown
        [ ! -r "$folder/.lmod/instructions" ] || read -r used <"$folder/.lmod/instructions"
        case " $used " in *" $optional "* | *" unknown "*) return 1 ;; esac
    done
}

# A row of the table, which lists each family's richest tree first: path, vendors, required flags, signature.
cpu() {
    [ "${1%%/*}" = "$family" ] || return 0
    known_cpus="$known_cpus $1"
    # At login, only the trees that hold something are worth the time to check.
    $checks_every_tree || [ -d "$linux/$1" ] || [ -d "$site_linux/$1" ] || [ "${1#*/}" = generic ] || return 0

    unmet=
    for flag in $host_lacks; do
        case " $3 " in *" $flag "*) can_do_without "$1" "$flag" || unmet="$unmet $flag" ;; esac
    done
    if [ -n "$unmet" ]; then
        record lacks "$1" "${unmet# }"
        return
    fi
    check_flags "${4:-no-signature}"
    if [ -z "$unmet" ]; then
        same_part="$same_part $1"
        return
    fi
    case " $2 " in
    *" $host_vendor "*) same_vendor="$same_vendor $1" ;;
    *) other_vendor="$other_vendor $1" ;;
    esac
}

# Sets $override and $override_name to our variable ARCHSTACK_$1, or else to EESSI's.
read_override() {
    for override_name in "ARCHSTACK_$1" "EESSI_$1"; do
        eval "override=\${$override_name:-}"
        [ -z "$override" ] || break
    done
}

# Sets $cpu_tree, and $usable_cpus to the trees that may hold its accelerator tree, best first.
select_cpu() {
    switched_off='' known_cpus='' same_part='' same_vendor='' other_vendor=''
    # shellcheck source=/dev/null
    . "$table"
    [ -n "$known_cpus" ] || fail "there is no tree for $family machines; \`archstack targets\` lists the known ones"
    usable_cpus="$same_part$same_vendor$other_vendor"
    record runnable "${usable_cpus# }"

    read_override SOFTWARE_SUBDIR_OVERRIDE
    if [ -n "$override" ]; then
        apply_cpu_override
        return
    fi
    for cpu_tree in $usable_cpus; do
        ! is_installed "$cpu_tree" || return 0
    done
    for tree in $known_cpus; do
        is_installed "$tree" || continue
        notice "this host can run none of the installed CPU trees, so it gets only the common modules; \
build the stack with --target generic"
        return
    done
}

apply_cpu_override() {
    cpu_tree='' installed_cpus=''
    for tree in $known_cpus; do
        ! is_installed "$tree" || installed_cpus="$installed_cpus $tree"
    done
    # While all of a stack's software is common, it is the same for every CPU.
    for tree in ${installed_cpus:-$known_cpus}; do
        [ "$tree" != "$override" ] || cpu_tree=$tree
    done
    [ -n "$cpu_tree" ] ||
        fail "$override_name=$override is not an installed $family tree; unset it, or choose from:${installed_cpus:- (none)}"
    record override "$override_name"
    case "$usable_cpus " in
    *" $cpu_tree "*) usable_cpus="$cpu_tree${usable_cpus#*" $cpu_tree"}" ;;
    *)
        [ -z "$installed_cpus" ] || notice "$override_name selects $cpu_tree, whose programs this CPU may not be able to run"
        usable_cpus="$cpu_tree$usable_cpus"
        ;;
    esac
}
