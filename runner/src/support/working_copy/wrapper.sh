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

# Lists what is in a folder as far down as the command goes, but for the probes and the folder of the working copies.
list() {
    _folder=$1 && shift
    "$_find" "$_folder" $_depth '(' -path "${_wrappers%/*/*}" -o -name '.zzz_wirebay_*' ')' -prune -o "$@" -print 2>/dev/null
}

# Lists the copy's own links below a folder.
our_links() {
    list "$1" -type l | while IFS= read -r _entry; do
        case $(readlink -- "$_entry") in "${_entry#"$_top"}" | */wirebay-absent-*/*) printf '%s\n' "$_entry" || break ;; esac
    done 2>/dev/null
}

# Lists the real path of each entry below a folder that the program has made, changed or removed in the copy.
written() {
    list "$1" ! -type l ! -name 'zzz_wirebay_*' ! -name .terraform.lock.hcl ! -name 'Pulumi.*' |
        while IFS= read -r _entry; do
            _real=${_entry#"$_top"}
            if [ ! -e "$_real" ] || { [ -f "$_entry" ] && [ "$_entry" -nt "$_real" ]; }; then printf '%s\n' "$_real"; fi
        done
    while IFS= read -r _real; do
        case $_top$_real in "$1"/*) [ -e "$_top$_real" ] || [ ! -e "$_real" ] || printf '%s\n' "$_real" ;; esac
    done <"$_wrappers/recorded"
}

refuse() {
    echo "$_name $1" >>"$_wrappers/refused"
    echo "$_name $1: the working copy cannot give this command what the real folder would" >&2
    exit 2
}

# Decides how to walk a folder that has links of the copy in it, and succeeds if the real folder is to take its place.
# Following links is exact unless the user has links there too. The real folder is exact unless the program has written
# into the copy, or the command is about to.
needs_real() {
    _here=$(physical "$1") || return 1
    case $_here/ in "$_top"/*) our_links "$_here" | read -r _ || return 1 ;; *) return 1 ;; esac
    if list "${_here#"$_top"}/" -type l | read -r _; then
        if [ -n "$_needs_copy" ] || written "$_here" 2>/dev/null | read -r _; then refuse "$2"; fi
        _has_users_links=$2
        return 0
    fi
    _follow=-L
    return 1
}

# In the copy, git would take each link for a changed file, and all that is behind one for deleted. So it runs in the
# real folder, and is refused where the program would mean the copy's files.
run_git() {
    _base=. _before= _verb=
    for _arg; do
        case $_before:$_arg in
        -C:/*) _base=$_arg ;;
        -C:*) _base=$_base/$_arg ;;
        -c:* | --namespace:*) ;;
        *:--git-dir* | *:--work-tree*) return ;;
        *:-*) ;;
        *) _verb=$_arg && break ;;
        esac
        _before=$_arg
    done
    _here=$(physical "$_base") _repository=$_here
    while [ -n "$_repository" ] && [ ! -e "$_repository/.git" ]; do _repository=${_repository%/*}; done
    case $_here/ in "$_top"/*) [ -L "$_repository/.git" ] && [ -d "${_here#"$_top"}" ] || return ;; *) return ;; esac
    case $_verb in
    # These read no work tree, and may write a file.
    "" | archive | bundle | clone | config | format-patch | hash-object | help | init | ls-remote | version) return ;;
    branch | cat-file | fetch | for-each-ref | log | ls-tree | merge-base | name-rev | push | remote | rev-list | rev-parse | \
        shortlog | show | show-ref | symbolic-ref | tag | var | verify-commit | verify-tag) ;;
    add | blame | check-ignore | commit | describe | diff | diff-files | diff-index | grep | ls-files | status | update-index)
        # Pulumi and Go ask for the status only to label an update or a binary.
        case $(cat "/proc/$PPID/comm" 2>/dev/null) in
        pulumi | go) ;;
        *) if is_git_misled | read -r _; then refuse "$_verb"; fi ;;
        esac
        ;;
    *) refuse "$_verb" ;;
    esac
    _is_global=yes _before=
    for _arg; do
        shift
        case $_is_global:$_before:$_arg in
        yes:-C:* | yes:*:-C) _before=$_arg && continue ;;
        yes:*:"$_verb") _is_global= ;;
        esac
        set -- "$@" "$_arg"
        _before=$_arg
    done
    exec "$_command" -C "${_here#"$_top"}" "$@"
}

# Prints a line if the program has written something in the copy that `_verb` would look at.
is_git_misled() {
    written "$_repository" | while IFS= read -r _real; do
        case $_verb in
        add | ls-files | status) "$_command" -C "${_repository#"$_top"}" check-ignore --quiet -- "$_real" || echo yes ;;
        *) "$_command" -C "${_repository#"$_top"}" --literal-pathspecs ls-files -- "$_real" ;;
        esac
    done 2>/dev/null
}

_find=$(installed find) _depth=
case $_name in
git) run_git "$@"; exec "$_command" "$@" ;;
# Wirebay's own files stay out of an archive. The pattern holds for every folder, so it must match no file of a user's.
tar) export TAR_OPTIONS="--exclude=zzz_wirebay_* --exclude=.zzz_wirebay_* ${TAR_OPTIONS-}" ;;
esac

# A command needs no help if it follows links by itself, or walks no folder.
_walks= _follows= _has_target= _keeps_path= _needs_copy= _before=
case $_name in find | du) _walks=yes ;; zip) _follows=yes _needs_copy=yes ;; ch*) _needs_copy=yes ;; esac
for _arg; do
    case $_name:$_before:$_arg in
    find:*:-L | *:*:--dereference | *:*:--copy-links) _follows=yes ;;
    find:-maxdepth:[0-9]*) _depth="-maxdepth $_arg" ;;
    find:*:-exec* | find:*:-ok* | find:*:-delete | find:*:-fprint* | find:*:-fls) _needs_copy=yes ;;
    tar:*:--create | tar:*:--append | *:*:--recursive | *:*:--archive) _walks=yes ;;
    cp:*:--parents | rsync:*:--relative) _keeps_path=yes _needs_copy=yes ;;
    zip:*:--symlinks) _walks=yes _follows= ;;
    cp:*:--target-directory*) _has_target=yes ;;
    find:* | *:*:--*) ;;
    chmod:*:-*) case $_arg in *R*) _walks=yes ;; esac ;;
    grep:*:-*) case $_arg in *R*) _follows=yes ;; *r*) _walks=yes ;; esac ;;
    zip:*:-*) case $_arg in *y*) _walks=yes _follows= ;; esac ;;
    tar:*:-* | tar::*)
        # After a dash, the rest of the word is the value of an option that takes one.
        case $_arg in -*) _letters=${_arg%%[bfCFHIKLNTVX]*} ;; *) _letters=$_arg ;; esac
        case $_letters in *[cru]*) _walks=yes ;; esac
        case $_letters in *h*) _follows=yes ;; esac
        ;;
    *:*:-*)
        case $_arg in *[rRa]*) _walks=yes ;; esac
        case $_arg in *L*) _follows=yes ;; esac
        case $_name:$_arg in rsync:*R*) _keeps_path=yes _needs_copy=yes ;; cp:*t*) _has_target=yes ;; esac
        ;;
    esac
    _before=${_arg:-.}
done
[ -n "$_walks" ] && [ -z "$_follows" ] || exec "$_command" "$@"

# A leading `-P` or `-H` of find would undo the option that is put before it.
_follow=
while :; do
    case $_name:${1-} in find:-P) _follow= ;; find:-H) _follow=-H ;; *) break ;; esac
    shift
done

_left=$# _before= _base=. _back= _operands=0 _has_expression= _has_path= _has_users_links= _in_real= _more=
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
    tar:-T:[!-]* | tar:--files-from:[!-]* | tar:*:--files-from=[!-]*)
        while IFS= read -r _member || [ -n "$_member" ]; do
            case $_member in /*) _path=$_member ;; *) _path=$_base/$_member ;; esac
            if is_link "${_path%/}" || needs_real "$_path" "$_member"; then refuse "$_member"; fi
        done <"${_arg#--files-from=}"
        ;;
    *:*:-* | *:--exclude:* | cp:-t:* | cp:-[!-]*t:* | cp:--target-directory:*) ;;
    chmod:*)
        # It follows only the links that it is given.
        _here=$(physical "$_path") && case $_here/ in "$_top"/*) _more=$(our_links "$_here" && printf %s "$_more") ;; esac
        ;;
    tar:*)
        _errored=$(list "$_path" -name errored.tfstate -lname '/proc/*')
        [ -z "$_errored" ] || set -- "$@" "--exclude=${_errored#"$_base"/}"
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
        case $_name:$_operands:$_left$_has_target in ch*:1:* | cp:*:0 | rsync:*:0) ;; *)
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
while IFS= read -r _entry; do [ -z "$_entry" ] || set -- "$@" "$_entry"; done <<END
$_more
END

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
