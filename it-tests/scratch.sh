# shellcheck shell=bash
# What the scripts here share: a throw-away view of the machine. Sourced; needs root.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C.UTF-8
self=$(readlink -f -- "$0")
# shellcheck disable=SC2034 # For the script that sources this.
checkout=${self%/it-tests/*}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Takes a claim, and the command that proves it.
check() {
  "${@:2}" || fail "$1"
  echo "ok: $1"
}

# Starts the script again as process 1 of new mount and pid namespaces, so that all it starts ends
# with it. There, $scratch is a tmpfs and the working directory. Takes more flags for unshare.
isolate() {
  if (($$ != 1)) || [[ -z ${SCRATCH_TO_MOUNT:-} ]]; then
    ((EUID == 0)) || fail "this needs root"
    scratch=$(mktemp -d)
    trap 'rmdir "$scratch"' EXIT
    SCRATCH_TO_MOUNT=$scratch unshare --mount --propagation private --pid --fork --mount-proc \
      --kill-child "$@" "$self"
    exit
  fi
  scratch=$SCRATCH_TO_MOUNT
  mount -t tmpfs -o mode=755 scratch "$scratch"
  cd "$scratch"
}

# Shows a directory at a second path, or at its own, where writes go to $scratch.
overlay() {
  local layer
  layer=$(mktemp -d "$scratch/layer.XXXXXX")
  mkdir -m 755 "$layer/upper" "$layer/work"
  mount -t overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" overlay "${2:-$1}"
}

# Waits up to two minutes for a command to succeed.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.3
  done
}
