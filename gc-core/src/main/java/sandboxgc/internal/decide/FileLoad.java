package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.policy.Watermarks;

/** What the files of a root, and its disk, stand at against its budgets and watermarks. */
public record FileLoad(SweptRoot root, long files, long bytes, DiskUsage usage) {
  /** Returns the first demand that is not met, or null. */
  public @Nullable Demand unmet() {
    return Stream.of(Demand.values()).filter(this::wants).findFirst().orElse(null);
  }

  public boolean wants(Demand demand) {
    Long maxCount = root.policy().maxCount();
    Long maxSize = root.policy().maxSize();
    return switch (demand) {
      case EXPIRY -> false;
      case COUNT -> maxCount != null && files > maxCount;
      case SIZE -> maxSize != null && bytes > maxSize;
      case PRESSURE -> root.needsRoom(usage);
    };
  }

  /** Returns whether deleting one name of a file would bring an unmet demand any nearer. */
  public boolean gainsBy(Demand demand, long allocated, int links) {
    return switch (demand) {
      case EXPIRY, COUNT -> true;
      case SIZE -> allocated > 0;
      case PRESSURE -> links == 1 && (allocated > 0 || marks().needsInodes(usage));
    };
  }

  /**
   * Returns whether going from this load to another would hardly relieve a disk that stays full.
   */
  public boolean isHopeless(FileLoad best) {
    double shortfall = root.shortfall(usage);
    return shortfall - root.shortfall(best.usage) < Planner.LEAST_RELIEF * shortfall;
  }

  public FileLoad less(long fewerFiles, long fewerBytes) {
    return new FileLoad(
        root, files - fewerFiles, bytes - fewerBytes, usage.less(fewerBytes, fewerFiles));
  }

  public FileLoad on(DiskUsage measured) {
    return new FileLoad(root, files, bytes, measured);
  }

  private Watermarks marks() {
    return requireNonNull(root.policy().watermarks());
  }
}
