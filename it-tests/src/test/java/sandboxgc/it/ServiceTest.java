package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Explanation;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.Status;
import sandboxgc.SweepReport;
import sandboxgc.Unmount;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.SandboxGc;

/** Sweeps, plans, status, explanations and history from the library. */
class ServiceTest {
  @RegisterExtension final Rig rig = new Rig();
  private final BlockingQueue<Report> heard = new LinkedBlockingQueue<>();

  private Root.Builder root() {
    return Root.at(rig.path("work")).olderThan(Duration.ofDays(7)).trustMtime(true);
  }

  private GcService service(Root root) {
    GcService service =
        SandboxGc.service()
            .stateDirectory(rig.path("state"))
            .root(root)
            .partialView(true)
            .listener(heard::add)
            .build();
    rig.afterwards(service);
    return service;
  }

  private BytePath old(String name) throws Exception {
    return BytePath.of(rig.age(rig.sandbox("work/" + name), Duration.ofDays(30)));
  }

  @Test
  void aSweepFollowsThePolicyAndLeavesAHistory() throws Exception {
    BytePath old = old("old");
    rig.guard(rig.sandbox("work/young"));
    GcService service = service(root().build());

    SweepReport sweep = service.sweep();

    assertThat(sweep.succeeded()).isTrue();
    assertThat(sweep.report().results())
        .extracting(Result::reason)
        .containsExactly(null, Reason.YOUNG);
    assertThat(heard).containsExactly(sweep.report());
    assertThat(service.history(old, 10)).extracting(Event::cause).containsExactly("sweep");
    assertThat(service.explain(old).lastEvent().result().outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(service.status().roots().get(0).lastSummary()).startsWith("1 removed, 1 kept");
  }

  @Test
  void applyRemovesOnlyWhatThePlanDoomsAndIsStillDoomed() throws Exception {
    old("doomed");
    old("written");
    Root root = root().build();
    GcService service = service(root);
    SweepReport plan = service.plan(root);
    assertThat(plan.report().count(Outcome.WOULD_REMOVE)).isEqualTo(2);
    rig.file("work/written/d0/f0", "new");
    old("unplanned");

    service.apply(plan);

    assertThat(rig.names("work")).containsExactly("unplanned", "written");
  }

  @Test
  void statusAndExplainChangeNothing() throws Exception {
    rig.dir("work/old/data");
    BytePath old = old("old");
    rig.guardMount(rig.bind(rig.volume("v"), "work/old/data"));
    rig.guard(rig.path("work"));
    GcService service = service(root().build());

    Status.OfRoot status = service.status().roots().get(0);

    assertThat(status.danglingMounts())
        .extracting(Unmount::target)
        .containsExactly(old.resolve("data"));
    assertThat(status.plan().lastChanges()).containsOnlyKeys(old);
    assertThat(service.explain(old.resolve("stdout")).verdict())
        .extracting(Result::path, Result::outcome)
        .containsExactly(old, Outcome.WOULD_REMOVE);
  }

  @Test
  void explainFindsTheRootThroughABind() throws Exception {
    rig.sandbox("work/young");
    Root root = root().build();
    Path alias = rig.bind(rig.path("work"), "alias");

    Explanation explanation = service(root).explain(BytePath.of(alias.resolve("young")));

    assertThat(explanation.root()).isSameAs(root);
    assertThat(explanation.verdict().reason()).isEqualTo(Reason.YOUNG);
  }

  @Test
  void aStartedServiceSweepsAndWakesForADeadline() throws Exception {
    old("old");
    GcService service = service(root().build());
    service.start();
    assertThat(heard.poll(60, TimeUnit.SECONDS).count(Outcome.REMOVED)).isOne();

    service.schedule(List.of(BytePath.of(rig.sandbox("other/a"))), Duration.ZERO);

    assertThat(heard.poll(50, TimeUnit.SECONDS).count(Outcome.REMOVED)).isOne();
    assertThat(rig.names("other")).isEmpty();
  }

  @Test
  void aRootWithoutALimitOrWithABadValueIsRefused() throws Exception {
    old("old");
    GcService service = service(Root.at(rig.guard(rig.path("work"))).build());

    assertThatThrownBy(service::sweep)
        .isInstanceOf(RefusedException.class)
        .hasMessageContaining("nothing says what goes");
    assertThatThrownBy(() -> service.sweep(root().exclude(List.of("/a")).build()))
        .isInstanceOf(RefusedException.class)
        .hasMessageContaining("absolute");
    assertThatThrownBy(() -> root().high(0.9).build()).isInstanceOf(IllegalArgumentException.class);
  }

  @Test
  void aSweepFromAPidNamespaceIsRefusedUnlessAccepted() throws Exception {
    old("old");
    rig.guard(rig.path("work"));

    try (GcService service = SandboxGc.service().build()) {
      assertThatThrownBy(() -> service.sweep(root().build())).hasMessageContaining("pid namespace");
    }
  }
}
