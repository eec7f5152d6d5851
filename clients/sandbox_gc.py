"""A client of the sandbox-gc daemon's socket. It needs only Python 3.8 and its standard library.

    gc = Client()
    with gc.lease("/scratch", keep_on_failure="1d") as lease:
        lease.run(["make"], check=True)
    gc.schedule(["/var/lib/agent/run-42"], timedelta(days=7))

A path may be str, bytes or a Path, and must be absolute. Answers have str, as os.fsdecode gives it.
openapi.yaml describes every field.
"""

from __future__ import annotations

import base64
import http.client
import json
import os
import socket
import subprocess
import time
import urllib.parse
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Iterable, Iterator, Sequence, TypedDict, Union, cast

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Duration = Union[str, timedelta]

DEFAULT_SOCKET = "/run/sandbox-gc/api.sock"
_TWIN = "_base64"
_RECONNECT_SECONDS = 0.25
_GONE = ("removed", "absent", "set-aside")


class Usage(TypedDict):
    cpu_usec: int | None
    cpu_user_usec: int | None
    cpu_system_usec: int | None
    memory_bytes: int | None
    memory_peak_bytes: int | None
    working_set_bytes: int | None
    oom_kills: int | None
    tasks: int | None
    io_read_bytes: int | None
    io_write_bytes: int | None


class Deadline(TypedDict):
    path: str
    due: str
    attempts: int
    reason: str | None
    cgroup: str | None
    kill: bool


class Unscheduled(TypedDict):
    cancelled: bool
    reusable: bool
    unscheduled: list[Deadline]


class _Details(TypedDict, total=False):
    detail: str
    pids: list[int]
    bytes: int | None
    usage: Usage | None


class Result(_Details):
    path: str
    outcome: str
    reason: str | None
    action: str | None
    motive: str | None


class Unmount(TypedDict):
    mount_id: int
    target: str
    result: str


class Report(TypedDict):
    dry_run: bool
    sandboxes: list[Result]
    unmounts: list[Unmount]
    totals: dict[str, int | None]


class Sweep(Report):
    roots: list[dict[str, Any]]
    cgroups: list[Result]


class Event(Result):
    id: int
    at: str
    cause: str
    actor: str | None
    command: str | None
    rule: str | None
    entries: int | None
    unmounts: list[Unmount]


class Explanation(Result):
    sandbox: str
    rule: str
    facts: dict[str, str]
    goes_at: str | None
    when: str
    history: Event | None


@dataclass
class Lease:
    """A new sandbox and its cgroup. Once it is released, result has the outcome and the usage."""

    path: str
    cgroup: str | None
    key: str
    result: Result | None = None

    def command(self, args: Sequence[str]) -> list[str]:
        """Returns a command line that runs args in the cgroup and the sandbox."""
        script = '{ [ -z "$0" ] || echo 0 >"$0/cgroup.procs"; } && cd "$1" && export SANDBOX_PATH="$1" && shift'
        return ["sh", "-c", script + ' && exec "$@"', self.cgroup or "", self.path, *args]

    def run(self, args: Sequence[str], **options: Any) -> subprocess.CompletedProcess[Any]:
        """Like subprocess.run, in the cgroup and the sandbox."""
        return subprocess.run(self.command(args), **options)


