package sandboxgc.internal.select;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import sandboxgc.BytePath;
import sandboxgc.internal.policy.Policy;

/** How many sandboxes a root holds, and how large they are, against its policy's limits. */
final class Budget {
  private final Policy policy;
  private final Map<BytePath, Long> sizes = new HashMap<>();
  private long bytes;

  Budget(Policy policy) {
    this.policy = policy;
  }

  synchronized void add(BytePath sandbox, long size) {
    sizes.put(sandbox, size);
    bytes += size;
  }

  synchronized void gone(BytePath sandbox) {
    bytes -= Objects.requireNonNullElse(sizes.remove(sandbox), 0L);
  }

  synchronized boolean isExceeded() {
    return isOverCount() || isOverSize();
  }

  /** Returns whether the budget is exceeded, and removing this sandbox would help. */
  synchronized boolean wants(BytePath sandbox) {
    Long size = sizes.get(sandbox);
    return size != null && (isOverCount() || (isOverSize() && size > 0));
  }

  private boolean isOverCount() {
    Long most = policy.maxCount();
    return most != null && sizes.size() > most;
  }

  private boolean isOverSize() {
    Long most = policy.maxSize();
    return most != null && bytes > most;
  }
}
