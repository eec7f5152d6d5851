package sandboxgc.internal.sweep;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.engine.Claim;
import sandboxgc.internal.engine.Companion;
import sandboxgc.internal.engine.Gate;
import sandboxgc.internal.engine.Trash;
import sandboxgc.internal.engine.Verdict;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Facts;

/**
 * The configured roots, as they bear on every removal: what their layouts protect, and what they
 * call live.
 */
public final class Estate implements Gate {
  private final Host host;
  private final Markers pins;
  private final List<Root> roots;
  private final List<Companion> companions;

  /** Takes roots with resolved paths. */
  public Estate(Host host, List<Root> roots) {
    this(host, roots, List.of());
  }

  private Estate(Host host, List<Root> roots, List<Companion> companions) {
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
  public @Nullable Verdict admit(Claim claim, Pulse pulse) throws SystemException {
    Root root = rootAbove(claim.path());
    if (root == null || root.layout().sandboxes() == null || claim.isAbsent()) {
      return null;
    }
    return life(root, claim, sandboxesAround(root, claim, pulse));
  }

  /** Returns the sandboxes that are, hold or lie in a tree. */
  private List<BytePath> sandboxesAround(Root root, Claim claim, Pulse pulse)
      throws SystemException {
    return Discovery.unnarrowed(root, claim.path(), pulse).run(host.files()).stream()
        .filter(candidate -> candidate.kind() == Facts.Kind.SANDBOX)
        .map(Candidate::path)
        .toList();
  }

  private @Nullable Verdict life(Root root, Claim claim, List<BytePath> sandboxes)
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
  public Gate with(Companion cgroup) {
    return new Estate(host, roots, List.of(cgroup));
  }

  @Override
  public List<Companion> companions(BytePath path) {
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
        return Estate.this.objection(path);
      }

      @Override
      public @Nullable Verdict admit(Claim claim, Pulse pulse) throws SystemException {
        Root root = rootAbove(claim.path());
        if (root == null) {
          return null;
        }
        if (root.options().dryRun() && !dryRun) {
          return Verdict.kept(Reason.PAUSED, "dry-run is set for the root " + root.path());
        }
        Obstacle excluded = exclusion(root, claim, pulse);
        if (excluded != null || claim.isAbsent()) {
          return excluded == null ? null : Verdict.kept(excluded);
        }
        List<BytePath> sandboxes = sandboxesAround(root, claim, pulse);
        Obstacle pin = pinOfAnother(claim, sandboxes, pulse);
        return pin != null ? Verdict.kept(pin) : life(root, claim, sandboxes);
      }
    };
  }

  private static @Nullable Obstacle exclusion(Root root, Claim claim, Pulse pulse)
      throws SystemException {
    Candidate tree = new Discovery(root, claim.path(), pulse).scheduled(claim.path());
    return tree.excludedBy() != null || !tree.excludes().goesOn()
        ? Excludes.matching(tree.excludedBy())
        : Keep.find(claim, top -> Excludes.within(top, tree.excludes(), pulse), pulse);
  }

  /** Sweeps and deadlines read the tree's own pin themselves, also outside a root. */
  private @Nullable Obstacle pinOfAnother(Claim claim, List<BytePath> sandboxes, Pulse pulse)
      throws SystemException {
    for (BytePath sandbox : sandboxes) {
      if (!sandbox.equals(claim.path())) {
        try (Claim other = Claim.open(host.files(), sandbox, pulse)) {
          Obstacle pin = pins.pin(other, pulse);
          if (pin != null) {
            return pin;
          }
        }
      }
    }
    return null;
  }
}
