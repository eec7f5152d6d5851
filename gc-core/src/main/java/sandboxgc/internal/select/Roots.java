package sandboxgc.internal.select;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.remove.Gate;

/**
 * The configured roots, as they bear on every removal: what their layouts protect, and what they
 * call live.
 */
public final class Roots implements Gate {
  private final Host host;
  private final Markers pins;
  private final List<Root> roots;
  private final List<BoundCgroup> companions;

  /** Takes roots with resolved paths. */
  public Roots(Host host, List<Root> roots) {
    this(host, roots, List.of());
  }

  private Roots(Host host, List<Root> roots, List<BoundCgroup> companions) {
    this.companions = companions;
    this.host = host;
    this.roots = List.copyOf(roots);
    pins = new Markers(host, null);
  }

  /** Returns the root that a resolved path is below, or null. */
  public @Nullable Root rootAbove(BytePath path) {
    for (Root root : roots) {
      if (path.startsWith(root.path()) && !path.equals(root.path())) {
        return root;
      }
    }
    return null;
  }

  @Override
  public @Nullable String objection(BytePath path) {
    Root root = rootAbove(path);
    if (root == null) {
      return null;
    }
    String child = path.relativeTo(root.path()).components().get(0).text();
    return root.layout().neverOurs().contains(child)
        ? "in the " + root.layout().name() + " layout, " + child + "/ is never ours to remove"
        : null;
  }

  /** Keeps a tree that is, holds or lies in a sandbox which its layout calls live. */
  @Override
  public @Nullable Verdict admit(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    Root root = rootAbove(claim.path());
    if (root == null || root.layout().sandboxes() == null || claim.isAbsent()) {
      return null;
    }
    return life(root, claim, sandboxesAround(root, claim, heartbeat));
  }

  /** Returns the sandboxes that are, hold or lie in a tree. */
  private List<BytePath> sandboxesAround(Root root, OpenTree claim, Heartbeat heartbeat)
      throws SystemException {
    return Discovery.unnarrowed(root, claim.path(), heartbeat).run(host.files()).stream()
        .filter(candidate -> candidate.kind() == Facts.Kind.SANDBOX)
        .map(Candidate::path)
        .toList();
  }

  private @Nullable Verdict life(Root root, OpenTree claim, List<BytePath> sandboxes)
      throws SystemException {
    for (BytePath sandbox : sandboxes) {
      String live = root.layout().liveness(host, root.path(), sandbox);
      if (live != null) {
        return Verdict.kept(
            Reason.LIVE, sandbox.equals(claim.path()) ? live : sandbox + ": " + live);
      }
    }
    return null;
  }

  /** Returns this gate, for trees that go together with a cgroup. */
  public Gate with(BoundCgroup cgroup) {
    return new Roots(host, roots, List.of(cgroup));
  }

  @Override
  public List<BoundCgroup> companions(BytePath path) {
    return Trash.isTrash(path.name()) ? List.of() : companions;
  }

  /**
   * Returns the gate for sweeps and deadlines, which unlike rm also yield to a root's dry run, its
   * excludes and the pins of its sandboxes.
   */
  public Gate unattended(boolean dryRun) {
    return new Gate() {
      @Override
      public @Nullable String objection(BytePath path) {
        return Roots.this.objection(path);
      }

      @Override
      public @Nullable Verdict admit(OpenTree claim, Heartbeat heartbeat) throws SystemException {
        Root root = rootAbove(claim.path());
        if (root == null) {
          return null;
        }
        if (root.options().dryRun() && !dryRun) {
          return Verdict.kept(Reason.PAUSED, "dry-run is set for the root " + root.path());
        }
        Verdict excluded = exclusion(root, claim, heartbeat);
        if (excluded != null || claim.isAbsent()) {
          return excluded == null ? null : excluded;
        }
        List<BytePath> sandboxes = sandboxesAround(root, claim, heartbeat);
        Verdict pin = pinOfAnother(claim, sandboxes, heartbeat);
        return pin != null ? pin : life(root, claim, sandboxes);
      }
    };
  }

  private static @Nullable Verdict exclusion(Root root, OpenTree claim, Heartbeat heartbeat)
      throws SystemException {
    Candidate tree = new Discovery(root, claim.path(), heartbeat).scheduled(claim.path());
    return tree.excludedBy() != null || !tree.excludes().goesOn()
        ? Excludes.matching(tree.excludedBy())
        : Keep.find(claim, top -> Excludes.within(top, tree.excludes(), heartbeat), heartbeat);
  }

  /** Sweeps and deadlines read the tree's own pin themselves, also outside a root. */
  private @Nullable Verdict pinOfAnother(
      OpenTree claim, List<BytePath> sandboxes, Heartbeat heartbeat) throws SystemException {
    for (BytePath sandbox : sandboxes) {
      if (!sandbox.equals(claim.path())) {
        try (OpenTree other = OpenTree.open(host.files(), sandbox, heartbeat)) {
          Verdict pin = pins.pin(other, heartbeat);
          if (pin != null) {
            return pin;
          }
        }
      }
    }
    return null;
  }
}
