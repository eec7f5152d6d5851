package sandboxgc.internal.decide;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Outcome;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;

/** Tells whether the deletion of a unit would free what its disk is short of. */
final class Relief {
  /** On ext4 even an empty directory has a block, which is no reason to take a sandbox early. */
  private static final long NEGLIGIBLE_DIRECTORY_BYTES = 1 << 20;

  private final List<Sandbox> sandboxes;
  private final Units units;
  private final BiPredicate<Shortage, Integer> isNeededFor;
  private final Predicate<Units.Unit> couldGo;
  private final IntPredicate wouldBeDeleted;
  private @Nullable Set<Units.Unit> helpers;

  Relief(
      List<Sandbox> sandboxes,
      Units units,
      BiPredicate<Shortage, Integer> isNeededFor,
      Predicate<Units.Unit> couldGo,
      IntPredicate wouldBeDeleted) {
    this.sandboxes = sandboxes;
    this.units = units;
    this.isNeededFor = isNeededFor;
    this.couldGo = couldGo;
    this.wouldBeDeleted = wouldBeDeleted;
  }

  /**
   * Besides a unit that frees space alone, one helps that holds all the hard links of a file with
   * others that could be deleted, and one whose mount keeps a unit that helps.
   */
  boolean comesFrom(Units.Unit unit) {
    if (freesAlone(unit)) {
      return true;
    }
    if (unit.waiting().isEmpty() && sizesOf(unit).allMatch(size -> size.shared().isEmpty())) {
      return false;
    }
    if (helpers == null) {
      helpers = findHelpers();
    }
    return helpers.contains(unit);
  }

  boolean freesAlone(Units.Unit unit) {
    for (int index : unit.sandboxes()) {
      for (Tree tree : sandboxes.get(index).members()) {
        TreeSize size = tree.size();
        boolean freesBlocks =
            size.freeableBytes() > size.directoryBytes()
                || size.directoryBytes() > NEGLIGIBLE_DIRECTORY_BYTES;
        if ((freesBlocks && isNeededFor.test(Shortage.BLOCKS, index))
            || (size.freeableInodes() > 0 && isNeededFor.test(Shortage.INODES, index))) {
          return true;
        }
      }
    }
    return false;
  }

  /** Returns the sandboxes of those units whose links and mounts are shared with none that goes. */
  List<Integer> helpingNobody(List<Units.Unit> taken) {
    Set<Long> files =
        taken.isEmpty() ? Set.of() : filesFreedBy(units.all().stream().filter(couldGo));
    return taken.stream()
        .filter(unit -> !hasLinkOf(files, unit) && unit.waiting().stream().noneMatch(couldGo))
        .flatMap(unit -> unit.sandboxes().stream())
        .toList();
  }

  private Set<Units.Unit> findHelpers() {
    Set<Units.Unit> able = units.all().stream().filter(couldGo).collect(Collectors.toSet());
    List<Units.Unit> going =
        units.all().stream()
            .filter(unit -> able.contains(unit) && units.mayBeFreed(unit, able))
            .toList();
    Set<Long> files = filesFreedBy(going.stream());
    Deque<Units.Unit> next = new ArrayDeque<>();
    going.stream().filter(unit -> freesAlone(unit) || hasLinkOf(files, unit)).forEach(next::add);
    Set<Units.Unit> found = new HashSet<>();
    while (!next.isEmpty()) {
      Units.Unit unit = next.remove();
      if (found.add(unit)) {
        next.addAll(unit.importers());
      }
    }
    return found;
  }

  private Set<Long> filesFreedBy(Stream<Units.Unit> going) {
    Map<Long, TreeSize.Links> files = new HashMap<>();
    // Those that this run has deleted come first, since they were measured with all links there.
    Stream.concat(
            sandboxes.stream()
                .filter(Relief::isDeleted)
                .flatMap(one -> one.members().stream())
                .map(Tree::size),
            going.flatMap(this::sizesOf))
        .forEach(
            size -> size.shared().forEach((id, n) -> files.merge(id, n, TreeSize.Links::plus)));
    files.values().removeIf(links -> !links.areAll() || links.bytes() == 0);
    return files.keySet();
  }

  private boolean hasLinkOf(Set<Long> files, Units.Unit unit) {
    return sizesOf(unit)
        .anyMatch(size -> size.shared().keySet().stream().anyMatch(files::contains));
  }

  private static boolean isDeleted(Sandbox sandbox) {
    Sandbox.Ended ended = sandbox.ended();
    return ended != null && ended.result().verdict().outcome() == Outcome.REMOVED;
  }

  /** Leaves out what would only be set aside, and so keep its files. */
  private Stream<TreeSize> sizesOf(Units.Unit unit) {
    return unit.sandboxes().stream()
        .filter(wouldBeDeleted::test)
        .flatMap(index -> sandboxes.get(index).members().stream())
        .map(Tree::size);
  }
}
