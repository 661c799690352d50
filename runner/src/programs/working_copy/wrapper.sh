#!/bin/sh
# Stands on a working copy's PATH under the names of the commands that do not follow a link to a folder. Where one is
# given a folder that the copy only links to, it works on the real folder. Variables start with `_`, since one that the
# caller has exported would reach the command changed.
_name=${0##*/} _wrappers=${0%/*}
_top=${_wrappers%/*}/root
_command=$(PATH=${PATH#*"$_wrappers":} && command -v "$_name") || { echo "$_name: not found" >&2; exit 127; }

physical() { CDPATH= cd -P -- "$1" 2>/dev/null && pwd; }

is_link() {
    [ -L "$1" ] && [ "$(physical "$(dirname -- "$1")")/${1##*/}" = "$_top$(readlink -- "$1")" ]
}

# Sets `_real` and `_kind` if $1 is a link to a folder, or a folder outside the program's own that has such links.
stands_in() {
    [ -d "$1" ] || return 1
    _real=$(physical "$1") _kind=link
    is_link "${1%"${1##*[!/]}"}" && return
    case $_real/ in "$(physical "$_wrappers/own")"/*) return 1 ;; "$_top"/*) ;; *) return 1 ;; esac
    _kind=folder
    for _entry in "$_real"/*; do
        if [ "${_entry##*/}" != node_modules ] && is_link "$_entry"; then
            _real=${_real#"$_top"}
            return
        fi
    done
    return 1
}

_left=$# _before= _base=. _follow= _moves= _operands_end=
for _arg; do
    shift
    _left=$((_left - 1))
    case $_arg in /*) _path=$_arg ;; *) _path=$_base/$_arg ;; esac
    case $_name:$_before:$_arg in
    tar:-C:* | tar:-[!-]*C:* | tar:--directory:*) _base=$_path ;;
    tar:*:-C/* | tar:*:--directory=/*) _base=/${_arg#*/} ;;
    tar:*:-C?*) _base=$_base/${_arg#-C} ;;
    tar:*:--directory=*) _base=$_base/${_arg#*=} ;;
    *:--exclude:* | *:-t:* | *:--target-directory:*) ;;
    tar:*)
        # Members keep the names that they are given.
        if stands_in "$_path"; then
            case $_arg in
            /*) _arg=${_arg#"$_top"} ;;
            *)
                _here=$(physical "$_base")
                set -- "$@" -C "${_here#"$_top"}" "$_arg" -C "$_here"
                _before=$_arg
                continue
                ;;
            esac
        fi
        ;;
    find:* | du:*)
        # What they print starts with the path as it is given.
        if [ -z "$_operands_end" ] && stands_in "$_path"; then
            case $_kind:$_arg in link:*) _follow=-H ;; *:/*) _arg=${_arg#"$_top"} ;; *) _moves=yes ;; esac
        fi
        ;;
    *)
        # A last operand is written to, and through a link that reaches the real folder already.
        if { [ $_left -gt 0 ] || [ "${_name#ch}" != "$_name" ]; } && stands_in "$_path"; then
            case $_arg in */. | . | */.. | ..) _arg=$_real/. ;; */) _arg=$_real/ ;; *) _arg=$_real ;; esac
        fi
        ;;
    esac
    case $_name:$_arg in find:-[a-z]* | "find:(" | "find:!") _operands_end=yes ;; esac
    set -- "$@" "$_arg"
    _before=$_arg
done
if [ -n "$_moves" ]; then
    _here=$(physical .)
    cd "${_here#"$_top"}" || exit
fi
exec "$_command" $_follow "$@"
