# shellcheck shell=sh
# Everything that the selector prints: records, messages, and statements in each shell's syntax.

notices='' statements=''
newline='
'

record() {
    [ "$mode" = report ] || return 0
    printf '%s' "$1"
    shift
    printf '\t%s' "$@"
    echo
}

report_variable() { record variable "$1" "$2"; }
report_path_list() { record path "$1" "$2"; }

fail() {
    if [ "$mode" = report ]; then
        record error "$1"
    else
        printf 'archstack: %s\n' "$1" >&2
    fi
    exit 1
}

# Something that the user should hear of, although selection goes on.
notice() {
    record notice "$1"
    notices="${notices}archstack: $1$newline"
}

# Sets $quoted to $1 as one word of the target shell.
quote() {
    quoted="'$1'"
    case $1 in *[\'\\!]*) ;; *) return ;; esac
    quoted='' rest=$1
    while :; do
        plain=${rest%%[\'\\!]*}
        quoted=$quoted$plain
        rest=${rest#"$plain"}
        case $rest in
        '') break ;;
        \'*) quoted="$quoted'\\''" ;;
        \\*) if [ "$mode" = fish ]; then quoted="$quoted\\\\"; else quoted="$quoted\\"; fi ;;
        !*) if [ "$mode" = csh ]; then quoted="$quoted\\!"; else quoted="$quoted!"; fi ;;
        esac
        rest=${rest#?}
    done
    quoted="'$quoted'"
}

# csh joins the lines of a command substitution, so each statement ends with a semicolon.
# They are printed at once, since every write to the pipe would wake the shell that reads it.
emit() { statements="$statements$1;$newline"; }

# An empty value unsets the variable.
emit_variable() {
    if [ -z "$2" ]; then
        case $mode in
        csh) emit "unsetenv $1" ;;
        fish) emit "set -e -g $1" ;;
        *) emit "unset $1" ;;
        esac
        return
    fi
    quote "$2"
    case $mode in
    csh) emit "setenv $1 $quoted" ;;
    fish) emit "set -gx $1 $quoted" ;;
    *) emit "export $1=$quoted" ;;
    esac
}

# Has the target shell run the command $1 and evaluate what it prints. With $2, a failure there is not fatal.
emit_evaluation() {
    case $mode in
    csh) emit "eval \"\`$1\`\"" ;;
    fish) emit "begin; $1; end | source" ;;
    *) emit "eval \"\$($1)\"${2:+ || :}" ;;
    esac
}
