package sandboxgc.internal.schedule;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Lease;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.cgroup.ProcessIdentity;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SteadyClock;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.LeaseHold;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Reachability;
import sandboxgc.internal.watchdog.Workers;

/**
 * Grants, renews and ends leases. A lease is a deadline with a {@link LeaseHold}, so whatever
 * collects deadlines cleans up after one.
 */
public record LeaseWriter(Node node, Options options, DeadlineWriter deadlines) {
  private static final int MOST_BYTES = 255;

  /** After any other error, an agent may try again. */
  private static final Set<Errno> FAULTS_OF_THE_REQUEST =
      Set.of(
          Errno.ENOENT,
          Errno.ENOTDIR,
          Errno.ENAMETOOLONG,
          Errno.ELOOP,
          Errno.EXDEV,
          Errno.EACCES,
          Errno.EPERM,
          Errno.EINVAL,
          Errno.ESRCH);

  private static final long POLL_NANOS = 5_000_000;

  /** Returns the resolved path of the sandbox. Refuses terms that cannot be met. */
  public BytePath pathOf(Lease.Terms terms) {
    BytePath key = BytePath.of(terms.key());
    if (key.length() == 0 || key.length() > MOST_BYTES) {
      throw new RefusedException("a lease's key must have 1 to " + MOST_BYTES + " bytes");
    }
    BytePath name =
        requireNonNullElseGet(
            terms.name(), () -> BytePath.of("job-" + HexFormat.of().toHexDigits(Trash.hash(key))));
    if (name.length() > MOST_BYTES || name.text().matches("(?s)\\.{0,2}|\\.gc-.*|.*[/\0].*")) {
      throw new RefusedException(
          "'" + name + "' cannot name a sandbox: give one file name that does not start with .gc-");
    }
    if (terms.root().length() == 0) {
      throw new RefusedException("the root is empty");
    }
    return deadlines.identify(List.of(terms.root().resolve(name))).get(0).path();
  }

  /**
   * Writes the record, and only then makes the cgroup and the sandbox. With the same key it makes
   * what an earlier call has not.
   */
  public Lease grant(BytePath path, Lease.Terms terms) {
    deadlines.recordRoots().run();
    Duration ttl = terms.ttl();
    LeaseHold hold =
        new LeaseHold(
            terms.key(),
            ttl != null ? null : call(any -> ProcessIdentity.of(host(), terms.pid())).toString(),
            ttl == null ? null : expiry(ttl),
            terms.keep());
    DeadlineRow granted = locked(path, heartbeat -> make(path, terms, hold, heartbeat));
    if (ttl != null) {
      deadlines.whenAdded().accept(ttl);
    }
    return toLease(granted);
  }

  private DeadlineRow make(BytePath path, Lease.Terms terms, LeaseHold hold, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("make a sandbox in", path.parent());
    try (Directory root = openRoot(path.parent())) {
      DeadlineRow earlier = ledger().entries().get(path);
      Fingerprint found = fingerprint(root, path.name());
      boolean exists = !found.equals(Fingerprint.NONE);
      boolean isRepeat = earlier != null && hasKey(earlier, hold.key());
      if (isRepeat
          ? exists && !requireNonNull(earlier).fingerprint().matches(found)
          : exists || earlier != null) {
        throw new Lease.NameTakenException(path + " is taken: " + whyTaken(earlier));
      }
      Instant due = deadlineOr(earlier, requireNonNullElse(hold.until(), node.clock().instant()));
      Origin origin = new Reachability(node, host().mountTable()).originOf(path);
      CgroupBinding cgroup = earlier == null ? null : earlier.cgroup();
      if (cgroup == null && !exists) {
        cgroup = node.cgroups().reserve(terms.cgroupParent(), terms.pid(), path.name());
      }
      DeadlineRow row = put(path, found, due, cgroup, origin, hold);
      try {
        cgroup = cgroup == null ? null : node.cgroups().createReserved(cgroup);
        if (exists) {
          return put(path, found, due, cgroup, origin, hold);
        }
        // Until the record can tell the directory from any other, it has the name of its own trash.
        BytePath unborn = Trash.nameFor(path.name());
        root.makePrivateDirectory(unborn);
        try (Directory made = root.child(unborn)) {
          if (!made.tryLock()) {
            throw new SystemException("lock", made.path(), Errno.EBUSY);
          }
          row = put(path, root.fingerprint(unborn), due, cgroup, origin, hold);
          root.rename(unborn, path.name());
          return row;
        }
      } catch (SystemException | RuntimeException failure) {
        if (!exists) {
          end(row, Duration.ZERO, same -> {});
        }
        throw failure;
      }
    }
  }

