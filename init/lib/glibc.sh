# shellcheck shell=sh
# Tell the user of a host whose C library is older than the one that the stack was compiled against.

check_glibc() {
    glibc_floor=
    # shellcheck source=/dev/null
    [ ! -r "$prefix/init/glibc.sh" ] || . "$prefix/init/glibc.sh"
    [ -n "$glibc_floor" ] || return 0
    glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
    glibc=${glibc#glibc 2.} glibc=${glibc%%.*}
    case $glibc in '' | *[!0-9]*) return 0 ;; esac
    [ "$glibc" -ge "${glibc_floor#2.}" ] ||
        notice "this stack needs glibc $glibc_floor or later, and this host has 2.$glibc, so most of its programs \
will not start; use a host, or a container, with RHEL 8, Debian 10, Ubuntu 20.04 or later"
}
