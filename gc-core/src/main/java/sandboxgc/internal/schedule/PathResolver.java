package sandboxgc.internal.schedule;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.NamedPaths;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Reachability;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Finds out what paths name, so that they can be scheduled or looked up. A call takes one run of
 * workers, since starting them is most of its cost. Thread-safe.
 */
public final class PathResolver {
  /** For this long, calls share one lookup of the protected paths. A removal makes its own. */
  private static final long SOURCES_HOLD_NANOS = 100_000_000;

  /**
   * A resolved path that is ready to be scheduled. Its fingerprint is {@link Fingerprint#NONE} if
   * it is absent.
   *
   * @param otherPaths those by which binds show the same entry
   */
  public record Target(
      BytePath path, List<BytePath> otherPaths, Fingerprint fingerprint, Origin origin) {
    Target with(Fingerprint newFingerprint, Origin newOrigin) {
      return new Target(path, otherPaths, newFingerprint, newOrigin);
    }

    boolean isAbsent() {
      return fingerprint.equals(Fingerprint.NONE);
    }
  }

  private record Lookup(KeepSources sources, long nanos) {}

  private final Node node;
  private final Options options;
  private volatile @Nullable Lookup last;

  public PathResolver(Node node, Options options) {
    this.node = node;
    this.options = options;
  }

  /**
   * Returns a target for each path.
   *
   * @throws RefusedException if one is protected or cannot be examined
   */
  public List<Target> identify(List<BytePath> paths) {
    NamedPaths.refuseIllFormed(paths);
    Call call = new Call(recentSources());
    List<Target> targets =
        node
            .watchdog()
            .workers(options)
            .map(paths.stream().map(call.resolver::absolute).toList(), call::identify)
            .stream()
            .map(StepResult::orRefuse)
            .toList();
    KeepSources.refuse(
        targets.stream().filter(Target::isAbsent).map(Target::path).toList(),
        call.sources::objection);
    if (node.keep().veto() != null) {
      call.parents.forEach(this::warnOfLink);
    }
    return targets;
  }

  /** Resolves the parents of a path that is only looked up. */
  public BytePath resolve(BytePath path) {
    if (path.length() == 0 || path.text().indexOf('\0') >= 0) {
      throw new RefusedException(requireNonNull(ProtectedPaths.objectionToSpelling(path)));
    }
    Resolver resolver = new Resolver(node.files());
    BytePath given = resolver.absolute(path);
    return node.watchdog()
        .workers(options)
        .call(
            heartbeat ->
                Resolver.endsInDots(given)
                    ? resolver.resolve(given, heartbeat)
                    : resolver.resolve(given.parent(), heartbeat).resolve(given.name()))
        .orRefuse();
  }

  /** Follows the last name of a resolved path too, as far as no mount can hang that. */
  public BytePath follow(BytePath resolved) {
    MountTable table = node.watchdog().host().mountTable();
    return node.watchdog()
        .workers(options)
        .call(heartbeat -> new Resolver(node.files()).resolveLocally(resolved, table, heartbeat))
        .orElse(failure -> resolved);
  }

  @SuppressWarnings("ReferenceEquality") // A table is parsed anew only when it has changed.
  private KeepSources recentSources() {
    Lookup lookup = last;
    if (lookup == null
        || System.nanoTime() - lookup.nanos() > SOURCES_HOLD_NANOS
        || lookup.sources().table() != node.watchdog().host().mountTable()) {
      lookup = new Lookup(node.keep().lookUp(List.of(), options).orRefuse(), System.nanoTime());
      last = lookup;
    }
    return lookup.sources();
  }

  /** What one call knows of its paths' parents. */
  private final class Call {
    private final KeepSources sources;
    private final Resolver resolver = new Resolver(node.files());
    private final Map<BytePath, BytePath> parents = new ConcurrentHashMap<>();
    private final Map<Integer, Origin> origins = new ConcurrentHashMap<>();

    Call(KeepSources sources) {
      this.sources = sources;
    }

    /** A protected path is not opened, and so comes back as absent. */
    Target identify(BytePath given, Heartbeat heartbeat) throws SystemException {
      BytePath parent = parents.get(given.parent());
      if (parent == null) {
        parent = resolver.resolve(given.parent(), heartbeat);
        recognise(parent.resolve(given.name()), heartbeat);
        parents.put(given.parent(), parent);
      }
      BytePath path = parent.equals(given.parent()) ? given : parent.resolve(given.name());
      List<BytePath> paths = sources.views().pathsOf(path);
      Target absent =
          new Target(
              path, List.copyOf(paths.subList(1, paths.size())), Fingerprint.NONE, Origin.UNKNOWN);
      if (sources.objection(path) != null) {
        return absent;
      }
      try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
        return tree.isAbsent()
            ? absent
            : absent.with(tree.parent().fingerprint(path.name()), originOf(tree));
      }
    }

    private void recognise(BytePath path, Heartbeat heartbeat) {
      try {
        sources.recognise(path, heartbeat);
      } catch (SystemException leftToTheRemoval) {
        // That looks again, and fails if it cannot.
      }
    }

    private Origin originOf(OpenTree tree) throws SystemException {
      int mount = tree.parent().mountId();
      Origin origin = origins.get(mount);
      if (origin == null) {
        // Our own lookup may have had an automounter mount it.
        MountTable table =
            sources.table().holding(tree.path()).id() == mount
                ? sources.table()
                : node.watchdog().host().mountTable();
        origin = new Reachability(node, table).originOf(tree.path());
        origins.put(mount, origin);
      }
      return origin;
    }
  }

  /** Names the link, and not each directory below it, so that it warns once. */
  private void warnOfLink(BytePath written, BytePath real) {
    if (written.equals(real)) {
      return;
    }
    if (!written.equals(BytePath.ROOT)
        && !real.equals(BytePath.ROOT)
        && written.name().equals(real.name())) {
      warnOfLink(written.parent(), real.parent());
    } else {
      node.watchdog()
          .warnings()
          .warn(
              "link " + written,
              "the veto is asked about paths in "
                  + real
                  + ", so it cannot match what was scheduled through a link as "
                  + written
                  + "; give it real paths");
    }
  }
}