  private static Fingerprint fingerprint(Directory root, BytePath name) throws SystemException {
    try {
      return root.fingerprint(name);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return Fingerprint.NONE;
      }
      throw failure;
    }
  }

  private Directory openRoot(BytePath root) {
    try {
      return node.files().open(root);
    } catch (SystemException unusable) {
      throw new RefusedException(unusable.getMessage(), unusable);
    }
  }

  private String whyTaken(@Nullable DeadlineRow earlier) {
    if (earlier == null) {
      return "it exists";
    }
    Verdict standing = new LeaseFacts(node).standing(earlier);
    return standing != null ? standing.detail() : "it is due at " + Times.exact(earlier.due());
  }

  /** Has a lease stand for so long from now. It takes one that has ended but was not collected. */
  public Lease renew(BytePath path, @Nullable String key, Duration ttl) {
    Instant until = expiry(ttl);
    return toLease(
        locked(
            path,
            heartbeat -> {
              DeadlineRow row = require(path, key);
              LeaseHold hold = requireNonNull(row.lease());
              return put(
                  path,
                  row.fingerprint(),
                  deadlineOr(row, until),
                  row.cgroup(),
                  row.origin(),
                  new LeaseHold(hold.key(), hold.holder(), until, hold.keep()));
            }));
  }

  /**
   * Returns a lease that is about to be released, and sees that it is not due before the time to
   * keep is over. Otherwise the kill of its job could let a collector delete it at once.
   */
  public DeadlineRow beginRelease(BytePath path, @Nullable String key, Duration keep) {
    DeadlineRow lease = require(path, key);
    if (options.dryRun() || (keep.isZero() && !requireNonNull(lease.lease()).keepsFiles())) {
      return lease;
    }
    return locked(
        path,
        heartbeat -> {
          DeadlineRow row = require(path, key);
          Instant due =
              keep.isZero()
                  ? row.due()
                  : keptUntil(row, SteadyClock.startOfDelay(node.clock()), keep);
          return put(
              path,
              row.fingerprint(),
              due,
              row.cgroup(),
              row.origin(),
              requireNonNull(row.lease()).withoutKeep());
        });
  }

  /** Returns the lease on a path, or null. Any key will do for null. */
  public @Nullable DeadlineRow find(BytePath path, @Nullable String key) {
    Ledger ledger = node.ledgers().existingAndSound();
    DeadlineRow row = ledger == null ? null : ledger.entries().get(path);
    return row != null && hasKey(row, key) ? row : null;
  }

  /** Like {@link #find}, and refuses if there is none. */
  private DeadlineRow require(BytePath path, @Nullable String key) {
    DeadlineRow row = find(path, key);
    if (row == null) {
      throw new RefusedException(path + " has no lease" + (key == null ? "" : " with that key"));
    }
    return row;
  }

  private static boolean hasKey(DeadlineRow row, @Nullable String key) {
    LeaseHold hold = row.lease();
    return hold != null && (key == null || hold.key().equals(key));
  }

  /**
   * Leaves a plain deadline in a lease's place, in one commit with what is recorded of that. On a
   * full disk, the reserve is only for the deadline.
   */
  public void end(DeadlineRow lease, Duration keep, Consumer<Ledger> record) {
    Instant now = keep.isZero() ? node.clock().instant() : SteadyClock.startOfDelay(node.clock());
    Consumer<Ledger> change =
        ledger -> {
          DeadlineRow row = ledger.entries().get(lease.path());
          if (row != null && hasKey(row, requireNonNull(lease.lease()).key())) {
            Instant due = keptUntil(row, now, keep);
            ledger
                .entries()
                .put(row.path(), row.fingerprint(), now, due, row.cgroup(), row.origin());
          }
        };
    try {
      node.recorder().writeOrThrow(true, change.andThen(record));
    } catch (UncheckedIOException mayBeFull) {
      Ledger ledger = ledger();
      ledger.evenOnAFullDisk(
          () -> {
            change.accept(ledger);
            return ledger;
          });
      node.recorder().write(false, record);
    }
    deadlines.whenAdded().accept(keep);
  }

  /**
   * Leaves a plain deadline in place of each lease that has ended without a release, and whose
   * files are to be kept. Nobody knows when its job ended, so that time starts now.
   */
  public void scheduleAbandoned() {
    try {
      Ledger ledger = options.dryRun() ? null : node.ledgers().existing();
      if (ledger != null) {
        ledger.entries().leases().stream()
            .filter(new LeaseFacts(node)::isAbandoned)
            .forEach(row -> ledger.evenOnAFullDisk(() -> schedule(row, ledger.entries())));
      }
    } catch (RefusedException | UncheckedIOException unusable) {
      // The leases go on keeping their sandboxes, and the next run tries again.
    }
  }

  private DeadlineRow schedule(DeadlineRow lease, DeadlineTable entries) {
    Instant now = SteadyClock.startOfDelay(node.clock());
    Instant due = keptUntil(lease, now, requireNonNull(lease.lease()).keep());
    return entries.contains(lease)
        ? entries.put(lease.path(), lease.fingerprint(), now, due, lease.cgroup(), lease.origin())
        : lease;
  }

  /** Returns the leases that stand, by path. */
  public List<Lease> standing() {
    Ledger ledger = node.ledgers().existingAndSound();
    return ledger == null
        ? List.of()
        : ledger.entries().leases().stream()
            .filter(row -> new LeaseFacts(node).standing(row) != null)
            .map(LeaseWriter::toLease)
            .toList();
  }

  private static Lease toLease(DeadlineRow row) {
    LeaseHold hold = requireNonNull(row.lease());
    return new Lease(
        row.path(),
        row.cgroup() == null ? null : row.cgroup().path(),
        hold.key(),
        hold.holder() == null ? null : Long.valueOf(ProcessIdentity.parse(hold.holder()).pid()),
        hold.until());
  }

  private Instant keptUntil(DeadlineRow lease, Instant start, Duration keep) {
    return Times.latest(deadlineOr(lease, start), Times.later(start, keep));
  }

  /** Returns the deadline that a lease has been given, if that is still ahead. */
  private Instant deadlineOr(@Nullable DeadlineRow lease, Instant otherwise) {
    return lease != null && lease.isScheduledBeyond(node.clock().instant())
        ? lease.due()
        : otherwise;
  }

  private Instant expiry(Duration ttl) {
    if (ttl.isNegative() || ttl.isZero()) {
      throw new RefusedException("a lease's ttl must be more than 0");
    }
    return Times.later(SteadyClock.startOfDelay(node.clock()), ttl);
  }

  /** The row gets a new id, so that a batch which has read the old one leaves it alone. */
  private DeadlineRow put(
      BytePath path,
      Fingerprint tree,
      Instant due,
      @Nullable CgroupBinding cgroup,
      Origin origin,
      LeaseHold hold) {
    DeadlineTable entries = ledger().entries();
    Instant now = node.clock().instant();
    Supplier<DeadlineRow> change =
        () -> entries.hold(entries.put(path, tree, now, due, cgroup, origin), hold);
    // New leases would soon use the reserve up.
    return entries.get(path) == null
        ? ledger().atomically(change)
        : ledger().evenOnAFullDisk(change);
  }

  /** Waits for any removal of the path, and keeps the next one waiting. */
  private DeadlineRow locked(BytePath path, Workers.Call<DeadlineRow> work) {
    return call(
        heartbeat -> {
          try (Ledger.ExclusiveLocks locks = ledger().exclusiveLocks()) {
            long patience = TimeUnit.NANOSECONDS.convert(options.timeout());
            for (long start = System.nanoTime(); !locks.tryTake(List.of(path)); ) {
              if (System.nanoTime() - start > patience) {
                throw new Lease.NameTakenException(path + " is taken: it is being removed");
              }
              heartbeat.sleep(POLL_NANOS);
            }
            return work.run(heartbeat);
          }
        });
  }

  /** Works on a watched thread, since the root may hang, and throws on this one. */
  private <T> T call(Workers.Call<T> work) {
    Workers.Call<Supplier<T>> catching =
        heartbeat -> {
          try {
            T answer = work.run(heartbeat);
            return () -> answer;
          } catch (RefusedException | UncheckedIOException failure) {
            return () -> {
              throw failure;
            };
          } catch (SystemException failure) {
            if (FAULTS_OF_THE_REQUEST.contains(failure.errno())) {
              throw failure;
            }
            return () -> {
              throw new UncheckedIOException(failure.getMessage(), new IOException(failure));
            };
          }
        };
    return node.watchdog().workers(options).call(catching).orRefuse().get();
  }

  private Ledger ledger() {
    return node.ledgers().createForDeadlines();
  }

  private Host host() {
    return node.watchdog().host();
  }
}
