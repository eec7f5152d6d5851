# shellcheck shell=bash
# Starts and stops the guest, and runs commands in it through the shared folder.
: "${cache:?}" "${guest:?}"

machine=$cache/machine
share=$machine/share
# In seconds. Only a guest that hangs should reach it.
job_limit=1200

guest_runs() {
  local pid
  read -r pid 2>/dev/null <"$machine/pid" && grep -qzF -- "$machine/pid" "/proc/$pid/cmdline" 2>/dev/null
}

# Boots $image. The guest's writes go to a temporary file, so the image stays as it was built.
start_guest() {
  say "booting the guest"
  rm -rf --one-file-system -- "$machine"
  mkdir -p -- "$share/jobs"
  echo "${image:?}" >"$machine/image"
  TMPDIR=$machine logged qemu-system-x86_64 -daemonize -pidfile "$machine/pid" \
    -accel tcg,tb-size=512 -cpu Nehalem -smp 1 -m 3072 -nodefaults -nic none -display none \
    -kernel "$image/vmlinuz" -initrd "$image/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 mitigations=off cryptomgr.notests quiet' \
    -drive "file=$image/disk.img,format=raw,if=virtio,snapshot=on" -device virtio-rng-pci \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" -serial "file:$machine/console.log"
  in_guest true || die "the guest did not boot; see $machine/console.log"
}

stop_guest() {
  guest_runs || return 0
  kill "$(<"$machine/pid")"
  while guest_runs; do sleep 0.1; done
}

reboot_guest() {
  local before deadline=$((SECONDS + job_limit))
  before=$(grep -c 'reboot: Restarting system' "$machine/console.log" || :)
  in_guest 'systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1ms systemctl reboot' || return
  until (($(grep -c 'reboot: Restarting system' "$machine/console.log") > before)); do
    ((SECONDS < deadline)) && guest_runs || return 1
    sleep 0.5
  done
}

# Gives the guest today's scenarios and, if there is one, the package to try.
share_files() {
  rm -rf -- "${share:?}"/{lib,scenarios}
  cp -r -- "$guest/lib" "$guest/scenarios" "$share"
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
