#!/bin/sh
# Stands on a working copy's PATH under the names of the commands that do not follow links, and makes each find what it
# would find in the real folder. Variables start with `_`, since one that the caller has exported would reach the command
# changed.
_name=${0##*/} _wrappers=${0%/*}
_top=${_wrappers%/*}/root
installed() { PATH=${PATH#*"$_wrappers":} && command -v "$1"; }
_command=$(installed "$_name") || { echo "$_name: not found" >&2; exit 127; }

physical() { CDPATH= cd -P -- "$1" 2>/dev/null && pwd; }

# Whether the path is one of the copy's links to a real folder. Sets `_real` to its target.
is_link() {
    [ -L "$1" ] && [ -d "$1" ] && _real=$(readlink -- "$1") &&
        [ "$(physical "$(dirname -- "$1")")/${1##*/}" = "$_top$_real" ]
}

# The real path of one that starts at `_base`.
real_path() {
    case $1 in /*) _whole=$1 ;; *) _whole=$(physical "$_base")/$1 ;; esac
    printf %s "${_whole#"$_top"}"
}

# Lists what is in a folder as far down as the command goes, but for the folder of the working copies.
list() { _folder=$1 && shift && "$_find" "$_folder" $_depth -path "${_wrappers%/*/*}" -prune -o "$@" -print 2>/dev/null; }

