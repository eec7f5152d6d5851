package sandboxgc.cli.internal.socket;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** The calls that the socket takes. {@code openapi.yaml} describes them. */
enum Route {
  SCHEDULE("POST", "paths", "in", "cgroup", "kill"),
  UNSCHEDULE("POST", "path"),
  REMOVE("POST", "paths", "dry_run", "cgroup", "kill"),
  UNMOUNT("POST", "paths", "dry_run"),
  RESTORE("POST", "paths"),
  PRUNE("POST", "within"),
  SWEEP("POST", "root", "dry_run"),
  PENDING("GET"),
  HISTORY("GET", "after", "path", "limit", "since"),
  STATUS("GET"),
  DU("GET", "root"),
  EXPLAIN("GET", "path"),
  EVENTS("GET", "after", "path"),
  LEASES("GET"),
  LEASES_CREATE("POST", "root", "name", "key", "cgroup_parent", "pid", "ttl", "keep"),
  LEASES_RENEW("POST", "path", "key", "ttl"),
  LEASES_RELEASE("POST", "path", "key", "keep"),
  CGROUPS_CREATE("POST", "parent", "name"),
  CGROUPS_USAGE("GET", "path", "pid"),
  CGROUPS_REAP("POST", "paths", "kill", "dry_run");

  final String method;
  final String path = "/v1/" + name().toLowerCase(Locale.ROOT).replace('_', '/');
  private final String fields;

  Route(String method, String... fields) {
    this.method = method;
    this.fields = String.join(" ", fields);
  }

  static Optional<Route> at(String path) {
    return Arrays.stream(values()).filter(route -> route.path.equals(path)).findAny();
  }

  List<String> fields() {
    return fields.isEmpty() ? List.of() : List.of(fields.split(" ", -1));
  }
}
