package sandboxgc.internal.watchdog;

import java.time.InstantSource;
import sandboxgc.Options;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SteadyClock;
import sandboxgc.internal.model.Warnings;

/**
 * The machine, with the workers through which every step that may block reaches it. Thread-safe.
 */
public final class Watchdog {
  private static final int DESCRIPTORS_RESERVED = 64;
  private static final int DESCRIPTORS_PER_WORKER = 20;
  // More than cores, because each unmount sleeps through a grace period, which several can share.
  private static final int USUAL_WORKERS =
      Math.min(8, 4 * Runtime.getRuntime().availableProcessors());
  // A rate limit is meant to spare a file server, so it also limits the workers that only read.
  private static final int RATE_PER_WORKER = 100;

  private final Host host;
  private final HungMounts hungMounts;
  private final Warnings warnings = new Warnings();

  public Watchdog(Host host) {
    this.host = host;
    hungMounts = new HungMounts(host);
  }

  /** Returns a new clock that does not follow a jump ahead at once. */
  public SteadyClock newClock() {
    return new SteadyClock(InstantSource.system(), host()::uptime, warnings()::warn);
  }

  public Host host() {
    return host;
  }

  /** Returns workers; no more than the options allow and the descriptor limit can serve. */
  public Workers workers(Options options) {
    long affordable =
        Math.max(1, (host.descriptorLimit() - DESCRIPTORS_RESERVED) / DESCRIPTORS_PER_WORKER);
    long needed =
        options.rate() == 0
            ? Long.MAX_VALUE
            : Math.max(USUAL_WORKERS, options.rate() / RATE_PER_WORKER);
    int most = (int) Math.min(options.threads(), Math.min(affordable, needed));
    return new Workers(hungMounts, Math.min(USUAL_WORKERS, most), most, options.timeout());
  }

  public Warnings warnings() {
    return warnings;
  }
}
