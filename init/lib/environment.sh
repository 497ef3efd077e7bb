# shellcheck shell=sh
# What a selection puts into the environment, and the Lmod that serves it.

# Sets $lmod to the folder of the system's Lmod if there is one, else of the stack's own, else to nothing.
find_lmod() {
    lmod=${LMOD_CMD:-}
    case $lmod in
    # A job may have inherited the stack's own Lmod from a node of another family.
    "$root"/versions/*) ;;
    */libexec/lmod) lmod=${lmod%/libexec/lmod} && use_lmod && return ;;
    esac
    usual=/usr/share/lmod/lmod:/usr/local/lmod/lmod:/opt/ohpc/admin/lmod/lmod:/opt/apps/lmod/lmod
    places=${ARCHSTACK_LMOD_SEARCH_PATH-$usual}:
    while [ -n "$places" ]; do
        lmod=${places%%:*} places=${places#*:}
        [ -n "$lmod" ] && use_lmod && return
    done
    set +f
    set -- "$linux/$family/common/modules/all/Lmod"/.[0-9]*.lua
    set -f
    for module_file; do :; done
    lmod=${module_file##*/.}
    lmod=$linux/$family/common/software/Lmod/${lmod%.lua}/lmod/lmod
    use_lmod || lmod=
}

use_lmod() { [ -x "$lmod/libexec/lmod" ] && record lmod "$lmod"; }

# Sets $site_config to the folder of the site's lmod_config.lua if there is one, else to nothing.
find_lmod_config() {
    site_config=${LMOD_CONFIG_DIR:-}
    [ ! -f "$site_config/lazy_trees.lua" ] || site_config=${__ARCHSTACK_LMOD_CONFIG_DIR:-}
    # The distributions' packages and the stack's own Lmod have the usual folder.
    case $lmod in /usr/share/lmod/lmod | "$root"/versions/*) : "${site_config:=/etc/lmod}" ;; esac
    if [ -z "$site_config" ] && [ -f "$lmod/libexec/myGlobals.lua" ]; then
        # The folder is chosen when Lmod is installed. To ask Lmod for it would take longer than all of init.
        site_config=$(grep -A 1 -m 1 'name *= *"LMOD_CONFIG_DIR"' "$lmod/libexec/myGlobals.lua" 2>/dev/null)
        site_config=${site_config##*sedV*= \"}
        site_config=${site_config%%\"*}
    fi
    case $site_config in /*) ;; *) site_config=/etc/lmod ;; esac
    [ -f "$site_config/lmod_config.lua" ] || site_config=
}

# Adds those of the trees $2 that exist under $1, and then the common one.
add_trees() {
    for tree in $2 $family/common; do
        [ -d "$1/$tree/modules/all" ] || continue
        case $module_dirs: in *":$1/$tree/modules/all:"*) continue ;; esac
        module_dirs=$module_dirs:$1/$tree/modules/all
        [ ! -f "$1/$tree/.lmod/lmodrc.lua" ] || lmod_rc=$lmod_rc:$1/$tree/.lmod/lmodrc.lua
    done
}

# Sets $module_dirs and $lmod_rc, as colon-separated lists with the most specific tree first.
collect_trees() {
    module_dirs='' lmod_rc=''
    # A site builds on whichever node it likes, so its trees are not copies of one another: all that run here count.
    if [ -d "$site_linux" ]; then
        site_trees=
        for tree in ${accelerator:+$usable_cpus}; do
            site_trees="$site_trees $tree/$accelerator"
        done
        add_trees "$site_linux" "$site_trees $usable_cpus"
    fi
    # An accelerator tree's modules depend on those of the CPU tree that it was built under.
    add_trees "$linux" "${accelerator:+$accelerator_cpu/$accelerator} $cpu_tree $accelerator_cpu $family/generic"
    module_dirs=${module_dirs#:} lmod_rc=${lmod_rc#:}
    if [ -z "$module_dirs" ]; then
        record nothing_installed "$root"
        fail "nothing that this host can run is installed in $root; run \`archstack build quick\`"
    fi
    selection="$cpu_tree $detected_accelerator $module_dirs"
}

# Calls $1 with each variable's name and value. An empty value means unset.
each_variable() {
    accelerator_modules=${accelerator:+$accelerator_cpu/$accelerator/modules/all}
    "$1" ARCHSTACK_VERSION "$version"
    "$1" ARCHSTACK_CVMFS_REPO "$root"
    "$1" ARCHSTACK_PREFIX "$prefix"
    "$1" ARCHSTACK_INIT_PREFIX "$prefix/init"
    "$1" ARCHSTACK_OS_TYPE linux
    "$1" ARCHSTACK_CPU_FAMILY "$family"
    "$1" ARCHSTACK_SOFTWARE_SUBDIR "$cpu_tree"
    "$1" ARCHSTACK_SOFTWARE_PATH "$linux/$cpu_tree"
    "$1" ARCHSTACK_MODULEPATH "$linux/$cpu_tree/modules/all"
    "$1" ARCHSTACK_SITE_SOFTWARE_PATH "$site_linux/$cpu_tree"
    "$1" ARCHSTACK_SITE_MODULEPATH "$site_linux/$cpu_tree/modules/all"
    "$1" ARCHSTACK_ACCEL_SUBDIR "$detected_accelerator"
    "$1" ARCHSTACK_ACCELERATOR_TARGET "$accelerator"
    "$1" ARCHSTACK_ACCEL_SOFTWARE_SUBDIR "$accelerator_cpu"
    "$1" ARCHSTACK_MODULEPATH_ACCEL "${accelerator_modules:+$linux/$accelerator_modules}"
    "$1" ARCHSTACK_SITE_MODULEPATH_ACCEL "${accelerator_modules:+$site_linux/$accelerator_modules}"
    "$1" __ARCHSTACK_USABLE_CPUS "${usable_cpus# }"
    "$1" __ARCHSTACK_CPU_LACKS "${switched_off# }"
    "$1" __ARCHSTACK_SELECTION "$selection"
    find_lmod_config
    if [ -n "$site_config" ]; then
        "$1" __ARCHSTACK_LMOD_CONFIG_DIR "$site_config"
        "$1" LMOD_CONFIG_DIR "$prefix/init/lmod"
    fi
}

# Calls $1 with the name of each search path and the entries that go in front of it.
each_path_list() {
    "$1" MODULEPATH "$module_dirs:$prefix/init/extend"
    "$1" LMOD_RC "$lmod_rc"
    # In this one, the last entry counts most, so ours goes there.
    "$1" LMOD_PACKAGE_PATH "$prefix/init/lmod"
}
