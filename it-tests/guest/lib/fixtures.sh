# shellcheck shell=bash
# What scenarios are made of. All of it is undone when the scenario ends.
: "${work:?}"

config=/etc/sandbox-gc/config.toml

# Makes directories, each with a file named canary.
sandbox() {
  local path
  mkdir -p "$@"
  for path; do echo alive >"$path/canary"; done
}

# Makes a directory with a canary, and binds it at a path.
bind_volume() {
  sandbox "$1"
  mount --mkdir --bind "$1" "$2"
}

unmount_all() {
  local target targets=()
  while read -r _ _ _ _ target _; do
    [[ $target != "$work"/* ]] || targets=("$target" "${targets[@]}")
  done </proc/self/mountinfo
  # Copies of the machine's own mounts must not take the originals along.
  for target in "${targets[@]}"; do mount --no-canonicalize --make-private "$target"; done
  ((${#targets[@]} == 0)) || umount --lazy --no-canonicalize --internal-only "${targets[@]}"
}

# Writes a configuration in which all under these roots is old enough to go.
configure() {
  local root
  [[ -e $config ]] || defer rm -f "$config"
  {
    echo 'interval = "5s"'
    echo 'listen = "127.0.0.1:9747"'
    for root; do printf '[[root]]\npath = "%s"\nolder-than = "0s"\n' "$work/$root"; done
  } >"$config"
}

# Has the package's units stopped and its ledger deleted at the end.
uses_units() {
  defer rm -rf /var/lib/sandbox-gc
  defer systemctl reset-failed
  defer systemctl stop sandbox-gc.service sandbox-gc-sweep.timer sandbox-gc-sweep.service
}

# Takes a unit, and lines that override its settings.
drop_in() {
  mkdir -p "/run/systemd/system/$1.d"
  printf '%s\n' "${@:2}" >"/run/systemd/system/$1.d/scenario.conf"
  systemctl daemon-reload
  defer systemctl daemon-reload
  defer rm -r "/run/systemd/system/$1.d"
}

daemon_pid() { systemctl show --value --property=MainPID sandbox-gc.service; }

daemon_is_healthy() {
  local socket answer
  { exec {socket}<>/dev/tcp/127.0.0.1/9747; } 2>/dev/null || return
  printf 'GET /healthz HTTP/1.0\r\n\r\n' >&"$socket"
  read -r -t 60 -u "$socket" answer
  exec {socket}>&-
  [[ $answer == *' 200 '* ]]
}

# Starts a job that runs shell text and then sleeps, keeping what the text opened. Sets $job.
hold() {
  rm -f /run/held
  (eval "$1" && : >/run/held && exec sleep infinity) &
  job=$!
  eventually test -e /run/held
}

# Starts a job that holds an fcntl(2) lock on a file.
hold_fcntl_lock() {
  rm -f /run/held
  python3 -IS -c 'import fcntl, sys, time
file = open(sys.argv[1], "a")
fcntl.lockf(file, fcntl.LOCK_EX)
open("/run/held", "w").close()
time.sleep(86400)' "$1" &
  job=$!
  eventually test -e /run/held
}

end_job() {
  kill -KILL "$job"
  wait "$job" 2>/dev/null || :
}
