#!/bin/sh
# Starts ranks with the launcher of the wrapper that the library will load: the site's if there is one.
[ -x '@SITE@/bin/mpiwrapperexec' ] && exec '@SITE@/bin/mpiwrapperexec' "$@"
exec '@STACK@/bin/mpiwrapperexec' "$@"
