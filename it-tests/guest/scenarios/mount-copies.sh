# shellcheck shell=bash
# Copies of a sandbox's mounts in other services do not keep it, but a service's own bind does.
sandbox root/{copied,bound}
bind_volume volume root/copied/data
mkdir view
defer systemctl stop slave-copy private-copy binder
service() { systemd-run --quiet --collect --service-type=exec --unit "$@" sleep infinity; }
service slave-copy -p PrivateTmp=yes -p ProtectSystem=strict
service private-copy unshare --mount --propagation private
service binder -p "BindPaths=${work:?}/root/bound:$work/view"
has_copy() { grep -qF "$work/root/copied/data" "/proc/$1/mountinfo"; }
copier=$(systemctl show --value --property=MainPID private-copy)
eventually grep -qx sleep "/proc/$copier/comm"
has_copy "$copier"

gc rm --json root/{copied,bound}
check "the sandbox with copies goes" removed root/copied
check "its volume is whole" whole volume
check "the private copy is gone too" not has_copy "$copier"
check "the sandbox that a service has bound stays" kept root/bound exported
