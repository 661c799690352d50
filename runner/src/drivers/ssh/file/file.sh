# Reads, writes or deletes one file on a server, with a POSIX sh and common tools.
# The caller sets path, folder, draft, mode, owner and length, then calls one of the last four functions.

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# False only when the file is certainly absent. A folder that we may not enter could hide it.
exists() {
    if [ -L "$path" ]; then fail "it is a symbolic link"; fi
    if [ -d "$path" ]; then fail "it is a folder"; fi
    if [ -f "$path" ]; then return 0; fi
    if [ -e "$path" ]; then fail "it is not a regular file"; fi
    above=$folder
    while [ ! -e "$above/" ] && [ "$above" != "${above%/*}" ]; do above=${above%/*}; done
    [ -x "$above/" ] || fail "the folder $above is closed to this user; set sudo"
    return 1
}

digest() {
    for tool in sha256sum 'shasum -a 256' 'sha256 -q' 'openssl dgst -sha256 -r'; do
        if command -v "${tool%% *}" >/dev/null; then
            $tool
            return
        fi
    done
    fail "the server has none of sha256sum, shasum, sha256 and openssl"
}

# A change of owner clears the set-id bits, so it comes first.
stamp() {
    if [ -n "$owner" ]; then chown "$owner" "$1" || return; fi
    if [ -n "$mode" ]; then chmod "$mode" "$1"; fi
}

# The word "draft" says that a write was killed before it could remove its draft.
read_file() {
    left=
    if [ -f "$draft" ]; then left=draft; fi
    if ! exists; then
        echo "${left:-gone}"
        return
    fi
    [ -r "$path" ] || fail "this user may not read it; set sudo"
    sum=$(digest <"$path") || exit
    facts=$(stat -c '%a:%U:%u:%G:%g' "$path" 2>/dev/null || stat -f '%Mp%Lp:%Su:%u:%Sg:%g' "$path") || exit
    printf '%s\n' "${sum%% *}:$facts${left:+:$left}"
}

write_file() {
    exists
    mkdir -p "$folder/" && rm -f "$draft" || exit
    trap 'rm -f "$draft"' EXIT
    # A signal would end the shell without that trap, and a lost connection sends one.
    trap 'exit 1' HUP INT PIPE TERM
    (umask 077 && set -C && cat >"$draft") || exit
    [ $(($(wc -c <"$draft"))) -eq "$length" ] || fail "its content was cut short"
    sync "$draft" 2>/dev/null
    stamp "$draft" && mv -f "$draft" "$path"
}

stamp_file() {
    exists || fail "it has gone"
    rm -f "$draft" && stamp "$path"
}

delete_file() {
    if exists; then rm -f "$path" || exit; fi
    rm -f "$draft"
}