has_our_links() {
    list "$1" -type l | while IFS= read -r _entry; do
        case $(readlink -- "$_entry") in "${_entry#"$_top"}" | */wirebay-absent-*/*) echo yes && break ;; esac
    done | read -r _
}

has_written_files() {
    list "$1" ! -type l ! -name 'zzz_wirebay_*' ! -name .terraform.lock.hcl ! -name 'Pulumi.*' |
        while IFS= read -r _entry; do
            _real=${_entry#"$_top"}
            if [ ! -e "$_real" ] || { [ -f "$_entry" ] && [ "$_entry" -nt "$_real" ]; }; then echo yes && break; fi
        done | read -r _
}

refuse() {
    echo "$_name $1" >>"$_wrappers/refused"
    echo "$_name: $1 cannot be walked in a working copy" >&2
    exit 2
}

# Decides how to walk a folder that has links of the copy in it, and succeeds if the real folder is to take its place.
# Following links is exact unless the user has links there too. The real folder is exact unless the program has written
# into the copy, or the command is about to.
needs_real() {
    _here=$(physical "$1") || return 1
    case $_here/ in "$_top"/*) has_our_links "$_here" || return 1 ;; *) return 1 ;; esac
    if list "${_here#"$_top"}/" -type l | read -r _; then
        _has_users_links=$2
        [ -n "$_needs_copy" ] || has_written_files "$_here" || return 0
        case $_name:$_here/ in
        find:"$(physical "$_wrappers/own")"/* | du:"$(physical "$_wrappers/own")"/* | grep:*) _has_users_links= ;;
        *) refuse "$2" ;;
        esac
    fi
    _follow=-L
    return 1
}

# In the copy, git would take each link for a changed file, and all that is behind one for deleted.
if [ "$_name" = git ]; then
    _base=. _arg=
    if [ "${1-}" = -C ] && [ $# -ge 2 ]; then _base=$2 _arg=$2 && shift 2; fi
    _here=$(physical "$_base") _repository=$_here
    while [ -n "$_repository" ] && [ ! -e "$_repository/.git" ]; do _repository=${_repository%/*}; done
    case $_here/:${1-} in
    *:clone | *:init) ;;
    "$_top"/*) if [ -L "$_repository/.git" ] && [ -d "${_here#"$_top"}" ]; then _arg=${_here#"$_top"}; fi ;;
    esac
    exec "$_command" ${_arg:+-C "$_arg"} "$@"
fi

# A command needs no help if it follows links by itself, or walks no folder.
_walks= _follows= _depth= _keeps_path= _needs_copy= _before=
case $_name in find | du) _walks=yes ;; zip) _follows=yes _needs_copy=yes ;; ch*) _needs_copy=yes ;; esac
for _arg; do
    case $_name:$_before:$_arg in
    find:*:-L | *:*:--dereference | *:*:--copy-links) _follows=yes ;;
    find:-maxdepth:[0-9]*) _depth="-maxdepth $_arg" ;;
    find:*:-exec* | find:*:-ok* | find:*:-delete | find:*:-fprint* | find:*:-fls) _needs_copy=yes ;;
    tar:*:--create | tar:*:--append | *:*:--recursive | *:*:--archive) _walks=yes ;;
    cp:*:--parents | rsync:*:--relative) _keeps_path=yes _needs_copy=yes ;;
    zip:*:--symlinks) _walks=yes _follows= ;;
    find:* | *:*:--*) ;;
    grep:*:-*) case $_arg in *R*) _follows=yes ;; *r*) _walks=yes ;; esac ;;
    zip:*:-*) case $_arg in *y*) _walks=yes _follows= ;; esac ;;
    tar:*:-* | tar::*)
        case $_arg in -C*) ;; *[cru]*) _walks=yes ;; esac
        case $_arg in -C*) ;; *h*) _follows=yes ;; esac
        ;;
    *:*:-*)
        case $_arg in *[rRa]*) _walks=yes ;; esac
        case $_arg in *L*) _follows=yes ;; esac
        case $_name:$_arg in rsync:*R*) _keeps_path=yes _needs_copy=yes ;; esac
        ;;
    esac
    _before=${_arg:-.}
done
[ -n "$_walks" ] && [ -z "$_follows" ] || exec "$_command" "$@"

_find=$(installed find)
_left=$# _before= _base=. _back= _follow= _operands=0 _has_expression= _has_path= _has_users_links= _in_real=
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
        if ! is_link "$_bare" && ! needs_real "$_path" "$_arg"; then
            :
        elif [ "$_path" = "$_arg" ]; then
            _arg=$(real_path "$_bare")
        else
            _back=$(physical "$_base")
            set -- "$@" -C "${_back#"$_top"}"
        fi
        ;;
    find:* | du:* | grep:*)
        # What they print starts with the path as it is given, so they run in the real folder.
        if [ -n "$_has_expression" ] || [ ! -e "$_path" ]; then
            :
        elif _has_path=yes && is_link "$_bare"; then
            [ -L "$_real" ] || [ "$_name" = grep ] || _follow=${_follow:--H}
        elif needs_real "$_path" "$_arg"; then
            _in_real=yes _arg=${_arg#"$_top"}
        fi
        ;;
    zip:*)
        if ! is_link "$_bare"; then
            needs_real "$_path" "$_arg"
        elif list "$_real/" -type l | read -r _; then
            refuse "$_arg"
        else
            _follow=-L
        fi
        ;;
    *)
        # The first operand of `chown` is the owner. The last of `cp` is written to, which works through a link.
        _operands=$((_operands + 1))
        case $_name:$_operands:$_left in ch*:1:* | cp:*:0 | rsync:*:0) ;; *)
            if is_link "$_bare" || needs_real "$_path" "$_arg"; then
                [ -z "$_keeps_path" ] || refuse "$_arg"
                _arg=$(real_path "$_arg")
            fi
            ;;
        esac
        ;;
    esac
    set -- "$@" "$_arg"
    _before=$_arg
done
case $_name:$_has_path in find: | du: | grep:) if needs_real . .; then _in_real=yes; fi ;; esac

# One folder needs its links followed, and another needs them kept.
[ "$_follow" != -L ] || [ -z "$_has_users_links" ] || refuse "$_has_users_links"
[ -z "$_in_real" ] || cd -- "$(real_path .)" || exit
case $_name:$_follow in
*: | find:* | du:*) exec "$_command" $_follow "$@" ;;
tar:*) _follow=-h ;;
grep:*) _follow=-R ;;
zip:*) _follow= ;;
esac
# Of two options that disagree, the later one counts. zip has none that undoes `-y`.
for _arg; do
    shift
    case $_name:$_arg in
    *:--) set -- "$@" $_follow && _follow= ;;
    zip:-y | zip:--symlinks) continue ;;
    zip:--*) ;;
    zip:-*y*) _arg=${_arg%%y*}${_arg#*y} ;;
    esac
    set -- "$@" "$_arg"
done
exec "$_command" "$@" $_follow
