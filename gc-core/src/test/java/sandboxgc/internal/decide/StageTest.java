package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Known.absent;
import static sandboxgc.internal.decide.Known.member;
import static sandboxgc.internal.decide.Known.sandbox;
import static sandboxgc.internal.decide.Known.tenHours;
import static sandboxgc.internal.decide.Known.tree;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import sandboxgc.Action;
import sandboxgc.Motive;
import sandboxgc.internal.model.Tree;

/** Which units of a plan a run takes next. */
class StageTest {
  private final SweptRoot root = requireNonNull(sandbox(member("any")).root());
  private final List<Sandbox> sandboxes = new ArrayList<>();
  private final List<Decision> decisions = new ArrayList<>();
  private final List<Plan.Unit> units = new ArrayList<>();

  @Test
  void aUnitGoesInTheWaveAfterThoseThatItWaitsFor() {
    Plan.Unit cgroupOnly = plain(absent(member("gone"), true), Action.DELETE);
    Plan.Unit importer = plain(member("a"), Action.SET_ASIDE);
    Plan.Unit imported = plain(member("b"), Action.DELETE, 1);
    plain(member("c"), Action.SET_ASIDE);
    forRoom(member("d"), Motive.PRESSURE, 0);

    assertThat(next(true))
        .isEqualTo(
            new Stage(
                List.of(List.of(cgroupOnly), List.of(importer), List.of(imported)),
                List.of(),
                List.of()));
  }

  @Test
  void onlyAFullDiskPutsSettingAsideLast() {
    Plan.Unit unit = plain(member("a"), Action.SET_ASIDE);

    assertThat(next(false).waves()).contains(List.of(unit));
    assertThat(next(true)).isEqualTo(new Stage(List.of(), List.of(), List.of(unit)));
  }

  @Test
  void roomIsMadeInTurnUntilAnImporterHasGone() {
    forRoom(member("a"), Motive.PRESSURE, 2);
    Plan.Unit importer = forRoom(member("b"), Motive.PRESSURE, 1);
    Plan.Unit first = forRoom(member("c"), Motive.PRESSURE, 0);
    plain(member("d"), Action.DELETE, 1);

    assertThat(next(true).forRoom()).containsExactly(first, importer);
  }

  @Test
  void nothingIsSetAsideUntilPressureHasPassedItOverForSomethingYoung() {
    Plan.Unit passedOver = plain(member("a"), Action.SET_ASIDE);
    plain(member("ofAnotherRoot"), Action.SET_ASIDE);
    sandboxes.set(
        1, sandbox(tenHours().maxCount(1L), Sandbox.Kind.MATCHED, member("ofAnotherRoot")));
    forRoom(tree("aside", Tree.State.SET_ASIDE, Tree.Role.MEMBER), Motive.PRESSURE, 0);
    forRoom(member("expired"), Motive.AGE, 1);
    assertThat(next(true).toSetAside()).isEmpty();

    forRoom(member("young"), Motive.PRESSURE, 2);

    assertThat(next(true).toSetAside()).containsExactly(passedOver);
  }

  private Plan.Unit plain(Tree tree, Action action, Integer... after) {
    return add(
        tree, action, Motive.AGE, new Plan.Unit(List.of(units.size()), List.of(after), null, 0));
  }

  private Plan.Unit forRoom(Tree tree, Motive motive, int turn) {
    return add(
        tree, Action.DELETE, motive, new Plan.Unit(List.of(units.size()), List.of(), root, turn));
  }

  private Plan.Unit add(Tree tree, Action action, Motive motive, Plan.Unit unit) {
    Sandbox own = sandbox(tree);
    sandboxes.add(
        new Sandbox(
            own.name(),
            own.kind(),
            own.trees(),
            root,
            own.disk(),
            own.grace(),
            own.setAsideAt(),
            null));
    decisions.add(new Decision.Go(action, motive, Demand.EXPIRY, ""));
    units.add(unit);
    return unit;
  }

  private Stage next(boolean isFull) {
    Plan plan = new Plan(List.of(), decisions, units, Map.of(), Map.of(), Map.of(), Set.of());
    return Stage.next(plan, sandboxes, disk -> isFull);
  }
}
