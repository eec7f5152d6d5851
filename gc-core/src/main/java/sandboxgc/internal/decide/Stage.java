package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import sandboxgc.Action;
import sandboxgc.Motive;

/**
 * The units that a run takes before it plans again. They are the first of these that the plan has:
 * plain units, those for room, and those to set aside on a full disk.
 *
 * @param waves the units of a wave go side by side, once the wave before has ended
 * @param forRoom they go one at a time, while their disk needs it
 * @param toSetAside they go last, and only if the rest has gone as planned
 */
public record Stage(
    List<List<Plan.Unit>> waves, List<Plan.Unit> forRoom, List<Plan.Unit> toSetAside) {

  /** Nothing is set aside on a full disk until it is known that its space is not needed. */
  public static Stage next(Plan plan, List<Sandbox> sandboxes, Predicate<String> isFullDisk) {
    Set<Integer> awaited = new HashSet<>();
    plan.units().forEach(unit -> awaited.addAll(unit.after()));
    List<List<Plan.Unit>> waves = new ArrayList<>();
    List<Plan.Unit> forRoom = new ArrayList<>();
    List<Plan.Unit> toSetAside = new ArrayList<>();
    Map<Integer, Integer> waveOf = new HashMap<>();
    for (int i = 0; i < plan.units().size(); i++) {
      Plan.Unit unit = plan.units().get(i);
      Sandbox first = firstOf(unit, sandboxes);
      if (!waveOf.keySet().containsAll(unit.after())) {
        continue;
      }
      if (unit.forRoomIn() != null) {
        forRoom.add(unit);
      } else if (!awaited.contains(i)
          && isFullDisk.test(first.disk())
          && goOf(unit, plan).action() == Action.SET_ASIDE) {
        toSetAside.add(unit);
      } else {
        // The cgroup of a directory that is gone may have the processes that use the one above.
        int wave = first.first().isAbsent() ? 0 : 1;
        for (int earlier : unit.after()) {
          wave = Math.max(wave, requireNonNull(waveOf.get(earlier)) + 1);
        }
        while (waves.size() <= wave) {
          waves.add(new ArrayList<>());
        }
        waves.get(wave).add(unit);
        waveOf.put(i, wave);
      }
    }
    if (!waves.isEmpty()) {
      return new Stage(waves, List.of(), List.of());
    }
    if (forRoom.isEmpty()) {
      return new Stage(List.of(), List.of(), toSetAside);
    }
    forRoom.sort(Comparator.comparingInt(Plan.Unit::turn));
    Set<Plan.Unit> importers = awaited.stream().map(plan.units()::get).collect(Collectors.toSet());
    for (int count = 1; count < forRoom.size(); count++) {
      if (importers.contains(forRoom.get(count - 1))) {
        return new Stage(List.of(), forRoom.subList(0, count), List.of());
      }
    }
    return new Stage(List.of(), forRoom, passedOver(toSetAside, forRoom, plan, sandboxes));
  }

  /**
   * Returns the units that pressure has passed over for something young of their root, as deleting
   * them would not help. A new plan could drop them, and give their removals to others.
   */
  private static List<Plan.Unit> passedOver(
      List<Plan.Unit> toSetAside, List<Plan.Unit> forRoom, Plan plan, List<Sandbox> sandboxes) {
    Set<SweptRoot> roots =
        forRoom.stream()
            .filter(unit -> firstOf(unit, sandboxes).isPresent())
            .filter(unit -> goOf(unit, plan).motive() == Motive.PRESSURE)
            .map(unit -> requireNonNull(unit.forRoomIn()))
            .collect(Collectors.toSet());
    return toSetAside.stream()
        .filter(unit -> roots.contains(firstOf(unit, sandboxes).root()))
        .toList();
  }

  private static Sandbox firstOf(Plan.Unit unit, List<Sandbox> sandboxes) {
    return sandboxes.get(unit.sandboxes().get(0));
  }

  private static Decision.Go goOf(Plan.Unit unit, Plan plan) {
    return (Decision.Go) plan.decisions().get(unit.sandboxes().get(0));
  }
}
