package sandboxgc.internal.service;

import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.GcScheduler;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Gate;

/** The {@link GcScheduler.Builder}. */
public final class SchedulerBuilder implements GcScheduler.Builder {
  private final Engine engine;
  private final Function<Optional<BytePath>, LedgerStore> stores;
  private final List<DiskWatch> watches = new ArrayList<>();
  private @Nullable BytePath stateDirectory;
  private Options options = Options.builder().build();
  private Duration interval = Duration.ofMinutes(1);
  private InstantSource clock = InstantSource.system();
  private Consumer<Result> listener = result -> {};
  private Predicate<BytePath> isLive = path -> false;

  /** {@code stores} opens the ledger of a state directory, or one in memory. */
  public SchedulerBuilder(Engine engine, Function<Optional<BytePath>, LedgerStore> stores) {
    this.engine = engine;
    this.stores = stores;
  }

  @Override
  public GcScheduler.Builder stateDirectory(Path directory) {
    stateDirectory = BytePath.of(directory.toAbsolutePath());
    return this;
  }

  @Override
  public GcScheduler.Builder options(Options options) {
    require(!options.force() && !options.dryRun(), "a scheduler neither forces nor runs dry");
    this.options = options;
    return this;
  }

  @Override
  public GcScheduler.Builder interval(Duration interval) {
    require(
        interval.compareTo(Duration.ofMillis(1)) >= 0 && interval.toDays() <= 365,
        "the interval must be from a millisecond to a year");
    this.interval = interval;
    return this;
  }

  @Override
  public GcScheduler.Builder clock(InstantSource clock) {
    this.clock = clock;
    return this;
  }

  @Override
  public GcScheduler.Builder listener(Consumer<Result> listener) {
    this.listener = listener;
    return this;
  }

  @Override
  public GcScheduler.Builder veto(Predicate<BytePath> isLive) {
    this.isLive = isLive;
    return this;
  }

  @Override
  public GcScheduler.Builder headroom(Path directory, Duration delay, double headroom) {
    require(
        !delay.isNegative() && delay.toDays() <= 36_500 && headroom >= 0 && headroom <= 1,
        "the delay must be from zero to a century, and the headroom from 0 to 1");
    watches.add(
        new DiskWatch.ByHeadroom(
            BytePath.of(directory.toAbsolutePath()), new AgeLimit(delay, headroom)));
    return this;
  }

  @Override
  public GcScheduler.Builder watermarks(Path directory, double high, double low, Duration minAge) {
    require(!minAge.isNegative(), "the minimum age must not be negative");
    watches.add(
        new DiskWatch.ByWatermarks(
            BytePath.of(directory.toAbsolutePath()), new Watermarks(high, low), minAge));
    return this;
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalArgumentException(otherwise);
    }
  }

  @Override
  public GcScheduler build() {
    Options.Builder guarded = options.toBuilder();
    Optional.ofNullable(stateDirectory).ifPresent(guarded::protect);
    watches.forEach(watch -> guarded.protect(watch.directory()));
    LedgerStore ledgers = stores.apply(Optional.ofNullable(stateDirectory));
    ledgers.create();
    Scheduler scheduler =
        new Scheduler(
            Node.of(engine, ledgers, clock, interval),
            guarded.build(),
            gateOf(isLive),
            listener,
            watches);
    scheduler.start();
    return scheduler;
  }

  private static Gate gateOf(Predicate<BytePath> isLive) {
    return (claim, heartbeat) -> {
      heartbeat.at("ask the agent about", claim.path());
      try {
        return isLive.test(claim.path())
            ? Verdict.kept(Reason.LIVE, "the agent says that " + claim.path() + " is live")
            : null;
      } catch (RuntimeException failure) {
        return Verdict.kept(Reason.LIVE, "the agent's veto failed: " + failure);
      }
    };
  }
}
