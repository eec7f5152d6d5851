package sandboxgc.internal.inspect;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Workers;

/** Tells whose job a sandbox is. */
final class JobUsers {
  // Below this are the accounts of root and of services, such as an agent's.
  private static final long FIRST_PERSON = 1000;
  private static final BytePath SCRATCH = BytePath.of("scratch");
  private static final int MOST_AT_A_TIME = 5000;
  private static final int MOST_BYTES = 8 << 20;

  private JobUsers() {}

  /**
   * Returns the owner of the top, unless that is the agent's: then the owner of HTCondor's {@code
   * scratch}, or a person who has most of the bytes.
   *
   * @param mayEnterMount whether a mount that covers the top is known to answer
   */
  static @Nullable Long of(
      OpenTree tree,
      Root.Layout layout,
      FileTally tally,
      boolean mayEnterMount,
      Heartbeat heartbeat)
      throws SystemException {
    OpenTree.Search<Long> ownerOfTop =
        top -> {
          FileStatus scratch = layout == Root.Layout.HTCONDOR ? scratchIn(top) : null;
          return Integer.toUnsignedLong((scratch != null ? scratch : top.status()).owner());
        };
    Long owner = mayEnterMount ? tree.searchMount(ownerOfTop, heartbeat) : null;
    owner = owner != null ? owner : tree.searchOwnFiles(ownerOfTop);
    Integer ofFile = owner == null ? tree.ownerOfOwnFiles() : null;
    return orMainOwner(
        ofFile == null ? owner : Long.valueOf(Integer.toUnsignedLong(ofFile)), tally);
  }

  /** Like {@link #of}, without opening the tree. Returns null if the tally is not enough. */
  static @Nullable Long fromTally(Root.Layout layout, FileTally tally) {
    Integer owner = tally.topOwner();
    return owner == null || layout == Root.Layout.HTCONDOR
        ? null
        : orMainOwner(Integer.toUnsignedLong(owner), tally);
  }

  private static @Nullable Long orMainOwner(@Nullable Long owner, FileTally tally) {
    Integer main = tally.mainOwner();
    boolean agents = owner == null || owner < FIRST_PERSON;
    return agents && main != null && Integer.toUnsignedLong(main) >= FIRST_PERSON
        ? Long.valueOf(Integer.toUnsignedLong(main))
        : owner;
  }

  private static @Nullable FileStatus scratchIn(Directory top) {
    try {
      return top.status(SCRATCH);
    } catch (SystemException mountedOrDenied) {
      return null;
    }
  }

  /** Returns each user's name, or the number if the system does not know it in time. */
  static Map<Long, String> names(Host host, Workers workers, List<Long> uids, Duration timeout) {
    Map<Long, String> known =
        workers.call(beat -> lookUp(host, uids, timeout, beat)).orElse(failure -> Map.of());
    return uids.stream()
        .collect(Collectors.toMap(uid -> uid, uid -> known.getOrDefault(uid, uid.toString())));
  }

  /**
   * Java has no call for this, and a directory server can hang, which a command's timeout covers.
   */
  private static Map<Long, String> lookUp(
      Host host, List<Long> uids, Duration timeout, Heartbeat heartbeat) {
    Map<Long, String> names = new HashMap<>();
    for (int from = 0; from < uids.size(); from += MOST_AT_A_TIME) {
      String numbers =
          uids.stream()
              .skip(from)
              .limit(MOST_AT_A_TIME)
              .map(String::valueOf)
              .collect(Collectors.joining(" "));
      byte[] output =
          host.shell()
              .run("getent passwd " + numbers + " || true", timeout, MOST_BYTES, heartbeat)
              .output();
      new String(output, UTF_8)
          .lines()
          .map(line -> line.split(":", -1))
          .filter(fields -> fields.length > 2 && fields[2].matches("\\d{1,10}"))
          .forEach(fields -> names.put(Long.valueOf(fields[2]), BytePath.of(fields[0]).toString()));
    }
    return names;
  }
}
