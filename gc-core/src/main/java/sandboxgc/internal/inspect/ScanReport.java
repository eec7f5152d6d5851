package sandboxgc.internal.inspect;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SpaceReport;
import sandboxgc.internal.mount.MountRow;

/**
 * What fills the local filesystems. Filesystems are listed fullest first, and the rest largest
 * first.
 *
 * @param skipped the mounts that were not entered, because they have a server
 * @param directories without those that are little more than one subdirectory
 * @param mayHoldJobs the large directories, outside the agents', that have many subdirectories
 * @param hidden the mount points with files beneath them
 * @param unseen what may take space too, but cannot be seen with these privileges
 */
public record ScanReport(
    List<Filesystem> filesystems,
    List<MountRow> skipped,
    List<Agent> agents,
    List<SizedEntry> directories,
    List<SizedEntry> mayHoldJobs,
    List<SizedEntry> files,
    List<SizedEntry> hidden,
    List<SpaceReport.HeldFile> deleted,
    List<String> unseen,
    List<String> problems) {
  /** A filesystem, with the directory at which its scan began. */
  public record Filesystem(BytePath path, String type, RootReport.Disk disk) {}

  /**
   * An agent's directory.
   *
   * @param root the configured root, or else a proposal; null for a container engine, or if it has
   *     another root
   * @param isDry whether a sweep of that root would only show its plan
   * @param space the sandboxes of that root, or null if they could not be measured
   * @param otherRoot a root around it, or of another configuration, which rules it
   */
  public record Agent(
      String layout,
      BytePath path,
      @Nullable Root root,
      boolean isConfigured,
      boolean isDry,
      @Nullable SpaceReport space,
      @Nullable BytePath otherRoot) {
    /** Returns what a sweep of the root would free now, or null if that is unknown. */
    public @Nullable Long reclaimableBytes() {
      return space == null ? null : space.reclaimableBytes();
    }
  }
}
