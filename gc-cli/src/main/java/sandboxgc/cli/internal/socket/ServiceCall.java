package sandboxgc.cli.internal.socket;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.eclipse.jetty.http.HttpStatus;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupReading;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.EventPage;
import sandboxgc.Lease;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SpaceReport;
import sandboxgc.Status;
import sandboxgc.SweepReport;
import sandboxgc.Unscheduled;
import sandboxgc.cli.internal.config.Values;
import sandboxgc.cli.internal.output.ExplanationView;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.SpaceJson;
import sandboxgc.cli.internal.output.StatusFigures;
import sandboxgc.internal.service.Service;

/** Carries out one request: reads its fields, makes one call of the service, and answers. */
final class ServiceCall {
  private final Supplier<Backend> latest;
  private final Backend backend;
  private final Service service;
  private final Peer peer;
  private final RequestFields fields;

  ServiceCall(Supplier<Backend> latest, Peer peer, RequestFields fields) {
    this.latest = latest;
    this.peer = peer;
    this.fields = fields;
    backend = latest.get();
    service = backend.service();
  }

  void answer(Route route, Exchange exchange) throws IOException {
    Json.Fields answer =
        switch (route) {
          case SCHEDULE -> schedule();
          case UNSCHEDULE -> unschedule();
          case REMOVE -> remove();
          case UNMOUNT -> report(service.unmount(paths(), options()));
          case RESTORE -> report(service.restore(paths()));
          case PRUNE -> prune();
          case SWEEP -> sweep();
          case PENDING -> ReportJson.deadlines(service.pending());
          case HISTORY -> history();
          case STATUS -> status();
          case DU -> du();
          case EXPLAIN -> new ExplanationView(service.explain(requiredPath("path")), null)::write;
          case EVENTS -> events(exchange);
          case LEASES -> leases();
          case LEASES_CREATE -> createLease();
          case LEASES_RENEW -> renewLease();
          case LEASES_RELEASE -> releaseLease();
          case CGROUPS_CREATE -> createCgroup();
          case CGROUPS_USAGE -> cgroupUsage();
          case CGROUPS_REAP -> reapCgroups();
        };
    exchange.answer(HttpStatus.OK_200, answer);
  }

  private Json.Fields schedule() {
    Duration delay = fields.duration("in", Values::delay);
    List<Deadline> added =
        service.schedule(paths(), delay, directory("cgroup"), fields.flag("kill"));
    tellReloaded(delay);
    return ReportJson.deadlines(added);
  }

  /** A reload during the call has started another timer. */
  private void tellReloaded(Duration delay) {
    Service reloaded = latest.get().service();
    if (!reloaded.equals(service)) {
      reloaded.scheduled(delay);
    }
  }

  private static Json.Fields report(Report report) {
    return json -> ReportJson.write(json, report);
  }

  private Json.Fields unschedule() {
    Unscheduled answer = service.unschedule(requiredPath("path"));
    return json -> ReportJson.unscheduled(json, answer);
  }

  private Json.Fields remove() {
    BytePath cgroup = directory("cgroup");
    boolean kill = fields.flag("kill");
    if (kill && cgroup == null) {
      throw new RefusedException("kill goes with cgroup");
    }
    backend.process().applyToThisThread();
    Report report =
        cgroup == null
            ? service.collect(paths(), options())
            : service.collect(paths(), options(), cgroup, kill);
    return report(report);
  }

  private Json.Fields prune() {
    backend.process().applyToThisThread();
    return report(service.prune(fields.duration("within", Values::duration)));
  }

  private Json.Fields sweep() {
    BytePath path = directory("root");
    boolean dryRun = fields.flag("dry_run");
    backend.process().applyToThisThread();
    SweepReport sweep;
    if (path == null) {
      sweep = dryRun ? service.plan() : service.sweep();
    } else {
      Root root = backend.config().rootAt(path, service.node().watchdog());
      sweep = dryRun ? service.plan(root) : service.sweep(root);
    }
    return json -> ReportJson.sweep(json, sweep);
  }

  private Json.Fields history() {
    BytePath top = path("path").orElse(BytePath.ROOT);
    int limit =
        fields.whole("limit", 1, Integer.MAX_VALUE).map(Long::intValue).orElse(Integer.MAX_VALUE);
    Optional<Long> after = after();
    boolean hasSince = fields.text("since").isPresent();
    if (hasSince && after.isPresent()) {
      throw new RefusedException("give either since or after");
    }
    if (after.isPresent()) {
      EventPage page = service.events(top, after.get(), limit, Duration.ZERO);
      return json -> ReportJson.events(json, page);
    }
    Instant since =
        hasSince ? Instant.now().minus(fields.duration("since", Values::duration)) : Instant.EPOCH;
    List<Event> events = service.history(top, since, limit);
    return json -> json.rows("history", events, event -> ReportJson.event(json, event));
  }

