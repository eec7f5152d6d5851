package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * What the roots' {@code live-command} and {@code kube-node} say during one run. Each is asked when
 * a sandbox first depends on it, and again once its answer is old. A failure is remembered for the
 * rest of the run. Thread-safe.
 */
public final class LiveLists {
  // An answer is used for ten times what it took, so that asking costs a tenth of the run at most.
  private static final long LIFE_TIMES_COST = 10;
  private static final long SHORTEST_LIFE_NANOS = 1_000_000_000L;
  private static final long LONGEST_LIFE_NANOS = 10_000_000_000L;
  private static final int MOST_BYTES = 16 << 20;
  private static final long POLL_NANOS = 1_000_000;

  private final Host host;
  private final MountTable table;
  private final LongSupplier nanos;
  private final Map<Map.Entry<Root, BytePath>, List<Source>> ofRoot = new HashMap<>();

  LiveLists(Host host, MountTable table, LongSupplier nanos) {
    this.nanos = nanos;
    this.host = host;
    this.table = table;
  }

  /**
   * Returns the verdict on a sandbox that is listed, or whose list cannot be had; or null. A pod's
   * uid never returns, so a known orphan takes no uncached list from the API server.
   */
  @Nullable Verdict check(
      ManagedRoot root,
      BytePath sandbox,
      boolean knownOrphan,
      LiveList.Test test,
      Heartbeat heartbeat) {
    List<Source> sources = sourcesOf(root);
    int skipped = knownOrphan && root.given().kubeNode() != null ? 1 : 0;
    Verdict verdict = null;
    for (Source source : sources.subList(0, sources.size() - skipped)) {
      verdict = verdict != null ? verdict : source.check(sandbox, test, heartbeat);
    }
    return verdict;
  }

  private synchronized List<Source> sourcesOf(ManagedRoot root) {
    Map.Entry<Root, BytePath> key = Map.entry(root.given(), root.path());
    List<Source> sources = ofRoot.get(key);
    if (sources == null) {
      sources = new ArrayList<>(0);
      String command = root.given().liveCommand();
      String node = root.given().kubeNode();
      Duration timeout = root.options().timeout();
      if (command != null) {
        sources.add(
            new Source(
                root,
                "the live-command",
                root.given().allowEmptyList(),
                heartbeat -> host.shell().run(command, timeout, MOST_BYTES, heartbeat)));
      }
      if (node != null) {
        // A cached list can prove that a pod is live. The uncached one, which proves that a pod has
        // ended, comes last.
        for (boolean cached : List.of(true, false)) {
          sources.add(
              new Source(
                  root,
                  "the API server",
                  false,
                  heartbeat -> host.podsOnNode(node, cached, timeout, heartbeat)));
        }
      }
      ofRoot.put(key, sources);
    }
    return sources;
  }

  private final class Source {
    private final ManagedRoot root;
    private final String name;
    private final boolean mayBeEmpty;
    private final Function<Heartbeat, Shell.Ended> question;
    private final ReentrantLock lock = new ReentrantLock();
    private @Nullable LiveList list;
    private long expiryNanos;
    private volatile @Nullable Verdict failure;

    Source(
        ManagedRoot root,
        String name,
        boolean mayBeEmpty,
        Function<Heartbeat, Shell.Ended> question) {
      this.root = root;
      this.name = name;
      this.mayBeEmpty = mayBeEmpty;
      this.question = question;
    }

    /** One worker asks, and the others wait for its answer, unless that worker is stuck. */
    @Nullable Verdict check(BytePath sandbox, LiveList.Test test, Heartbeat heartbeat) {
      Duration patience = root.options().timeout().multipliedBy(2);
      long start = nanos.getAsLong();
      while (failure == null) {
        if (lock.tryLock()) {
          try {
            LiveList recent = recent(heartbeat);
            return recent != null && test.finds(recent, root, sandbox)
                ? Verdict.kept(Reason.LIVE, name + " lists it")
                : failure;
          } finally {
            lock.unlock();
          }
        }
        heartbeat.sleep(POLL_NANOS);
        if (patience.compareTo(Duration.ofNanos(nanos.getAsLong() - start)) < 0) {
          fail(Reason.TIMEOUT, "did not answer in time");
        }
      }
      return failure;
    }

    private @Nullable LiveList recent(Heartbeat heartbeat) {
      if (failure == null && (list == null || nanos.getAsLong() - expiryNanos > 0)) {
        list = null;
        heartbeat.at("ask " + name + " about", root.path());
        long asked = nanos.getAsLong();
        Shell.Ended answer = question.apply(heartbeat);
        Verdict failed = answer.failure();
        if (failed != null) {
          fail(requireNonNull(failed.reason()), failed.detail());
        } else if (!mayBeEmpty && LiveList.isEmpty(answer.output())) {
          fail(
              Reason.IO,
              "printed no name; if a live-command may rightly list nothing, set allow-empty-list");
        } else if (new String(answer.output(), ISO_8859_1).indexOf('\0') >= 0) {
          fail(
              Reason.IO, "printed a NUL byte; it must print one name to a line, and not in UTF-16");
        } else {
          list = new LiveList(answer.output(), root.path(), host.files(), table, heartbeat);
          long ready = nanos.getAsLong();
          long life = Math.max(SHORTEST_LIFE_NANOS, LIFE_TIMES_COST * (ready - asked));
          expiryNanos = ready + Math.min(life, LONGEST_LIFE_NANOS);
        }
      }
      return list;
    }

    private void fail(Reason reason, String detail) {
      failure = Verdict.failed(reason, "cannot tell what is live: " + name + " " + detail);
    }
  }
}
