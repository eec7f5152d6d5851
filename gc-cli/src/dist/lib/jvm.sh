# shellcheck shell=sh
# How sandbox-gc starts its JVM. Sourced with $lib set to this directory. It forks nothing.
: "${lib:?}"

refuse() {
  echo "sandbox-gc: $1" >&2
  exit 2
}

# Sets $java. Under cron, PATH may lack the Java that the class-data archive was made with.
find_java() {
  java=
  if [ -n "${JAVA_HOME:-}" ] && [ -x "$JAVA_HOME/bin/java" ]; then
    java=$JAVA_HOME/bin/java
  elif [ -r "$lib/java-path" ] && read -r java <"$lib/java-path" && [ -x "$java" ]; then
    :
  elif command -v java >/dev/null; then
    java=java
  else
    refuse "no Java found; install Java 17 or later, or set JAVA_HOME"
  fi
}

# Replaces the shell with the JVM.
exec_java() {
  [ -r /proc/self/mountinfo ] || refuse "this needs Linux, with /proc mounted"
  find_java
  # Without a locale, the JVM cannot open its own files if their path is not ASCII.
  export LC_ALL=C.UTF-8
  jna=$lib/native/com/sun/jna
  # -Xlog:disable: JVM warnings would go to stdout, into the JSON.
  # -XX:-UsePerfData, jna.nounpack: nothing is written to /tmp, which may be full.
  # jna.platform.library.path: JNA would otherwise run ldconfig.
  # C1 and the serial collector start fastest and smallest; the time goes to the kernel anyway.
  # One compiler thread leaves the other core to the work; loops over many sandboxes compile early.
  # To learn its cgroup's limits, the JVM would parse the whole mount table, and then poll them.
  # So the heap's limit is half of the machine's memory, whatever the cgroup allows.
  set -f
  # shellcheck disable=SC2086 # The variable holds several options.
  exec "$java" -Xlog:disable -XX:-UsePerfData -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
    -XX:CICompilerCount=1 -XX:Tier3BackEdgeThreshold=5000 \
    -XX:-UseContainerSupport -XX:-UseDynamicNumberOfCompilerThreads \
    -Xms40m -Xmn16m -XX:MaxRAMPercentage=50 --enable-native-access=ALL-UNNAMED \
    -Djna.nounpack=true -Djna.platform.library.path=/usr/lib \
    -Djna.boot.library.path="$jna/linux-x86-64:$jna/linux-aarch64" \
    -Dsandboxgc.sqlite.natives="$lib/native/org/sqlite/native/Linux" \
    -cp "$lib/sandbox-gc.jar" ${SANDBOX_GC_JAVA_OPTS:-} "$@"
}
