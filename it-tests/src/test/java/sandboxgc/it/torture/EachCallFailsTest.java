package sandboxgc.it.torture;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.service.ServiceBuilder;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.MemoryStore;

/**
 * Fails each call of a run in turn, where the torture fails a few at random. The scene is a sandbox
 * with a volume and a companion.
 */
class EachCallFailsTest {
  private static final List<String> MEMBERS = List.of("job", "job@tmp");

  @RegisterExtension final Rig rig = new Rig();

  private final Host machine = LinuxHost.create();

  enum Step {
    DELETE,
    SET_ASIDE,
    RESTORE
  }

  /** Fails the nth call on a directory or a mount, and if {@code lasts} all the later ones. */
  private static final class Fault implements HostProxy.Hook {
    private final AtomicInteger callsLeft;
    private final boolean lasts;
    private volatile String call = "";

    Fault(int nth, boolean lasts) {
      callsLeft = new AtomicInteger(nth);
      this.lasts = lasts;
    }

    @Override
    public void before(Method method) throws SystemException {
      if (List.of(Directory.class, Mounts.class).contains(method.getDeclaringClass())
          && List.of(method.getExceptionTypes()).contains(SystemException.class)) {
        int left = callsLeft.decrementAndGet();
        if (left == 0) {
          call = method.getName();
        }
        if (left == 0 || (left < 0 && lasts)) {
          throw new SystemException("call", method.getName(), Errno.EIO);
        }
      }
    }
  }

  /** A fault that lasts leaves on the disk what a kill would. */
  @ParameterizedTest(name = "{0}, the fault lasts: {1}, own tmpfs: {2}")
  @CsvSource({
    "DELETE, false, false",
    "DELETE, true, false",
    "DELETE, false, true",
    "SET_ASIDE, false, false",
    "SET_ASIDE, true, false",
    "SET_ASIDE, true, true",
    "RESTORE, false, false",
    "RESTORE, true, false",
    "RESTORE, false, true"
  })
  void theReportIsTrueAndTheSameCommandFinishesTheJob(Step step, boolean lasts, boolean isTmpfs)
      throws Exception {
    Path volume = rig.volume("v");
    for (int nth = 1; ; nth++) {
      Path root = rig.path("work" + nth);
      if (isTmpfs) {
        rig.tmpfs("work" + nth + "/job", "");
      }
      for (String name : MEMBERS) {
        rig.file("work" + nth + "/" + name + "/" + name + ".data", "x");
      }
      rig.bind(volume, "work" + nth + "/job/volume");
      if (step == Step.RESTORE) {
        run(machine, Step.SET_ASIDE, root);
      }
      Fault fault = new Fault(nth, lasts);

      List<Result> rows = run(HostProxy.around(machine, fault), step, root);

      String scene = "call " + nth + ", " + fault.call + ": " + rows;
      for (String name : MEMBERS) {
        Outcome said =
            rows.stream()
                .filter(row -> row.path().name().text().equals(name))
                .map(Result::outcome)
                .findAny()
                .orElse(Outcome.KEPT);
        assertThat(placeOf(name, root))
            .as("%s after %s", name, scene)
            .isIn(placesAfter(step, said));
      }
      run(machine, step, root);
      for (String name : MEMBERS) {
        assertThat(placeOf(name, root))
            .as("%s after a second run, and %s", name, scene)
            .isEqualTo(goalOf(step));
      }
      assertThat(step == Step.DELETE ? rig.names("work" + nth) : List.of()).as(scene).isEmpty();
      if (fault.call.isEmpty()) {
        assertThat(nth).as("calls that were failed").isGreaterThan(10);
        return;
      }
    }
  }

  @Test
  void aDeadlineOutlastsAnotherCollectorThatIsKilledJustAfterItsRename() throws Exception {
    Options options = Options.builder().threads(1).build();
    AtomicInteger callsLeft = new AtomicInteger();
    for (int nth = 1; callsLeft.get() <= 0; nth++) {
      Path job = rig.file("work/job/data", "x").getParent();
      Path trash = job.resolveSibling(Trash.nameFor(BytePath.of("job")).text());
      HostProxy.Hook renames =
          call -> {
            if (call.getDeclaringClass() == Directory.class && callsLeft.decrementAndGet() == 0) {
              job.toFile().renameTo(trash.toFile());
            }
          };
      try (GcService calm = Task.builder(rig.path("state"), machine, options).build();
          GcService racing =
              Task.builder(rig.path("state"), HostProxy.around(machine, renames), options)
                  .build()) {
        calm.schedule(List.of(BytePath.of(job)), Duration.ZERO);
        callsLeft.set(nth);
        racing.prune(Duration.ZERO);
        calm.prune(Duration.ZERO);
      }

      assertThat(rig.names("work")).as("renamed before call %d", nth).isEmpty();
    }
  }

  private static List<Result> run(Host host, Step step, Path root) {
    try (GcService gc =
        new ServiceBuilder(new Watchdog(host), directory -> new MemoryStore())
            .partialView(true)
            .options(Options.builder().threads(1).build())
            .build()) {
      Root.Builder policy = Root.at(root).olderThan(Duration.ZERO).companions(List.of("@tmp"));
      return switch (step) {
        case DELETE -> gc.sweep(policy.build()).report().results();
        case SET_ASIDE -> gc.sweep(policy.grace(Duration.ofDays(1)).build()).report().results();
        case RESTORE -> gc.restore(List.of(BytePath.of(root.resolve("job")))).results();
      };
    } catch (RefusedException beforeAnyChange) {
      return List.of();
    }
  }

  private enum Place {
    HOME,
    ASIDE,
    TRASH,
    NOWHERE
  }

  private static Place placeOf(String member, Path root) throws IOException {
    try (Stream<Path> files = Files.walk(root)) {
      return files
          .filter(file -> file.endsWith(member + ".data"))
          .map(file -> root.relativize(file).toString())
          .map(
              path ->
                  path.startsWith(".gc-aside")
                      ? Place.ASIDE
                      : path.startsWith(".gc-trash") ? Place.TRASH : Place.HOME)
          .findAny()
          .orElse(Place.NOWHERE);
    }
  }

  private static Place goalOf(Step step) {
    return switch (step) {
      case DELETE -> Place.NOWHERE;
      case SET_ASIDE -> Place.ASIDE;
      case RESTORE -> Place.HOME;
    };
  }

  /** Only a deletion can fail half way. */
  private static List<Place> placesAfter(Step step, Outcome said) {
    if (!said.stays()) {
      return List.of(goalOf(step));
    }
    return step == Step.DELETE && said == Outcome.FAILED
        ? List.of(Place.HOME, Place.TRASH, Place.NOWHERE)
        : List.of(step == Step.RESTORE ? Place.ASIDE : Place.HOME);
  }
}
