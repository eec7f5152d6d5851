package sandboxgc.internal.watchdog;

import sandboxgc.Options;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.model.Warnings;

/**
 * The machine, with the workers through which every step that may block reaches it. Thread-safe.
 */
public final class Watchdog {
  private static final int DESCRIPTORS_RESERVED = 64;
  private static final int DESCRIPTORS_PER_WORKER = 20;

  private final Host host;
  private final HungMounts hungMounts;
  private final Warnings warnings = new Warnings();

  public Watchdog(Host host) {
    this.host = host;
    hungMounts = new HungMounts(host);
  }

  public Host host() {
    return host;
  }

  /** Returns workers; no more than the descriptor limit can serve. */
  public Workers workers(Options options) {
    long affordable =
        Math.max(1, (host.descriptorLimit() - DESCRIPTORS_RESERVED) / DESCRIPTORS_PER_WORKER);
    return new Workers(
        hungMounts, (int) Math.min(options.threads(), affordable), options.timeout());
  }

  public Warnings warnings() {
    return warnings;
  }
}
