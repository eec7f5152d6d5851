package sandboxgc.it.torture;

import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.it.rig.Services;

/** A collector in this JVM. The meddler moves between its calls, and some of the calls fail. */
final class EmbeddedStorm implements Storm {
  private static final List<Errno> FAULTS =
      List.of(Errno.EIO, Errno.ENOMEM, Errno.EMFILE, Errno.ENOSPC, Errno.EBUSY);

  private final Host host;
  private final Meddler meddler;
  private final Dice dice;
  private final Counts counts;
  private final Options options;
  private final int meddlingOdds;
  private final boolean flaky;

  /** After so many calls all fail, which leaves the scene much as a kill would. */
  private final int outage;

  private final AtomicInteger calls = new AtomicInteger();

  EmbeddedStorm(Host host, Meddler meddler, Dice dice, Counts counts) {
    this.host = host;
    this.meddler = meddler;
    this.dice = dice;
    this.counts = counts;
    options =
        Options.builder()
            .threads(dice.between(1, 3))
            .lazy(dice.oneIn(4))
            .countBytes(dice.oneIn(4))
            .build();
    meddlingOdds = dice.between(5, 50);
    flaky = dice.oneIn(3);
    outage = dice.oneIn(5) ? dice.between(10, 70) : Integer.MAX_VALUE;
  }

  @Override
  public List<BytePath> run(List<BytePath> paths) {
    counts.add("collectors: embedded");
    try {
      List<Result> results =
          Services.on(Interposer.around(host, this::before)).collect(paths, options).results();
      results.forEach(result -> counts.add("outcomes in a storm: " + Round.verdict(result)));
      return results.stream()
          .filter(result -> result.outcome() == Outcome.REMOVED)
          .map(Result::path)
          .toList();
    } catch (RefusedException refused) {
      counts.add("collectors: refused to start");
      return List.of();
    }
  }

  private void before(Method call) throws SystemException {
    if (dice.oneIn(meddlingOdds)) {
      meddler.meddle();
    }
    if (List.of(call.getExceptionTypes()).contains(SystemException.class)) {
      boolean out = calls.incrementAndGet() > outage;
      if (out || (flaky && dice.oneIn(20))) {
        counts.add("faults: host calls failed");
        throw new SystemException(
            call.getName(), "(injected)", out ? Errno.EIO : dice.pick(FAULTS));
      }
    }
  }

  @Override
  public String toString() {
    return String.format(
        "embedded, %d threads, lazy %b, flaky %b, outage %b",
        options.threads(), options.lazy(), flaky, calls.get() > outage);
  }
}
