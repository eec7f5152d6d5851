# shellcheck shell=sh
# How sandbox-gc starts its JVM. Sourced with $lib set to this directory. It forks nothing,
# unless the limit on processes is near.
: "${lib:?}"

refuse() {
  echo "sandbox-gc: $1" >&2
  exit 2
}

# Sets $java. Under cron, PATH may lack the Java that the class-data archive was made with.
find_java() {
  java=
  if [ -x "$lib/runtime/bin/java" ]; then
    java=$lib/runtime/bin/java
  elif [ -n "${JAVA_HOME:-}" ] && [ -x "$JAVA_HOME/bin/java" ]; then
    java=$JAVA_HOME/bin/java
  elif [ -r "$lib/java-path" ] && read -r java <"$lib/java-path" && [ -x "$java" ]; then
    :
  elif command -v java >/dev/null; then
    java=java
  else
    refuse "no Java found; install Java 17 or later, or set JAVA_HOME"
  fi
}

# A JVM that meets a limit as it starts crashes, or blames something else. So this refuses what is
# too tight, and sets $fitting to the options with which the JVM stays within the rest.
fit_limits() {
  fitting=
  heap=
  while read -r _ first second third fourth _; do
    case "$first $second $third" in
    "processes unlimited "*) ;;
    "processes "*) check_user_processes "$second" ;;
    *unlimited) ;;
    "data size "*) fit_memory "$third" 160 64 "data (ulimit -d)" ;;
    "stack size "*)
      [ "$third" -ge 65536 ] || refuse "the limit on the stack (ulimit -s) is $((third >> 10)) KiB; it needs 64"
      ;;
    "open files "*)
      # The JVM raises the soft limit to the hard one.
      [ "$fourth" -ge 64 ] || refuse "the limit on open files (ulimit -n) is $fourth; it needs 64"
      ;;
    "address space "*) fit_memory "$third" 512 384 "address space (ulimit -v)" ;;
    esac
    [ "$first" != address ] || break
  done </proc/self/limits
  check_cgroup_processes
}

first_heap=64m

# Takes a limit in bytes, the least that will do and what the JVM needs beside its heap in MiB, and a name.
fit_memory() {
  # The shell's arithmetic would overflow.
  [ ${#1} -le 18 ] || return 0
  [ $(($1 >> 20)) -ge "$2" ] || refuse "the limit on $4 is $(($1 >> 20)) MiB; it needs $2"
  room=$(((($1 >> 20) - $3) / 2))
  [ "${heap:-$room}" -lt "$room" ] || heap=$room
  first_heap=48m
  # Left alone, the JVM reserves 1 GiB for classes, and malloc 64 MiB for each thread.
  fitting="-XX:ErgoHeapSizeLimit=${heap}m -XX:CompressedClassSpaceSize=32m -XX:ErrorFile=/dev/null"
  export MALLOC_ARENA_MAX=1
}

# The JVM's own threads, and a worker.
threads_needed=16

# The limit counts all threads of the user. If the whole machine has too few to reach it, all is well.
check_user_processes() {
  if [ -r /proc/loadavg ] && read -r _ _ _ tasks _ </proc/loadavg; then
    [ ${#1} -le 18 ] && [ $((${tasks#*/} + threads_needed)) -gt "$1" ] || return 0
  fi
  shortage="too few processes are left under the limit of $1 (ulimit -u); it needs $threads_needed"
  # A shell that cannot fork exits.
  trap 'refuse "$shortage"' EXIT
  nest_processes "$threads_needed" 2>/dev/null || exit
  trap - EXIT
}

nest_processes() {
  [ "$1" = 0 ] || (nest_processes $(($1 - 1)) && :)
}

check_cgroup_processes() {
  [ -r /proc/self/cgroup ] || return 0
  while IFS=: read -r _ controllers cgroup; do
    case $controllers in
    "" | pids) cgroup=/sys/fs/cgroup${controllers:+/pids}${cgroup%/} ;;
    *) continue ;;
    esac
    while [ "$cgroup" != /sys/fs ]; do
      if [ -r "$cgroup/pids.max" ] && read -r most <"$cgroup/pids.max" && [ "$most" != max ] &&
        read -r tasks <"$cgroup/pids.current" && [ $((tasks + threads_needed)) -gt "$most" ]; then
        refuse "too few processes are left under the limit of $most ($cgroup/pids.max); it needs $threads_needed"
      fi
      cgroup=${cgroup%/*}
    done
  done </proc/self/cgroup
}

# Replaces the shell with the JVM.
exec_java() {
  [ -r /proc/self/mountinfo ] || refuse "this needs Linux, with /proc mounted"
  find_java
  fit_limits
  # The JVM does not start if this is above an -Xmx among the user's options.
  [ -z "${SANDBOX_GC_JAVA_OPTS:-}" ] || first_heap=40m
  # Without a locale, the JVM cannot open its own files if their path is not ASCII.
  export LC_ALL=C.UTF-8
  jna=$lib/native/com/sun/jna
  # -Xlog:disable, DisplayVMOutputToStderr: the JVM's messages would go to stdout, into the JSON.
  # -XX:-UsePerfData, jna.nounpack: nothing is written to /tmp, which may be full.
  # jna.platform.library.path: JNA would otherwise run ldconfig.
  # C1 and the serial collector start fastest and smallest; the time goes to the kernel anyway.
  # One compiler thread leaves the other core to the work; what runs for each sandbox compiles early.
  # To learn its cgroup's limits, the JVM would parse the whole mount table, and then poll them.
  # So the heap's limit is half of the machine's memory, whatever the cgroup allows.
  set -f
  # shellcheck disable=SC2086 # The variables hold several options.
  exec "$java" -Xlog:disable -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
    -XX:+DisplayVMOutputToStderr -Xms"$first_heap" $fitting \
    -XX:CICompilerCount=1 -XX:Tier3BackEdgeThreshold=5000 \
    -XX:Tier3InvocationThreshold=100 -XX:Tier0InvokeNotifyFreqLog=5 \
    -XX:-UseContainerSupport -XX:-UseDynamicNumberOfCompilerThreads \
    -Xmn16m -XX:MaxRAMPercentage=50 --enable-native-access=ALL-UNNAMED \
    -Djna.nounpack=true -Djna.platform.library.path=/usr/lib \
    -Djna.boot.library.path="$jna/linux-x86-64:$jna/linux-aarch64" \
    -Dsandboxgc.sqlite.natives="$lib/native/org/sqlite/native/Linux" \
    -cp "$lib/sandbox-gc.jar" ${SANDBOX_GC_JAVA_OPTS:-} "$@"
}
