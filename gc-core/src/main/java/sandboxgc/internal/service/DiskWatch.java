package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.select.DiskPressure;

/** Brings deadlines below a directory forward when its disk fills. */
interface DiskWatch {
  BytePath directory();

  /** Returns what to take at this usage, or null. The directory is given resolved. */
  @Nullable Selection select(Node node, BytePath resolved, DiskUsage usage);

  /** Measures the disk, and returns what to take. */
  default Optional<Selection> look(Node node, Heartbeat heartbeat) throws SystemException {
    Resolver resolver = new Resolver(node.files());
    BytePath resolved = resolver.resolve(resolver.absolute(directory()), heartbeat);
    try (Directory disk = node.files().open(resolved)) {
      heartbeat.inside("measure", resolved);
      return Optional.ofNullable(select(node, resolved, disk.usage()));
    }
  }

  /** Mesos's rule. */
  record ByHeadroom(BytePath directory, AgeLimit limit) implements DiskWatch {
    @Override
    public Selection select(Node node, BytePath resolved, DiskUsage usage) {
      Instant now = node.clock().instant();
      return Selection.byHeadroom(
          now.plus(limit.advance(usage)),
          entry -> entry.due().isAfter(now) && entry.path().startsWith(resolved));
    }
  }

  /** From the high mark down to the low one. */
  record ByWatermarks(BytePath directory, Watermarks marks, Duration minAge) implements DiskWatch {
    @Override
    public @Nullable Selection select(Node node, BytePath resolved, DiskUsage usage) {
      if (!marks.isTripped(usage)) {
        return null;
      }
      Instant now = node.clock().instant();
      Predicate<Entry> takable =
          entry ->
              entry.path().startsWith(resolved)
                  && !Schedule.later(entry.scheduled(), minAge).isAfter(now);
      return Selection.byPressure(
          new DiskPressure(node.files(), resolved, marks, usage, false), takable);
    }
  }
}
