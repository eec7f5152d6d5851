package sandboxgc.internal.decide;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;

/**
 * A decision for every sandbox, and the order of the work. Sandboxes are named by their place in
 * the list that was planned. While there are needs, the rest means nothing.
 *
 * @param needs what must be read before planning again
 * @param decisions one for each sandbox
 * @param units in an order in which they can go
 * @param carriers for each sandbox that goes or stays as a part of another, the tree it lies in
 * @param carried the same, by those trees
 * @param left the usage that the plan leaves on each disk that is under pressure
 * @param hopeless the shortages for which no young sandbox goes, as all of them would hardly help
 */
public record Plan(
    List<Need> needs,
    List<Decision> decisions,
    List<Unit> units,
    Map<Integer, BytePath> carriers,
    Map<BytePath, List<Integer>> carried,
    Map<String, DiskUsage> left,
    Set<Lack> hopeless) {

  /** A shortage of blocks, or of inodes, by the marks of one root. */
  public record Lack(@Nullable SweptRoot root, Shortage shortage) {}

  /**
   * Asks that the {@link KeepRules} get all they need to judge a sandbox.
   *
   * @param also a further question for its members, or null
   */
  public record Need(int sandbox, Demand demand, KeepRules.Depth depth, @Nullable Question also) {}

  /**
   * One sandbox, or sandboxes that have mounted each other's files and so go together.
   *
   * @param after the places in {@link #units} of the units that must go first
   * @param forRoomIn the root whose pressure is the only reason to delete it now, or null
   * @param turn the order in which pressure has chosen such units
   */
  public record Unit(
      List<Integer> sandboxes, List<Integer> after, @Nullable SweptRoot forRoomIn, int turn) {}

  /**
   * Returns this plan with the reasons of an earlier one for the sandboxes that only wait for their
   * time. Once a demand is met, it no longer shows why it passed them over.
   */
  public Plan withReasonsOf(Plan earlier) {
    List<Decision> merged = new ArrayList<>(decisions);
    for (int i = 0; i < merged.size(); i++) {
      if (merged.get(i).onlyWaitsForItsTime()
          && earlier.decisions.get(i) instanceof Decision.Keep keep
          && !earlier.carriers.containsKey(i)) {
        merged.set(i, keep);
      }
    }
    return new Plan(needs, merged, units, carriers, carried, left, hopeless);
  }
}
