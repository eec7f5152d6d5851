package sandboxgc.cli.internal.job;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.Pins;

/**
 * Finds a job's volumes again, wherever the job has moved the directories around them. A mount's id
 * is soon reused, so each is also known by the identity of its mount point.
 *
 * @param text an "id=identity" for each volume, with commas between them
 */
public record JobMounts(String text) {
  /** Notes the volumes that have just been bound in a sandbox. */
  static JobMounts of(Host host, BytePath sandbox, List<Bind> binds) throws SystemException {
    StringJoiner text = new StringJoiner(",");
    MountTable table = host.mountTable();
    for (Bind bind : binds) {
      BytePath point = sandbox.resolve(bind.target());
      Fingerprint beneath = Pins.identify(host.files(), point, Heartbeat.UNWATCHED);
      if (beneath != null && !beneath.isOfMount()) {
        text.add(table.visibleAt(point).id() + "=" + beneath);
      }
    }
    return new JobMounts(text.toString());
  }

  /**
   * Unmounts those that have left the sandbox, so that a later rm -r of the job's results reaches
   * no volume. Returns false if an unmount has failed.
   *
   * @param released the sandbox's row; if it is absent, whatever has its name is another directory
   */
  public boolean unmountOutside(
      Result released, GcService service, Options options, Session session) {
    List<BytePath> moved =
        session
            .watchdog()
            .workers(options)
            .call(heartbeat -> movedOutOf(released, session.host(), heartbeat))
            .orRefuse();
    List<Result> rows = moved.isEmpty() ? List.of() : service.unmount(moved, options).results();
    for (Result row : rows) {
      if (row.outcome().stays()) {
        session.console().error("the volume at " + row.path() + " stays mounted: " + row.detail());
      }
    }
    return rows.stream().noneMatch(row -> row.outcome() == Outcome.FAILED);
  }

  private List<BytePath> movedOutOf(Result released, Host host, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> moved = new ArrayList<>();
    boolean isAbsent = released.outcome() == Outcome.ABSENT;
    for (MountRow mount : host.mountTable().rows()) {
      String prefix = mount.id() + "=";
      for (String noted : text.split(",", -1)) {
        if (noted.startsWith(prefix) && (isAbsent || !mount.target().startsWith(released.path()))) {
          Fingerprint beneath = Pins.identify(host.files(), mount.target(), heartbeat);
          if (beneath != null
              && Fingerprint.parse(noted.substring(prefix.length())).matches(beneath)) {
            moved.add(mount.target());
          }
        }
      }
    }
    return moved;
  }
}
