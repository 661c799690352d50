#!/bin/sh
# Stands on a working copy's PATH under the names of the commands that do not follow a link to a folder. Where one is
# given a folder that the copy only links to, it works on the real folder. Variables start with `_`, since one that the
# caller has exported would reach the command changed.
_name=${0##*/} _wrappers=${0%/*}
_top=${_wrappers%/*}/root
_command=$(PATH=${PATH#*"$_wrappers":} && command -v "$_name") || { echo "$_name: not found" >&2; exit 127; }

physical() { CDPATH= cd -P -- "$1" 2>/dev/null && pwd; }

# Sets `_real` to its target.
is_link() {
    [ -L "$1" ] && [ -d "$1" ] && _real=$(readlink -- "$1") &&
        [ "$(physical "$(dirname -- "$1")")/${1##*/}" = "$_top$_real" ]
}

# Neither the copy nor the real folder has all that the program would find there.
refuse() {
    echo "$_name $1" >>"$_wrappers/refused"
    echo "$_name: $1 cannot be walked in a working copy" >&2
    exit 2
}

# Refuses a folder around the program's own that has links to others.
require_whole() {
    [ -z "$_is_shallow" ] && _here=$(physical "$1") || return 0
    case $_here/ in "$(physical "$_wrappers/own")"/*) return ;; "$_top"/*) ;; *) return ;; esac
    for _entry in "$_here"/*; do
        [ "${_entry##*/}" = node_modules ] || ! is_link "$_entry" || refuse "$2"
    done
}

# A command needs no help if it follows links by itself, or walks no folder.
_follows= _is_shallow= _keeps_path= _before=
case $_name in find | du) _walks=yes ;; *) _walks= ;; esac
for _arg; do
    case $_name:$_before:$_arg in
    find:*:-L | *:*:--dereference | *:*:--copy-links) _follows=yes ;;
    find:-maxdepth:[01]) _is_shallow=yes ;;
    tar:*:--create | tar:*:--append | *:*:--recursive | *:*:--archive) _walks=yes ;;
    cp:*:--parents | rsync:*:--relative) _keeps_path=yes ;;
    find:* | *:*:--*) ;;
    tar:*:-* | tar::*)
        case $_arg in -C*) ;; *[cru]*) _walks=yes ;; esac
        case $_arg in -C*) ;; *h*) _follows=yes ;; esac
        ;;
    *:*:-*)
        case $_arg in *[rRa]*) _walks=yes ;; esac
        case $_arg in *L*) _follows=yes ;; esac
        case $_name:$_arg in rsync:*R*) _keeps_path=yes ;; esac
        ;;
    esac
    _before=${_arg:-.}
done
[ -n "$_walks" ] && [ -z "$_follows" ] || exec "$_command" "$@"

_left=$# _before= _base=. _back= _follow= _operands=0 _has_expression=
for _arg; do
    shift
    _left=$((_left - 1))
    case $_arg in /*) _path=$_arg ;; *) _path=$_base/$_arg ;; esac
    _bare=${_path%"${_path##*[!/]}"}
    case $_name:$_arg in find:-[a-z]* | "find:(" | "find:!") _has_expression=yes ;; esac
    if [ -n "$_back" ]; then
        case $_arg in -C* | --directory* | [!-]*) set -- "$@" -C "$_back" && _back= ;; esac
    fi
    case $_name:$_before:$_arg in
    tar:-C:* | tar:--directory:*) _base=$_path ;;
    tar:*:-C/* | tar:*:--directory=/*) _base=/${_arg#*/} ;;
    tar:*:-C?*) _base=$_base/${_arg#-C} ;;
    tar:*:--directory=*) _base=$_base/${_arg#*=} ;;
    *:*:-* | *:--exclude:* | *:-t:* | *:--target-directory:*) ;;
    tar:*)
        # Members keep the names that they are given.
        if ! is_link "$_bare"; then
            require_whole "$_path" "$_arg"
        elif [ "$_path" = "$_arg" ]; then
            _arg=$_real
        else
            _back=$(physical "$_base")
            set -- "$@" -C "${_back#"$_top"}"
        fi
        ;;
    find:* | du:*)
        # What they print starts with the path as it is given.
        if [ -n "$_has_expression" ]; then
            :
        elif is_link "$_bare"; then
            [ -L "$_real" ] || _follow=-H
        else
            require_whole "$_path" "$_arg"
        fi
        ;;
    *)
        # The first operand of `chown` is the owner. The last of `cp` is written to, which works through a link.
        _operands=$((_operands + 1))
        case $_name:$_operands:$_left in ch*:1:* | cp:*:0 | rsync:*:0) ;; *)
            if ! is_link "$_bare"; then
                require_whole "$_path" "$_arg"
            elif [ -n "$_keeps_path" ]; then
                refuse "$_arg"
            else
                _arg=$_real${_path#"$_bare"}
            fi
            ;;
        esac
        ;;
    esac
    set -- "$@" "$_arg"
    _before=$_arg
done
exec "$_command" $_follow "$@"
