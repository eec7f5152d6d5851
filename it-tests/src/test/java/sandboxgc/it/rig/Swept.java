package sandboxgc.it.rig;

import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SweepReport;
import sandboxgc.linux.SandboxGc;

/** A sweep by the library in this JVM, and what it said. */
public record Swept(Rig rig, SweepReport sweep) {
  public static Swept of(Rig rig, Root.Builder root) {
    try (GcService service = service(rig).build()) {
      return new Swept(rig, service.sweep(root.trustMtime(true).build()));
    }
  }

  public static GcService.Builder service(Rig rig) {
    return SandboxGc.service().stateDirectory(rig.path("state")).partialView(true);
  }

  public Result row(String name) {
    return sweep.report().results().stream()
        .filter(row -> row.path().equals(BytePath.of(rig.path(name))))
        .findAny()
        .orElseThrow(() -> new AssertionError("no row for " + name + " in " + sweep.report()));
  }

  /** Returns "removed" or "kept/young", say. */
  public String verdict(String name) {
    Result row = row(name);
    return row.outcome() + (row.reason() == null ? "" : "/" + row.reason());
  }
}
