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
 * @param text an "id=identity" for each volume, and "top=identity" for the sandbox, with commas
 *     between them
 */
public record JobMounts(String text) {
  private static final String TOP = "top";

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
    Fingerprint top = Pins.identify(host.files(), sandbox, Heartbeat.UNWATCHED);
    if (top != null) {
      text.add(TOP + "=" + top);
    }
    return new JobMounts(text.toString());
  }

  /**
   * Unmounts those that have left the sandbox, so that a later rm -r of the job's results reaches
   * no volume. Returns false if an unmount has failed.
   */
  public boolean unmountOutside(
      BytePath sandbox, GcService service, Options options, Session session) {
    List<BytePath> moved =
        session
            .watchdog()
            .workers(options)
            .call(heartbeat -> movedOutOf(sandbox, session.host(), heartbeat))
            .orRefuse();
    List<Result> rows = moved.isEmpty() ? List.of() : service.unmount(moved, options).results();
    for (Result row : rows) {
      if (row.outcome().stays()) {
        session.console().error("the volume at " + row.path() + " stays mounted: " + row.detail());
      }
    }
    return rows.stream().noneMatch(row -> row.outcome() == Outcome.FAILED);
  }

  /** Another directory may have taken the sandbox's name. */
  private List<BytePath> movedOutOf(BytePath sandbox, Host host, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> moved = new ArrayList<>();
    for (MountRow mount : host.mountTable().rows()) {
      if (isAt(mount.target(), Integer.toString(mount.id()), host, heartbeat)
          && !(mount.target().startsWith(sandbox) && isAt(sandbox, TOP, host, heartbeat))) {
        moved.add(mount.target());
      }
    }
    return moved;
  }

  /** Returns whether the directory that was noted under a key is at a path. */
  private boolean isAt(BytePath path, String key, Host host, Heartbeat heartbeat)
      throws SystemException {
    for (String noted : text.split(",", -1)) {
      if (noted.startsWith(key + "=")) {
        Fingerprint beneath = Pins.identify(host.files(), path, heartbeat);
        return beneath != null
            && Fingerprint.parse(noted.substring(key.length() + 1)).matches(beneath);
      }
    }
    return false;
  }
}
