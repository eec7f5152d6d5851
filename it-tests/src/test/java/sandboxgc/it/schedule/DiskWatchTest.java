package sandboxgc.it.schedule;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.it.schedule.Schedulers.await;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.GcScheduler;
import sandboxgc.it.rig.Rig;

/** A filling disk brings deadlines forward. */
class DiskWatchTest {
  private static final int PERCENT = 40_960;

  @RegisterExtension final Rig rig = new Rig();
  private final Schedulers time = new Schedulers(rig);

  private Path disk(int inodes) throws IOException {
    return rig.tmpfs("work", "huge=never,size=" + 100 * PERCENT + ",nr_inodes=" + inodes);
  }

  private Path sandbox(String name, int percent) throws IOException {
    return rig.file(name + "/blob", "x".repeat(percent * PERCENT)).getParent();
  }

  @Test
  void headroomAdvancesDeadlinesByTheFormulaOfMesos() throws Exception {
    Path work = disk(10_000);
    sandbox("work/ballast", 40);
    GcScheduler gc = time.open(builder -> builder.headroom(work, ofHours(100), 0.1));
    var unused = gc.schedule(rig.dir("work/within"), ofHours(50));
    unused = gc.schedule(rig.dir("work/beyond"), ofHours(50).plusSeconds(1));
    unused = gc.schedule(rig.dir("work/last"), ofHours(100));
    unused = gc.schedule(rig.guard(rig.sandbox("workshop/a")), ofHours(1));
    await(gc.collectDue());
    assertThat(rig.names("work")).containsExactly("ballast", "beyond", "last");

    sandbox("work/more", 50);
    await(gc.collectDue());
    assertThat(rig.names("work")).containsExactly("ballast", "more");
  }

  @Test
  void watermarksTakeTheSoonestUntilTheLowMarkAndSpareTheYoung() throws Exception {
    Path work = disk(10_000);
    GcScheduler gc = time.open(builder -> builder.watermarks(work, 0.8, 0.5, ofMinutes(10)));
    for (int day : new int[] {4, 2, 3, 5}) {
      var unused = gc.schedule(sandbox("work/day" + day, 20), ofDays(day));
    }
    time.pass(ofMinutes(10), gc);
    assertThat(rig.names("work")).hasSize(4);

    var young = gc.schedule(rig.guard(sandbox("work/young", 10)), ofDays(1));
    await(gc.collectDue());
    assertThat(rig.names("work")).containsExactly("day4", "day5", "young");
    assertThat(young).isNotDone();
    assertThat(Schedulers.pendingNames(gc)).containsExactly("young", "day4", "day5");
  }

  @Test
  void aShortageOfInodesIsPressureButRemovesNoPinnedTree() throws Exception {
    Path work = disk(100);
    GcScheduler gc = time.open(builder -> builder.watermarks(work, 0.8, 0.7, ofMinutes(1)));
    rig.file("work/a/.gc-keep", "");
    for (String name : List.of("a", "b", "c")) {
      var unused = gc.schedule(rig.sandbox("work/" + name, 25), ofDays(1));
    }
    time.pass(ofMinutes(1), gc);
    assertThat(rig.names("work")).containsExactly("a", "c");
  }

  @Test
  void pressureSparesWhatLiesOnAnotherFilesystem() throws Exception {
    Path work = disk(10_000);
    sandbox("work/ballast", 90);
    rig.tmpfs("work/other", "");
    rig.bind(rig.dir("work/source"), "work/view");
    GcScheduler gc = time.open(builder -> builder.watermarks(work, 0.8, 0.5, ofMinutes(1)));
    var elsewhere = gc.schedule(rig.guard(sandbox("work/other/a", 1)), ofDays(1));
    var here = gc.schedule(sandbox("work/view/b", 1), ofDays(2));

    time.pass(ofMinutes(1), gc);

    assertThat(elsewhere).isNotDone();
    assertThat(here).isCompleted();
  }
}
