# shellcheck shell=bash
# How a scenario runs the collector and states what must be true.
: "${work:?}"

checks=0 failures=0

# Takes a claim, and the command that proves it. The scenario goes on after a failure.
check() {
  checks=$((checks + 1))
  if "${@:2}"; then
    echo "ok: $1"
  else
    echo "FAILED: $1"
    failures=$((failures + 1))
  fi
}

not() { ! "$@"; }

# In seconds. A scenario that keeps the guest busy raises both.
patience=180 pause=0.5

# Waits for a command to succeed.
eventually() {
  local deadline=$((SECONDS + patience))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep "$pause"
  done
}

# Runs a command that may fail. Sets $status, $out and $err, and shows them.
run() {
  status=0
  "$@" >/run/scenario.out 2>/run/scenario.err </dev/null || status=$?
  out=$(</run/scenario.out) err=$(</run/scenario.err)
  local shown="\$ $*${out:+$'\n'$out}${err:+$'\n'$err}"
  echo "${shown//"$work"\//}"
  echo "exit $status"
}

gc() { run sandbox-gc "$@"; }

exited() { ((status == $1)); }

# Whether the last command's output has this pattern, in any case and across line breaks.
said() { tr -s '[:space:]' ' ' <<<"$out $err" | grep -iE -- "$1" >/dev/null; }

# Whether a jq expression is true of the last command's output.
json() { [[ -n $out ]] && jq --exit-status "$@" <<<"$out" >/dev/null; }

# Whether the last report's row for a path matches a pattern, such as 'kept (locked|in-use)'.
reported() {
  local path=$1 line
  [[ $path == /* ]] || path=$work/$path
  if [[ ${rows_of:-} != "$out" ]]; then
    rows_of=$out
    rows=$(jq -r '(.sandboxes, .cgroups)[]? | "\(.path) \(.outcome) \(.reason)"' <<<"$out")
  fi
  while read -r line; do
    [[ $line == "$path "* && ${line#"$path "} =~ ^($2) ]] && return
  done <<<"${rows:-}"
  return 1
}

# Whether these sandboxes, or volumes, still have the file that `sandbox` put in them.
whole() {
  local path text
  for path; do
    read -r text 2>/dev/null <"$path/canary" && [[ $text == alive ]] || return 1
  done
}

no_trash_in() { ! compgen -G "$1/.gc-trash-*" >/dev/null; }

# Whether these paths are gone, with no trash beside them.
gone() {
  local path
  for path; do
    [[ ! -e $path ]] && no_trash_in "${path%/*}" || return 1
  done
}

# Whether the last report gives a sandbox this reason to stay, and it is whole.
kept() { reported "$1" "kept ($2)" && whole "$1"; }

removed() { reported "$1" removed && gone "$1"; }

# This reads the table, so it does not hang on a dead mount.
mounted() { grep -qF " $work/$1 " /proc/self/mountinfo; }

unit_has() { [[ $(systemctl show --value --property="$2" "$1") == "$3" ]]; }
