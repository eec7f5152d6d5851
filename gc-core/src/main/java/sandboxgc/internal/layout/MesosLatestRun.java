package sandboxgc.internal.layout;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/**
 * An executor's latest run lives until the agent's records show it as finished. Docker tasks have
 * no pid file, so this is the only sign of them.
 */
final class MesosLatestRun implements LivenessCheck {
  private static final BytePath LATEST = BytePath.of("latest");

  @Override
  public @Nullable String whyLive(Host host, BytePath run, Position position)
      throws SystemException {
    HostFiles files = host.files();
    BytePath meta = position.data().resolve("meta");
    BytePath currentAgent = linkName(files, meta.resolve("slaves/latest"));
    BytePath latest = linkName(files, run.parent().resolve(LATEST));
    if (latest == null) {
      return null;
    }
    // The link stays with its run, which would seem finished without it.
    boolean isLink = run.name().equals(LATEST);
    boolean isLatest =
        isLink
            ? files.statusIfPresent(run.parent().resolve(latest)) != null
            : run.name().equals(latest);
    if (!isLatest
        || (currentAgent != null && !currentAgent.equals(position.below().components().get(1)))
        || hasEnded(files, meta.resolve(position.below()).parent().resolve(latest))) {
      return null;
    }
    return (isLink ? "it names" : "it is")
        + " its executor's latest run, which has no sentinel"
        + ADVICE;
  }

  private static boolean hasEnded(HostFiles files, BytePath record) throws SystemException {
    if (files.statusIfPresent(record) != null) {
      return files.statusIfPresent(record.resolve("executor.sentinel")) != null;
    }
    // The agent's own collector removes the record, sentinel and all, even if it cannot remove the
    // run. A framework that does not checkpoint has no records, and no framework.info either.
    BytePath framework = record.parent().parent().parent().parent();
    return files.statusIfPresent(framework.resolve("framework.info")) != null;
  }

  /** The links are absolute, and may date from when the work directory had another path. */
  private static @Nullable BytePath linkName(HostFiles files, BytePath link)
      throws SystemException {
    try {
      BytePath target = files.readLink(link);
      List<BytePath> names = target == null ? List.of() : target.components();
      return names.isEmpty() ? null : names.get(names.size() - 1);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }
}
