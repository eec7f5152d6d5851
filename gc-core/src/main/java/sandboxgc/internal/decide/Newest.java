package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeTimes;

/**
 * Finds the sandboxes that {@code keep-newest} spares. As for a budget, live and pinned ones take a
 * place too. One whose deadline has come takes none.
 */
final class Newest {
  private Newest() {}

  /** Returns the places of the sandboxes that compete with each other, by group. */
  static Collection<List<Integer>> rivals(
      List<Sandbox> sandboxes, List<Integer> counted, Instant now) {
    Map<Group, List<Integer>> groups = new LinkedHashMap<>();
    for (int index : counted) {
      Sandbox sandbox = sandboxes.get(index);
      if (howMany(sandbox) > 0 && !isLeaving(sandbox, now)) {
        groups.computeIfAbsent(Group.of(sandbox), any -> new ArrayList<>()).add(index);
      }
    }
    return groups.values();
  }

  private static boolean isLeaving(Sandbox sandbox, Instant now) {

    Sandbox.Ended ended = sandbox.ended();
    return sandbox.isDue(now) || (ended != null && !ended.result().verdict().outcome().stays());
  }

  /** Returns how many of this sandbox's group are spared. */
  static long howMany(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return root == null || sandbox.kind() != Sandbox.Kind.MATCHED || !sandbox.isPresent()
        ? 0
        : root.policy().keepNewest();
  }

  /** Takes rivals that have been walked. One whose age cannot be read displaces no other. */
  static List<Integer> among(List<Sandbox> sandboxes, List<Integer> rivals, Instant now) {
    Comparator<Sandbox> oldestFirst =
        Comparator.comparing(Sandbox::changed, Comparator.nullsFirst(Comparator.naturalOrder()))
            .thenComparing(sandbox -> sandbox.first().path());
    Comparator<Sandbox> byFiles =
        Comparator.comparing(Newest::lastUseOfAFile).thenComparing(oldestFirst);
    long places = howMany(sandboxes.get(rivals.get(0)));
    Map<Integer, Sandbox> own = new HashMap<>();
    rivals.forEach(index -> own.put(index, sandboxes.get(index).ofItsOwner()));
    Set<Integer> spared = new LinkedHashSet<>();
    for (Comparator<Sandbox> order : List.of(oldestFirst, byFiles)) {
      List<Integer> newestFirst =
          rivals.stream().sorted(Comparator.comparing(own::get, order.reversed())).toList();
      newestFirst.stream().limit(places).forEach(spared::add);
      newestFirst.stream()
          .filter(one -> displaces(sandboxes.get(one), now))
          .limit(places)
          .forEach(spared::add);
    }
    return List.copyOf(spared);
  }

  /**
   * A restore, and the deletion of a part, change only directories. That must not cost a build with
   * newer files its place.
   */
  private static Instant lastUseOfAFile(Sandbox sandbox) {
    Instant latest = Instant.MIN;
    for (Tree tree : sandbox.members()) {
      Tree.Age age = tree.age();
      latest = age == null ? latest : Times.latest(latest, age.times().fileUsed());
    }
    return latest.equals(Instant.MIN) ? Times.latest(sandbox.changed(), latest) : latest;
  }

  /**
   * A directory that is due may take the sandboxes in it, or wait for them. A companion without its
   * main directory may be a build, or what is left of one, and a restore makes no build. So these
   * are spared beside the others.
   */
  private static boolean displaces(Sandbox sandbox, Instant now) {
    Tree main = sandbox.first();
    Tree.Age age = main.age();
    return (age == null || age.times().use() != TreeTimes.Use.RESTORED)
        && requireNonNull(sandbox.root())
            .policy()
            .companions()
            .stemsOf(main.path().name())
            .isEmpty()
        && main.deadlines().stream()
            .noneMatch(one -> one.place() == Tree.Deadline.Place.ABOVE && !one.due().isAfter(now));
  }
}
