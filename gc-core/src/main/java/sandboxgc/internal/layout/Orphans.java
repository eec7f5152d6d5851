package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.time.Instant;
import java.time.InstantSource;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/**
 * When each pod was first seen to be an orphan. The file {@code orphans} in the state directory has
 * a line for each: the time in milliseconds, and the path as in a URL. A line that is lost only
 * starts that count again. Thread-safe.
 */
public final class Orphans {
  private static final int MOST_BYTES = 16 << 20;

  private final HostFiles files;
  private final @Nullable BytePath file;
  private final InstantSource clock;
  private final Map<BytePath, Instant> unrecorded = new HashMap<>();
  private volatile boolean countsInMemory;

  public Orphans(HostFiles files, @Nullable BytePath stateDirectory, InstantSource clock) {
    this.files = files;
    this.file = stateDirectory == null ? null : stateDirectory.resolve("orphans");
    this.clock = clock;
  }

  /** Marks this process as a daemon, in which a time that cannot be recorded still counts. */
  public void countInMemory() {
    countsInMemory = true;
  }

  public Instant now() {
    return clock.instant();
  }

  public synchronized boolean has(BytePath pod) {
    return read().containsKey(pod);
  }

  /** Notes an orphan, and returns when it was first seen. Returns null if that cannot be kept. */
  public synchronized @Nullable Instant see(BytePath pod, boolean dryRun) {
    Map<BytePath, Instant> all = read();
    boolean isRecorded = all.containsKey(pod) && !unrecorded.containsKey(pod);
    Instant since = all.computeIfAbsent(pod, any -> now());
    if (isRecorded || (!dryRun && update(latest -> latest.put(pod, since)))) {
      return since;
    }
    if (countsInMemory) {
      unrecorded.keySet().removeIf(this::isGone);
      unrecorded.put(pod, since);
    }
    return countsInMemory || (dryRun && couldBeRecorded()) ? since : null;
  }

  /** Root may have reserved blocks left, and its sweep then keeps more than the dry run says. */
  private boolean couldBeRecorded() {
    if (file == null) {
      return false;
    }
    try (Directory state = files.openThroughLinks(files.nearestExisting(file.parent()))) {
      return state.writeError() != Errno.EROFS && state.usage().fullest() < 1;
    } catch (SystemException anotherUsers) {
      return true;
    }
  }

  /** Forgets a pod that a list has shown to be live after all. */
  public synchronized void forget(BytePath pod) {
    unrecorded.remove(pod);
    if (has(pod)) {
      update(latest -> latest.remove(pod));
    }
  }

  private Map<BytePath, Instant> read() {
    Map<BytePath, Instant> all = new HashMap<>(unrecorded);
    try {
      String text = file == null ? "" : new String(files.read(file, MOST_BYTES), ISO_8859_1);
      Pattern.compile("(?m)^(\\d{1,15}) ((?:[\\w.*+-]|%\\p{XDigit}{2})++)$")
          .matcher(text)
          .results()
          .forEach(
              line ->
                  all.put(
                      BytePath.of(
                          URLDecoder.decode(line.group(2), ISO_8859_1).getBytes(ISO_8859_1)),
                      Instant.ofEpochMilli(Long.parseLong(line.group(1)))));
    } catch (SystemException missingOrUnreadable) {
      // The counts start again.
    }
    return all;
  }

  /** Returns whether it worked. */
  private boolean update(Consumer<Map<BytePath, Instant>> change) {
    if (file == null) {
      return false;
    }
    try {
      files.inTurn(
          file.parent(),
          () -> {
            Map<BytePath, Instant> all = read();
            change.accept(all);
            files.replace(file, textOf(all).getBytes(ISO_8859_1));
          });
      unrecorded.clear();
      return true;
    } catch (SystemException fullOrReadOnly) {
      return false;
    }
  }

  /** Leaves out the pods that are gone. */
  private String textOf(Map<BytePath, Instant> all) {
    StringBuilder text = new StringBuilder();
    all.forEach(
        (pod, since) -> {
          if (!isGone(pod)) {
            String path = URLEncoder.encode(new String(pod.bytes(), ISO_8859_1), ISO_8859_1);
            text.append(since.toEpochMilli()).append(' ').append(path).append('\n');
          }
        });
    return text.toString();
  }

  private boolean isGone(BytePath pod) {
    try {
      files.cachedStatus(pod);
      return false;
    } catch (SystemException failure) {
      return failure.errno().isMissing();
    }
  }
}
