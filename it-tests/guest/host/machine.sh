# shellcheck shell=bash
# Starts and stops the guest, and runs commands in it through the shared folder.
: "${checkout:?}" "${cache:?}" "${guest:?}"

machine=$cache/machine
share=$machine/share
# In seconds. Only a guest that hangs should reach it.
job_limit=2400

guest_runs() {
  local pid
  read -r pid 2>/dev/null <"$machine/pid" && grep -qzF -- "$machine/pid" "/proc/$pid/cmdline" 2>/dev/null
}

# Boots $image. The guest's writes go to a temporary file, so the image stays as it was built.
# With norandmaps, QEMU need not translate a program again each time that it starts.
start_guest() {
  say "booting the guest"
  rm -rf --one-file-system -- "$machine"
  mkdir -p -- "$share/jobs"
  echo "${image:?}" >"$machine/image"
  TMPDIR=$machine logged qemu-system-x86_64 -daemonize -pidfile "$machine/pid" \
    -accel tcg,tb-size=512 -cpu Nehalem -smp 1 -m 3072 -nodefaults -nic none -display none \
    -kernel "$image/vmlinuz" -initrd "$image/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 mitigations=off norandmaps cryptomgr.notests quiet' \
    -drive "file=$image/disk.img,format=raw,if=virtio,snapshot=on" -device virtio-rng-pci \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" -serial "file:$machine/console.log"
  in_guest true || die "the guest did not boot; see $machine/console.log"
}

stop_guest() {
  guest_runs || return 0
  kill "$(<"$machine/pid")"
  while guest_runs; do sleep 0.1; done
}

restarts() { grep -c -e 'reboot: Restarting system' -e 'sysrq: Resetting' "$machine/console.log" || :; }

# Takes the command that restarts it.
reboot_guest() {
  local before deadline=$((SECONDS + job_limit))
  before=$(restarts)
  in_guest "systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1ms $1" || return
  until (($(restarts) > before)); do
    ((SECONDS < deadline)) && guest_runs || return 1
    sleep 0.5
  done
}

# Gives the guest today's scenarios and recipes, the last build's OCI image, and the package to try, if any.
share_files() {
  rm -rf -- "${share:?}"/{lib,scenarios,config,image}
  cp -r -- "$guest/lib" "$guest/scenarios" "$checkout/config" "$share"
  [[ ! -d $checkout/gc-cli/target/image ]] || cp -r -- "$checkout/gc-cli/target/image" "$share"
  [[ -z $1 ]] || cp -- "$1" "$share/candidate.deb"
}

# Runs shell text as root, and passes on its output and status. A guest that hangs is stopped.
in_guest() {
  local job=$share/jobs/${EPOCHREALTIME/./} deadline=$((SECONDS + job_limit))
  printf '%s\n' "$1" >"$job.new"
  : >"$job.out"
  mv -- "$job.new" "$job.job"
  until [[ -s $job.status ]]; do
    if ((SECONDS > deadline)) || ! guest_runs; then
      cat -- "$job.out"
      echo "the guest died, or did not answer in $job_limit s; see $machine/console.log"
      stop_guest
      return 1
    fi
    sleep 0.2
  done
  cat -- "$job.out"
  return "$(<"$job.status")"
}
