package sandboxgc;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** How a run removes. Immutable; the defaults are the careful ones. */
public final class Options {
  private static final int MOST_THREADS = 1024;

  private final Builder values;

  private Options(Builder values) {
    this.values = values;
  }

  /** Returns a builder that holds the defaults. */
  public static Builder builder() {
    return new Builder();
  }

  /** Returns a builder that holds these options. */
  public Builder toBuilder() {
    return values.copy();
  }

  /** Returns whether the run only plans. */
  public boolean dryRun() {
    return values.dryRun;
  }

  /** Returns whether processes that use a tree, and exports in other namespaces, are overlooked. */
  public boolean force() {
    return values.force;
  }

  /** Returns whether a busy mount is detached. */
  public boolean lazy() {
    return values.lazy;
  }

  /** Returns whether immutable and append-only flags in a tree are cleared. */
  public boolean clearImmutable() {
    return values.clearImmutable;
  }

  /** Returns whether, where root is refused, a tree is handled as the owner of its top. */
  public boolean asOwner() {
    return values.asOwner;
  }

  /** Returns whether the space freed is counted. */
  public boolean countBytes() {
    return values.countBytes;
  }

  /** Returns how long a step may block without progress. */
  public Duration timeout() {
    return values.timeout;
  }

  /** Returns the most workers that run at once. */
  public int threads() {
    return values.threads;
  }

  /** Returns the most entries removed per second, or 0 for no limit. */
  public long rate() {
    return values.rate;
  }

  /** Returns the paths that are refused, with their ancestors, beside the built-in ones. */
  public List<BytePath> protectedPaths() {
    return values.protectedPaths;
  }

  /** Returns the listener for progress. */
  public Progress progress() {
    return values.progress;
  }

  /**
   * Builds {@link Options}. A bad value is rejected at once with {@link IllegalArgumentException}.
   */
  public static final class Builder {
    private boolean dryRun;
    private boolean force;
    private boolean lazy;
    private boolean clearImmutable;
    private boolean asOwner;
    private boolean countBytes;
    private Duration timeout = Duration.ofSeconds(30);
    private int threads = 64;
    private long rate;
    private List<BytePath> protectedPaths = List.of();
    private Progress progress = (done, total, entries) -> {};

    private Builder() {}

    /** Takes every decision and changes nothing. */
    public Builder dryRun(boolean dryRun) {
      this.dryRun = dryRun;
      return this;
    }

    /** Overlooks {@link Reason#IN_USE}, and exports that exist only in other namespaces. */
    public Builder force(boolean force) {
      this.force = force;
      return this;
    }

    /** Detaches a mount that stays busy. Its users keep it until they let go. */
    public Builder lazy(boolean lazy) {
      this.lazy = lazy;
      return this;
    }

    /**
     * Clears immutable and append-only flags, except on a file that has a hard link outside the
     * tree.
     */
    public Builder clearImmutable(boolean clearImmutable) {
      this.clearImmutable = clearImmutable;
      return this;
    }

    /**
     * Where root is refused, as under {@code root_squash} or without CAP_DAC_OVERRIDE, ages, judges
     * and deletes a tree as the owner of its top directory.
     */
    public Builder asOwner(boolean asOwner) {
      this.asOwner = asOwner;
      return this;
    }

    /** Counts the space freed, at the price of one more system call per file. */
    public Builder countBytes(boolean countBytes) {
      this.countBytes = countBytes;
      return this;
    }

    /** Sets how long a step may block without progress: 30 seconds unless set. */
    public Builder timeout(Duration timeout) {
      if (timeout.isNegative() || timeout.isZero()) {
        throw new IllegalArgumentException("the timeout must be more than zero");
      }
      this.timeout = timeout;
      return this;
    }

    /**
     * Sets the most workers: 64 unless set. A run starts with up to 8, and adds more while they
     * wait for a slow filesystem.
     */
    public Builder threads(int threads) {
      if (threads < 1 || threads > MOST_THREADS) {
        throw new IllegalArgumentException(
            "threads must be from 1 to " + MOST_THREADS + ", not " + threads);
      }
      this.threads = threads;
      return this;
    }

    /** Limits the entries removed per second, over all workers. */
    public Builder rate(long rate) {
      if (rate < 1) {
        throw new IllegalArgumentException("the rate must be at least 1, not " + rate);
      }
      this.rate = rate;
      return this;
    }

    /** Refuses to remove this path or an ancestor of it, such as the agent's work directory. */
    public Builder protect(BytePath path) {
      List<BytePath> paths = new ArrayList<>(protectedPaths);
      paths.add(path);
      protectedPaths = List.copyOf(paths);
      return this;
    }

    /** Sets the listener for progress. */
    public Builder progress(Progress progress) {
      this.progress = progress;
      return this;
    }

    /** Returns the options. */
    public Options build() {
      return new Options(copy());
    }

    private Builder copy() {
      Builder copy = new Builder();
      copy.dryRun = dryRun;
      copy.force = force;
      copy.lazy = lazy;
      copy.clearImmutable = clearImmutable;
      copy.asOwner = asOwner;
      copy.countBytes = countBytes;
      copy.timeout = timeout;
      copy.threads = threads;
      copy.rate = rate;
      copy.protectedPaths = protectedPaths;
      copy.progress = progress;
      return copy;
    }
  }
}