  private Json.Fields status() {
    Status status = service.status();
    return json -> StatusFigures.write(json, status);
  }

  /** Returns the stream's last line. */
  private Json.Fields events(Exchange exchange) throws IOException {
    new EventStream(latest, peer, exchange).send(path("path").orElse(BytePath.ROOT), after());
    return json -> json.text("error", Exchange.STOPPING);
  }

  private Optional<Long> after() {
    return fields.whole("after", 0, Long.MAX_VALUE - 1);
  }

  private Json.Fields du() {
    BytePath path = directory("root");
    backend.process().applyToThisThread();
    SpaceReport space =
        path == null
            ? service.du()
            : service.du(backend.config().rootAt(path, service.node().watchdog(), false));
    return json -> SpaceJson.write(json, space);
  }

  private Json.Fields leases() {
    List<Lease> leases = service.leases();
    return json -> json.rows("leases", leases, lease -> ReportJson.lease(json, lease));
  }

  private Json.Fields createLease() {
    BytePath root = requiredDirectory("root");
    Optional<Long> pid = fields.whole("pid", 1, Integer.MAX_VALUE);
    if (pid.isPresent() == fields.has("ttl")) {
      throw fields.missing("either pid or ttl");
    }
    pid.ifPresent(any -> peer.requireSamePids("a ttl"));
    Lease.Terms terms = Lease.Terms.in(root);
    Lease lease =
        service.lease(
            terms
                .withName(fields.text("name").map(BytePath::of).orElse(null))
                .withKey(fields.text("key").orElse(terms.key()))
                .withCgroupParent(directory("cgroup_parent"))
                .withPid(pid.orElse((long) peer.credentials().pid()))
                .withTtl(pid.isPresent() ? null : fields.duration("ttl", Values::duration))
                .withKeep(keep()));
    return json -> ReportJson.lease(json, lease);
  }

  private Json.Fields renewLease() {
    Duration ttl = fields.duration("ttl", Values::duration);
    Lease lease = service.renew(requiredPath("path"), fields.text("key").orElse(null), ttl);
    return json -> ReportJson.lease(json, lease);
  }

  private Json.Fields releaseLease() {
    Duration keep = keep();
    backend.process().applyToThisThread();
    Result result = service.release(requiredPath("path"), fields.text("key").orElse(null), keep);
    tellReloaded(keep);
    return json -> ReportJson.released(json, result);
  }

  private Duration keep() {
    return fields.has("keep") ? fields.duration("keep", Values::duration) : Duration.ZERO;
  }

  private Json.Fields createCgroup() {
    BytePath parent = requiredDirectory("parent");
    String name = fields.text("name").orElseThrow(() -> fields.missing("name"));
    BytePath made = service.cgroups().create(parent, name);
    return json -> json.path("path", made);
  }

  private Json.Fields cgroupUsage() {
    BytePath cgroup = directory("path");
    Optional<Long> pid = fields.whole("pid", 1, Integer.MAX_VALUE);
    if ((cgroup == null) == pid.isEmpty()) {
      throw fields.missing("either path or pid");
    }
    pid.ifPresent(any -> peer.requireSamePids("the cgroup's path"));
    CgroupReading reading =
        cgroup == null ? service.cgroups().usage(pid.get()) : service.cgroups().usage(cgroup);
    return ReportJson.reading(reading);
  }

  private Json.Fields reapCgroups() {
    List<BytePath> cgroups = fields.paths("paths");
    requireSameDirectories(cgroups);
    Report report = service.cgroups().reap(cgroups, fields.flag("kill"), options());
    backend.listener().finished(service.node());
    return ReportJson.reaped(report);
  }

  /** A request cannot turn the configuration's dry run off. */
  private Options options() {
    Options options = service.options();
    return fields.flag("dry_run") ? options.toBuilder().dryRun(true).build() : options;
  }

  private List<BytePath> paths() {
    List<BytePath> paths = fields.paths("paths");
    requireSame(paths);
    return paths;
  }

  private Optional<BytePath> path(String name) {
    Optional<BytePath> path = fields.path(name);
    requireSame(path.stream().toList());
    return path;
  }

  private BytePath requiredPath(String name) {
    return path(name).orElseThrow(() -> fields.missing(name));
  }

  /** Returns a path of which the service follows the last link too, or null if none was given. */
  private @Nullable BytePath directory(String name) {
    Optional<BytePath> path = fields.path(name);
    requireSameDirectories(path.stream().toList());
    return path.orElse(null);
  }

  private BytePath requiredDirectory(String name) {
    return Optional.ofNullable(directory(name)).orElseThrow(() -> fields.missing(name));
  }

  private void requireSameDirectories(List<BytePath> paths) {
    requireSame(paths.stream().map(path -> path.resolve(".")).toList());
  }

  private void requireSame(List<BytePath> paths) {
    peer.requireSamePaths(paths, service.node().watchdog().workers(service.options()));
  }
}