class Error(Exception):
    """The daemon's refusal. With status 400 nothing was touched; with 409, a lease's name is taken."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class HistoryTrimmed(Exception):
    """Events may be missing. Take last_event_id(), look at pending(), and go on from that id."""


class Client:
    """Safe to share between threads and across a fork: each call has its own connection.

    A call waits out a daemon that restarts or is busy, for retry seconds. Then it raises OSError if the
    daemon cannot be reached, or Error if it refuses. One that times out may still be carried out.
    """

    def __init__(self, path: AnyPath = DEFAULT_SOCKET, timeout: float | None = None, retry: float = 30) -> None:
        self._path = os.fspath(path)
        self._timeout = timeout
        self._retry = retry

    @contextmanager
    def lease(
        self, root: AnyPath, name: str | None = None, *, key: str | None = None, cgroup_parent: AnyPath | None = None,
        ttl: Duration | None = None, keep: Duration = "0s", keep_on_failure: Duration | None = None
    ) -> Iterator[Lease]:
        """Gives a new sandbox to a with block, and releases it afterwards. An exception or a crash is a failure.

        The lease stands while this process lives or, with a ttl, while it is renewed in time.
        """
        holder: dict[str, Any] = {"pid": os.getpid()} if ttl is None else {"ttl": _duration(ttl)}
        places = {**_path("root", root), **_path("cgroup_parent", cgroup_parent)}
        if_failed = keep if keep_on_failure is None else keep_on_failure
        fields = {**places, **holder, "name": name, "key": key or os.urandom(16).hex(), "keep": _duration(if_failed)}
        lease = _lease(self._call("POST", "leases/create", fields))
        try:
            yield lease
        except BaseException:
            self.release(lease, if_failed)
            raise
        self.release(lease, keep)

    def renew(self, lease: Lease, ttl: Duration) -> None:
        self._call("POST", "leases/renew", {**_path("path", lease.path), "key": lease.key, "ttl": _duration(ttl)})

    def release(self, lease: Lease, keep: Duration = "0s") -> Result:
        """Kills what is left of the job, unmounts, and deletes the sandbox or gives it a deadline."""
        if lease.result is None:
            fields = {**_path("path", lease.path), "key": lease.key, "keep": _duration(keep)}
            lease.result = cast(Result, self._call("POST", "leases/release", fields))
        return lease.result

    def leases(self) -> list[Lease]:
        return [_lease(row) for row in self._call("GET", "leases", {})["leases"]]

    def schedule(
        self, paths: Iterable[AnyPath], delay: Duration, *, cgroup: AnyPath | None = None, kill: bool = False
    ) -> list[Deadline]:
        """Has trees removed after a delay. Returns once that is durable."""
        fields = {**_paths(paths), "in": _duration(delay), **_path("cgroup", cgroup), "kill": kill}
        return cast("list[Deadline]", self._call("POST", "schedule", fields)["pending"])

    def unschedule(self, path: AnyPath) -> Unscheduled:
        """Cancels a deadline. Use the path again only if the answer says that it is reusable."""
        return cast(Unscheduled, self._call("POST", "unschedule", _path("path", path)))

    def remove(
        self, paths: Iterable[AnyPath], *, dry_run: bool = False, cgroup: AnyPath | None = None, kill: bool = False
    ) -> Report:
        """Collects trees now. One that stays is no error: look at its outcome."""
        fields = {**_paths(paths), "dry_run": dry_run, **_path("cgroup", cgroup), "kill": kill}
        return cast(Report, self._call("POST", "remove", fields))

    def unmount(self, paths: Iterable[AnyPath], *, dry_run: bool = False) -> Report:
        return cast(Report, self._call("POST", "unmount", {**_paths(paths), "dry_run": dry_run}))

    def restore(self, paths: Iterable[AnyPath]) -> Report:
        return cast(Report, self._call("POST", "restore", _paths(paths)))

    def prune(self, within: Duration) -> Report:
        return cast(Report, self._call("POST", "prune", {"within": _duration(within)}))

    def sweep(self, root: AnyPath | None = None, *, dry_run: bool = False) -> Sweep:
        return cast(Sweep, self._call("POST", "sweep", {**_path("root", root), "dry_run": dry_run}))

    def pending(self) -> list[Deadline]:
        return cast("list[Deadline]", self._call("GET", "pending", {})["pending"])

    def history(self, path: AnyPath | None = None, *, limit: int | None = None) -> list[Event]:
        """Returns the newest events at or below a path, oldest first."""
        return cast("list[Event]", self._call("GET", "history", {**_path("path", path), "limit": limit})["history"])

    def last_event_id(self) -> int:
        return max((event["id"] for event in self.history(limit=1)), default=0)

    def events(self, after: int, path: AnyPath | None = None) -> Iterator[Event]:
        """Yields each event after an id, for ever. It waits out a daemon that restarts or is busy."""
        while True:
            try:
                for event in self._stream(after, path, None):
                    after = event["id"]
                    yield event
            except Error as refusal:
                if refusal.status != 503:
                    raise
            except (ConnectionError, FileNotFoundError):
                pass
            time.sleep(_RECONNECT_SECONDS)

    def wait(self, path: AnyPath, timeout: float | None = None) -> Event | None:
        """Returns the event in which a tree went, once it has; None if there is none. Raises TimeoutError."""
        parent, name = os.path.split(os.fsdecode(path).rstrip("/"))
        real = os.path.join(os.path.realpath(parent), name)
        end = None if timeout is None else time.monotonic() + timeout

        def took_it(event: Event) -> bool:
            return event["outcome"] in _GONE and f"{real}/".startswith(event["path"] + "/")

        first = _identity(real)
        while True:
            after = self.last_event_id()
            # A tree leaves its name before it is deleted. Its deadline ends when its event is written.
            if not os.path.lexists(real) and all(row["path"] != real for row in self.pending()):
                return next((event for event in reversed(self.history(real)) if took_it(event)), None)
            try:
                for event in self._stream(after, None, end):
                    # After a purge of files, "removed" means only that some files in a directory went.
                    if took_it(event) and (event["cause"] != "sweep" or first is None or _identity(real) != first):
                        return event
            except socket.timeout:
                raise TimeoutError(f"{real} is still there, or its removal is not on record") from None
            except (ConnectionError, FileNotFoundError, HistoryTrimmed):
                pass
            time.sleep(_RECONNECT_SECONDS)

    def du(self, root: AnyPath | None = None) -> dict[str, Any]:
        return self._call("GET", "du", _path("root", root))

    def status(self) -> dict[str, Any]:
        return self._call("GET", "status", {})

    def explain(self, path: AnyPath) -> Explanation:
        return cast(Explanation, self._call("GET", "explain", _path("path", path)))

    def create_cgroup(self, parent: AnyPath, name: str) -> str:
        """Makes a cgroup that never existed before, and returns its directory."""
        return cast(str, self._call("POST", "cgroups/create", {**_path("parent", parent), "name": name})["path"])

    def cgroup_usage(self, path: AnyPath | None = None, *, pid: int | None = None) -> Usage | None:
        """Reads a cgroup, or those of a process. Returns None if there is nothing to read."""
        return cast("Usage | None", self._call("GET", "cgroups/usage", {**_path("path", path), "pid": pid})["usage"])

    def reap_cgroups(self, paths: Iterable[AnyPath], *, kill: bool = False, dry_run: bool = False) -> list[Result]:
        """Removes cgroups, and returns their final usage."""
        fields = {**_paths(paths), "kill": kill, "dry_run": dry_run}
        return cast("list[Result]", self._call("POST", "cgroups/reap", fields)["cgroups"])

    def _call(self, method: str, route: str, fields: dict[str, Any]) -> dict[str, Any]:
        # A second cgroups/create would make a second cgroup, so it is repeated only if the first did not arrive.
        unreached = ConnectionRefusedError if route == "cgroups/create" else ConnectionError
        end = time.monotonic() + self._retry
        while True:
            try:
                return self._call_once(method, route, fields)
            except (Error, unreached, FileNotFoundError) as failure:
                if (isinstance(failure, Error) and failure.status != 503) or time.monotonic() >= end:
                    raise
            time.sleep(_RECONNECT_SECONDS)

    def _call_once(self, method: str, route: str, fields: dict[str, Any]) -> dict[str, Any]:
        with closing(_Connection(self._path, self._timeout)) as connection:
            response = connection.ask(method, route, fields)
            try:
                return _parse(response.read())
            except http.client.IncompleteRead as cut:
                raise ConnectionResetError("the daemon's answer was cut short") from cut

    def _stream(self, after: int, path: AnyPath | None, end: float | None) -> Iterator[Event]:
        """Ends when the daemon does. At the monotonic time end, it raises socket.timeout."""
        with closing(_Connection(self._path, _time_left(end))) as connection:
            connection.connect()
            stream = connection.sock
            response = connection.ask("GET", "events", {"after": after, **_path("path", path)})
            try:
                while (line := response.readline()).endswith(b"\n"):
                    row = _parse(line)
                    if row.get("trimmed"):
                        raise HistoryTrimmed(f"events after {row['after']} may be missing")
                    if "id" in row:
                        yield cast(Event, row)
                    stream.settimeout(_time_left(end))
            except http.client.IncompleteRead:
                return


class _Connection(http.client.HTTPConnection):
    def __init__(self, path: str | bytes, timeout: float | None) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)

    def ask(self, method: str, route: str, fields: dict[str, Any]) -> http.client.HTTPResponse:
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            if method == "GET":
                self.request(method, f"/v1/{route}?{urllib.parse.urlencode(given)}")
            else:
                self.request(method, f"/v1/{route}", json.dumps(given).encode(), {"Content-Type": "application/json"})
        except BrokenPipeError:
            pass  # The daemon may refuse a request before it has read all of it. Its answer says why.
        response = self.getresponse()
        if response.status != 200:
            raise Error(response.status, _parse(response.read())["error"])
        return response


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _time_left(end: float | None) -> float | None:
    if end is None:
        return None
    left = end - time.monotonic()
    if left <= 0:
        raise socket.timeout()
    return left


def _lease(fields: dict[str, Any]) -> Lease:
    return Lease(fields["path"], fields["cgroup"], fields["key"])


def _encode(path: AnyPath) -> str:
    return base64.b64encode(os.fsencode(path)).decode()


def _path(name: str, path: AnyPath | None) -> dict[str, Any]:
    return {} if path is None else {name + _TWIN: _encode(path)}


def _paths(paths: Iterable[AnyPath]) -> dict[str, Any]:
    if isinstance(paths, (str, bytes)):
        raise TypeError("paths must be a list of paths, not one path")
    return {"paths" + _TWIN: [_encode(path) for path in paths]}


def _duration(duration: Duration) -> str:
    return duration if isinstance(duration, str) else f"{duration // timedelta(milliseconds=1)}ms"


def _parse(text: bytes) -> dict[str, Any]:
    return cast("dict[str, Any]", json.loads(text, object_hook=_with_exact_paths))


def _with_exact_paths(fields: dict[str, Any]) -> dict[str, Any]:
    for name in ("path", "cgroup", "target", "sandbox"):
        if name + _TWIN in fields:
            fields[name] = os.fsdecode(base64.b64decode(fields.pop(name + _TWIN)))
        elif isinstance(fields.get(name), str):
            fields[name] = os.fsdecode(fields[name].encode())
    return fields
