package sandboxgc.internal.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.ModelKernel.Node;
import sandboxgc.internal.mount.ModelKernel.Place;

/** Plans for random mount forests and doomed sets, carried out on {@link ModelKernel}. */
class RandomForestTest {
  private static final int SEEDS = Integer.getInteger("seeds", 3000);
  private static final int MOST_MOUNTS = 80;

  private int unmounts;
  private int refusals;

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void everyPlanIsWorkableAndTakesEachMountOfTheTreeOnceAndNoOther(boolean propagation) {
    for (int seed = 0; seed < SEEDS; seed++) {
      Random random = new Random(seed);
      ModelKernel kernel = forest(random, propagation);
      List<BytePath> doomed = Stream.generate(() -> BytePath.of(path(random))).limit(4).toList();
      if (kernel.mounts.size() <= MOST_MOUNTS) {
        List<BytePath> trees =
            Folding.fold(doomed, table(kernel, random)).values().stream().distinct().toList();
        for (BytePath tree : trees) {
          collect(
              kernel,
              new MountIndex(table(kernel, random), List.of(), trees),
              tree,
              "seed " + seed + ", tree " + tree + " in\n" + String.join("\n", kernel.rows()));
        }
      }
    }

    assertThat(unmounts)
        .as("unmounts, against %d refusals", refusals)
        .isGreaterThan(Math.max(SEEDS, 3 * refusals));
  }

  private void collect(ModelKernel kernel, MountIndex mountIndex, BytePath tree, String scene) {
    if (!(UnmountPlan.of(mountIndex, tree, false) instanceof UnmountPlan.Steps plan)) {
      refusals++;
      return;
    }

    Place above = kernel.lookUp(tree.parent().text());
    Place top = new Place(above.mount(), above.path() + tree.name() + "/");
    List<Node> outside = kernel.mounts.stream().filter(node -> !sitsIn(top, node)).toList();
    List<Integer> groups = outside.stream().map(node -> node.group).toList();
    for (UnmountPlan.Step step : plan.steps()) {
      Node reached = kernel.lookUp(step.mount().target().text()).mount();
      assertThat(reached.id)
          .as("what the path of %s reaches; %s", step, scene)
          .isEqualTo(step.mount().id());
      if (step.action() == UnmountPlan.Action.ISOLATE) {
        kernel.subtree(reached).forEach(kernel::enslave);
      } else {
        assertThat(kernel.children(reached)).as("what is left on %s; %s", step, scene).isEmpty();
        kernel.unmount(reached);
        unmounts++;
      }
    }

    assertThat(kernel.mounts.stream().map(node -> node.id))
        .as(scene)
        .isEqualTo(outside.stream().map(node -> node.id).toList());
    assertThat(outside.stream().map(node -> node.group)).as(scene).isEqualTo(groups);
  }

  private static boolean sitsIn(Place tree, Node node) {
    return node.parent != null
        && ((node.parent.disk == tree.mount().disk && node.point.startsWith(tree.path()))
            || sitsIn(tree, node.parent));
  }

  private static ModelKernel forest(Random random, boolean propagation) {
    ModelKernel kernel = new ModelKernel();
    for (int steps = random.nextInt(14);
        steps > 0 && kernel.mounts.size() < MOST_MOUNTS / 2;
        steps--) {
      switch (random.nextInt(propagation ? 7 : 4)) {
        case 0, 1 -> kernel.mount(path(random));
        case 2, 3 -> kernel.bind(path(random), path(random), random.nextBoolean());
        case 4, 5 -> kernel.share(kernel.lookUp(path(random)).mount());
        default -> kernel.enslave(kernel.lookUp(path(random)).mount());
      }
    }

    return kernel;
  }

  private static String path(Random random) {
    return random
        .ints(1 + random.nextInt(3), 0, 2)
        .mapToObj(name -> name == 0 ? "/a" : "/ab")
        .collect(Collectors.joining());
  }

  private static MountTable table(ModelKernel kernel, Random random) {
    List<String> rows = kernel.rows();
    Collections.shuffle(rows, random);
    return Tables.parse(String.join("\n", rows));
  }
}
