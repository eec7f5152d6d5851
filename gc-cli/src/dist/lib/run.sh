# shellcheck shell=sh disable=SC2317 # Some functions are called by trap and eval.
# sandbox-gc run. One JVM makes the sandbox and another cleans up. In between only this shell waits,
# and it holds the lease. The launcher sources this with the JVM's arguments.

OWN_FAILURE=125
# HUP, INT, QUIT, USR1, USR2, ALRM and TERM.
PASSED_ON="1 2 3 10 12 14 15"
# About half a second.
MOST_POLLS=200000

# Becomes a JVM that no signal stops. Call it in one subshell: Ctrl-C would end another around that.
step() {
  # shellcheck disable=SC2086 # A list of numbers.
  trap '' $PASSED_ON
  exec_main -Dsandboxgc.run.shell=$$ "$@"
}

# Sets $value to a field of a process's status, or to nothing if the process is gone.
read_status() {
  while read -r field value _; do
    [ "$field" != "$2:" ] || return 0
  done 2>/dev/null <"/proc/$1/status"
  value=
}

# Sets $mask to one of a process's masks of signals.
read_mask() {
  read_status "$1" "$2"
  mask=$((0x0${value#????????}))
}

# Sets $fd to a descriptor that the caller does not pass to the job.
find_free_descriptor() {
  for fd in 9 8 7 6 5 4 3; do
    [ -L "/proc/$$/fd/$fd" ] || return 0
  done
  echo "sandbox-gc: run needs two of the descriptors 3 to 9" >&2
  return 1
}

find_setpriv() {
  setpriv=$(command -v setpriv) && return
  echo "sandbox-gc: run needs setpriv, from util-linux" >&2
  return 1
}

# Opens the report before the job can put anything in its place, and follows no link to a file.
open_report() {
  find_free_descriptor || return
  # A stream is shared, not opened anew: a socket cannot be opened, and a file has its own position.
  # shellcheck disable=SC2016 # For eval.
  case $report in
  /dev/stdout) redirect='>&1' ;;
  /dev/stderr) redirect='>&2' ;;
  /dev/std* | /dev/fd/* | /proc/*) redirect='>>"$report"' ;;
  *)
    # A FIFO that an earlier job has left would hold this one up for ever.
    # shellcheck disable=SC3067 # dash, bash and busybox all have -O.
    if [ -f "$report" ] || [ -L "$report" ] ||
      { [ -n "$user" ] && [ -p "$report" ] && [ ! -O "$report" ]; }; then
      rm -f -- "$report" || return
    fi
    redirect='>"$report"'
    ;;
  esac
  set -C
  eval "command exec $fd$redirect" && report_fd=$fd
  set +C
  [ -n "$report_fd" ]
}

# Ctrl-C reaches the whole process group, so the job must not get it again from this shell. The
# witness blocks all signals and is sent none directly, so one that is pending there went to the group.
start_witness() {
  setpriv --pdeathsig KILL env --block-signal tail --pid=$$ -s 10 -f /dev/null >/dev/null 2>&1 &
  witness=$!
}

stop_witness() {
  kill -9 "$witness" && wait "$witness"
} 2>/dev/null

pass_on() {
  caught=$1
  [ -n "$job" ] || return 0
  read_mask "$witness" ShdPnd
  witnessed=$((witnessed | mask))
  if [ "$mask" != 0 ]; then
    stop_witness
    start_witness
  fi
  if [ $(((witnessed >> ($1 - 1)) & 1)) = 1 ]; then
    witnessed=$((witnessed & ~(1 << ($1 - 1))))
    read_status "$job" NSpgid
    # systemd sends TERM to a cgroup, which has the witness but not a job that lives apart.
    [ "$value" != "$group" ] || [ "$1:$apart" = 15:1 ] || return 0
  fi
  kill "-$1" "$job" 2>/dev/null
}

# Becomes the job. $fd has the caller's standard input, since & gives a command /dev/null instead.
exec_job() {
  eval "exec <&$fd $fd<&- ${report_fd:+$report_fd>&-}"
  if [ -n "$cgroup" ]; then
    echo 0 >"$cgroup/cgroup.procs" || exit "$OWN_FAILURE"
  fi
  if ! { cd -P -- "$sandbox" && [ "$PWD" = "$sandbox" ]; }; then
    echo "sandbox-gc: the sandbox has been moved" >&2
    exit "$OWN_FAILURE"
  fi
  if [ -z "$cgroup" ]; then
    eval "exec $fd<." && flock --shared "$fd" || exit "$OWN_FAILURE"
  fi
  shift $(($# - words))
  if [ -n "$user" ]; then
    set -- --reuid="${user%:*}" --regid="${user#*:}" --clear-groups --no-new-privs \
      --inh-caps=-all --ambient-caps=-all --bounding-set=-all -- "$@"
  else
    set -- -- "$@"
  fi
  export_values
  exec env ${heeded:+"--default-signal=$heeded"} -i -S "$variables" "$setpriv" "$@"
}

# Sets $status once the job has ended. A signal ends a wait early.
await_job() {
  while :; do
    [ -d "/proc/$job" ] && running=1 || running=
    wait "$job" 2>/dev/null
    code=$?
    # Once a wait has had the job's status, the next one may say 127.
    [ "$code" = 127 ] && [ -n "$status" ] && [ -z "$running" ] || status=$code
    if [ -z "$caught" ] || [ "$code" -le 128 ] || [ -z "$running" ]; then break; fi
  done
  job=
}

# The job's leftover processes may have used up the caller's limit on processes or memory, and then
# no JVM could start to kill them. So this forks nothing. It waits briefly until their pids are free.
kill_leftovers() {
  leftovers=
  while read -r pid; do
    # 0 stands for a process in another pid namespace.
    [ "$pid" = 0 ] || leftovers="$leftovers $pid"
  done <"$cgroup/cgroup.procs"
  # shellcheck disable=SC2086 # A list of numbers. Only cgroup v2 has that file, since Linux 5.14.
  echo 1 >"$cgroup/cgroup.kill" || kill -9 $leftovers
  polls=0
  for pid in $leftovers; do
    while [ -d "/proc/$pid" ] && [ $((polls += 1)) -lt "$MOST_POLLS" ]; do :; done
  done
} 2>/dev/null

run_job() {
  read_status $$ NSpgid
  group=$value
  find_free_descriptor || return
  start_witness
  eval "{ exec_job \"\$@\" & } $fd<&0"
  job=$!
  [ -z "$caught" ] || kill "-$caught" "$job"
  await_job
  [ -z "$cgroup" ] || kill_leftovers
  stop_witness
}

caught='' job='' status='' report_fd='' heeded='' witnessed=0
# A command that is started with & ignores INT and QUIT. Undo that, unless the caller ignores them too.
read_mask $$ SigIgn
for signal in 2 3; do
  [ $(((mask >> (signal - 1)) & 1)) = 1 ] || heeded=${heeded:+$heeded,}$signal
done
for signal in $PASSED_ON; do
  # shellcheck disable=SC2064 # The number is meant to be filled in now.
  trap "pass_on $signal" "$signal"
done

# JobScript says what these are. With --help there is no script.
key='' sandbox='' cgroup='' apart='' mounts='' user='' report='' variables='' words=0
{ script=$(step "$@" 9>&1 >&8 8>&-) || exit "$OWN_FAILURE"; } 8>&1
[ -n "$script" ] || exit 0
eval "$script"
unset script

if [ -z "$caught" ] && find_setpriv && { [ -z "$report" ] || open_report; }; then
  run_job "$@"
fi
(step -Dsandboxgc.run.key="$key" -Dsandboxgc.run.mounts="$mounts" -Dsandboxgc.run.status="$status" \
  "$@") >&"${report_fd:-1}" ||
  [ "$status" != 0 ] || status=$OWN_FAILURE

# Die of the signal that ended the job. Otherwise Ctrl-C would not stop a loop in the calling shell.
if [ -n "$caught" ] && [ "$caught" != 3 ] && [ "${status:-$((128 + caught))}" = $((128 + caught)) ]; then
  trap - "$caught"
  kill "-$caught" $$
fi
exit "${status:-$OWN_FAILURE}"
