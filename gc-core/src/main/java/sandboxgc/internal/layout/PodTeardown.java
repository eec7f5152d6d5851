package sandboxgc.internal.layout;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountRow;

/** Finds the volumes that kubelet has yet to tear down, and can find only through their pod. */
public record PodTeardown(Host host, KubeletMounts mounts, Heartbeat heartbeat) {
  private static final String RECORD = "vol_data.json";
  private static final int MOST_RECORD_BYTES = 1 << 20;
  private static final String STRING = "\"(?:[^\"\\\\\\x00-\\x1f]++|\\\\.)*+\"";
  private static final String FIELD = "\\s*+" + STRING + "\\s*+:\\s*+(?:" + STRING + "|null)";

  /** kubelet reads one JSON object of strings, and ignores what follows it. */
  private static final Pattern SOUND_RECORD =
      Pattern.compile("\\s*+\\{(?:" + FIELD + "(?:\\s*+," + FIELD + ")*+)?\\s*+}");

  /** Returns a phrase for each such volume of a pod in kubelet's directory {@code data}. */
  public List<String> pending(BytePath pod, BytePath data) throws SystemException {
    Set<String> pending = new LinkedHashSet<>();
    List<MountRow> staged = mounts.in(data.resolve("plugins"), heartbeat);
    List<MountRow> volumes = mounts.in(pod.resolve("volumes"), heartbeat);
    for (MountRow stage : staged) {
      // kubelet binds a block volume on a file with the pod's name, whatever the driver does.
      if (stage.target().name().equals(pod.name())) {
        pending.add("a block volume is mapped at " + stage.target());
      } else if (volumes.stream().anyMatch(volume -> volume.source().isWithin(stage.source()))) {
        pending.add("a volume is staged at " + stage.target());
      }
    }
    BytePath csi = pod.resolve(PodVolumes.CSI);
    for (MountRow published : mounts.in(csi, heartbeat)) {
      pending.add("the CSI volume " + published.target().parent().name() + " is published");
    }
    Entries entries = new Entries(host, heartbeat);
    for (BytePath volume : entries.directoriesIn(csi)) {
      if (isSound(csi.resolve(volume).resolve(RECORD))) {
        pending.add("the CSI volume " + volume + " is published");
      }
    }
    // For a block volume, the pod's directory has only a symbolic link.
    BytePath blocks = data.resolve(PodVolumes.CSI_PLUGIN + "/volumeDevices");
    for (BytePath volume : entries.namesIn(pod.resolve("volumeDevices/kubernetes.io~csi"))) {
      if (isSound(blocks.resolve(volume).resolve("data/" + RECORD))) {
        pending.add("the CSI volume " + volume + " is published");
      }
    }
    return List.copyOf(pending);
  }

  private boolean isSound(BytePath record) throws SystemException {
    return SOUND_RECORD
        .matcher(new Entries(host, heartbeat).head(record, MOST_RECORD_BYTES))
        .lookingAt();
  }
}
