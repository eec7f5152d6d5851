# shellcheck shell=sh
# What torture, benchmark and fuzz share. Sourced with $here set to this directory.
: "${here:?}"
checkout=${here%/*}

# Builds the product and the tools if a source has changed, and sets $classpath.
# The argument names a Maven profile, which adds its dependencies.
build() {
  list=$here/target/$1.classpath
  if [ ! -e "$list" ] || [ -n "$(find "$checkout/pom.xml" "$checkout"/*/pom.xml "$checkout"/*/src \
    -newer "$list" -print -quit)" ]; then
    echo "building..." >&2
    rm -f -- "$list"
    (cd "$checkout" && LC_ALL=C.UTF-8 mvn -B -q -Dquick -DskipTests -P "tools,$1" \
      -Dtools.classpath="$list" package) >&2 || exit 2
  fi
  classpath=$here/target/test-classes:$(cat "$list")
}

# Replaces the shell with a JVM in the cage.
exec_caged() {
  export LC_ALL=C.UTF-8
  exec "$here/cage/bin/java" -XX:+UseSerialGC -XX:-UsePerfData --enable-native-access=ALL-UNNAMED \
    -Dsandboxgc.checkout="$checkout" -cp "$classpath" "$@"
}
