package sandboxgc.internal.schedule;

import static java.util.Objects.requireNonNull;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Unscheduled;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Reachability;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Cancels deadlines, each after any removal of its tree that is under way. All the calls that wait
 * share one thread, one set of locks and one commit: apart, siblings would each wait for the lock
 * on their parent.
 */
public final class Cancellations {
  private static final int MOST_AT_ONCE = 1000;
  private static final long POLL_NANOS = 5_000_000;
  private static final long MOST_GATHERING_NANOS = 250_000_000;

  /**
   * What became of a call.
   *
   * @param stuck whether a removal has had the tree for the whole timeout, and it is still there
   */
  public record Answer(List<Deadline> cancelled, String detail, boolean stuck) {
    public Unscheduled toUnscheduled() {
      return new Unscheduled(cancelled, detail);
    }
  }

  private record Call(
      BytePath path,
      List<DeadlineRow> deadlines,
      long sinceNanos,
      CompletableFuture<Answer> answer) {}

  private enum State {
    /** It is there, or may be for all we can see. */
    PRESENT,
    IN_TRASH,
    GONE
  }

  private final Node node;
  private final Options options;
  private final BackgroundTasks tasks;
  private final List<Call> arrived = new ArrayList<>();
  private final AtomicInteger preparing = new AtomicInteger();
  private boolean working;

  public Cancellations(Node node, Options options, BackgroundTasks tasks) {
    this.node = node;
    this.options = options;
    this.tasks = tasks;
  }

  /** Does work that ends in a {@link #submit}. The next commit waits briefly for that. */
  public <T> T prepare(Supplier<T> work) {
    preparing.incrementAndGet();
    try {
      return work.get();
    } finally {
      preparing.decrementAndGet();
    }
  }

  /**
   * Cancels what {@link DeadlineWriter#ofPathAndAncestors} gave. A deadline that has been set since
   * stands.
   */
  public synchronized CompletableFuture<Answer> submit(BytePath path, List<DeadlineRow> deadlines) {
    CompletableFuture<Answer> answer = tasks.newFuture();
    if (working || tasks.execute(this::work)) {
      working = true;
      arrived.add(new Call(path, deadlines, System.nanoTime(), answer));
    } else {
      answer.cancel(false);
    }
    return answer;
  }

  /** Moves the new calls to those that wait. Returns false if there is nothing left to do. */
  private synchronized boolean take(Deque<Call> waiting) {
    waiting.addAll(arrived);
    arrived.clear();
    waiting.removeIf(call -> call.answer().isDone());
    working = !waiting.isEmpty() && !Thread.currentThread().isInterrupted();
    return working;
  }

  private void work() {
    Deque<Call> waiting = new ArrayDeque<>();
    while (take(waiting)) {
      // Callers read the ledger, and other processes want the locks. Neither can during a commit,
      // so a caller's loop would otherwise get only a few calls into each.
      long start = System.nanoTime();
      do {
        LockSupport.parkNanos(POLL_NANOS);
      } while (preparing.get() > 0 && System.nanoTime() - start < MOST_GATHERING_NANOS);
      if (!take(waiting)) {
        return;
      }
      List<Call> calls = new ArrayList<>();
      while (calls.size() < MOST_AT_ONCE && !waiting.isEmpty()) {
        calls.add(waiting.remove());
      }
      List<Runnable> answers = new ArrayList<>();
      try {
        waiting.addAll(attempt(calls, answers));
      } catch (SystemException failure) {
        calls.forEach(
            call ->
                answers.add(fail(call, new UncheckedIOException(failure.getMessage(), failure))));
      } catch (RuntimeException | Error failure) {
        calls.forEach(call -> answers.add(fail(call, failure)));
      }
      if (!answers.isEmpty()) {
        deliver(() -> answers.forEach(Runnable::run));
      }
    }
  }

  /** Uses another thread if it can, since what is chained to an answer may call again, and wait. */
  private void deliver(Runnable answers) {
    boolean started;
    try {
      started = tasks.execute(answers);
    } catch (OutOfMemoryError noThread) {
      started = false;
    }
    if (!started) {
      answers.run();
    }
  }

  /** Returns the calls that must wait longer for a removal. */
  private List<Call> attempt(List<Call> calls, List<Runnable> answers) throws SystemException {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      calls.forEach(call -> answers.add(answer(call, new Answer(List.of(), "", false))));
      return List.of();
    }
    BindAliases aliases = new BindAliases(node.watchdog().host().mountTable());
    List<Call> free = new ArrayList<>();
    List<Call> late = new ArrayList<>();
    List<Call> held = new ArrayList<>();
    try (Ledger.ExclusiveLocks locks = ledger.exclusiveLocks()) {
      for (Call call : calls) {
        boolean timedOut =
            Duration.ofNanos(System.nanoTime() - call.sinceNanos()).compareTo(options.timeout())
                > 0;
        List<BytePath> paths = new ArrayList<>(aliases.above(call.path()));
        paths.add(call.path());
        boolean isFree = locks.tryTake(paths);
        String job = isFree || timedOut ? runningJob(ledger.entries(), aliases, call) : null;
        if (job != null) {
          answers.add(answer(call, new Answer(List.of(), job, false)));
        } else {
          (isFree ? free : timedOut ? late : held).add(call);
        }
      }
      List<StepResult<State>> states = statesOf(free, ledger);
      Supplier<List<Runnable>> cancel =
          () ->
              IntStream.range(0, free.size())
                  .mapToObj(i -> cancel(ledger, aliases, free.get(i), states.get(i)))
                  .toList();
      answers.addAll(
          free.stream().allMatch(call -> call.deadlines().isEmpty())
              ? cancel.get()
              : ledger.evenOnAFullDisk(cancel));
    }
    List<StepResult<State>> states = statesOf(late, ledger);
    for (int i = 0; i < late.size(); i++) {
      Call call = late.get(i);
      State state = states.get(i).orElse(unknown -> State.PRESENT);
      if (state == State.GONE) {
        // Not for trash, which is made only once the cgroup has been reaped.
        for (DeadlineRow entry : ownDeadlines(ledger.entries(), aliases, call)) {
          ledger.evenOnAFullDisk(
              () -> {
                withdrawKill(ledger, entry);
                return entry;
              });
        }
      }
      // A worker that is stuck in a system call may yet finish the removal.
      answers.add(
          answer(
              call,
              state == State.PRESENT
                  ? stuck(call)
                  : ended(ledger.entries(), aliases, call, false)));
    }
    return held;
  }

  /** Returns why an earlier job still has the path, or null. Its deadline and kill then stand. */
  private @Nullable String runningJob(DeadlineTable entries, BindAliases aliases, Call call)
      throws SystemException {
    List<DeadlineRow> related = new ArrayList<>(call.deadlines());
    aliases.pathsOf(call.path()).stream()
        .map(entries::get)
        .filter(Objects::nonNull)
        .forEach(related::add);
    LeaseFacts leases = new LeaseFacts(node);
    for (DeadlineRow entry : related) {
      Verdict live = leases.standing(entry);
      live = live != null ? live : leases.runningJob(entry);
      if (live != null) {
        return "the job in " + entry.path() + " has not ended: " + live.detail();
      }
    }
    return null;
  }

  private Runnable cancel(Ledger ledger, BindAliases aliases, Call call, StepResult<State> found) {
    if (found instanceof StepResult.Stopped<State> stopped) {
      return fail(call, new RefusedException(stopped.verdict().detail()));
    }
    State state = found.orRefuse();
    DeadlineTable entries = ledger.entries();
    DeadlineRow own = call.deadlines().isEmpty() ? null : call.deadlines().get(0);
    boolean cancelled = own != null && state == State.PRESENT && entries.get(own.path()) != null;
    if (cancelled) {
      call.deadlines().forEach(entries::remove);
    } else if (state != State.PRESENT) {
      for (DeadlineRow entry : ownDeadlines(entries, aliases, call)) {
        if (state == State.GONE && entry.cgroup() == null) {
          entries.remove(entry);
        } else {
          withdrawKill(ledger, entry);
        }
      }
    }
    for (DeadlineRow entry : cancelled ? call.deadlines() : ownDeadlines(entries, aliases, call)) {
      // The job is to live on, whichever of its directories has the deadline that would kill it.
      Optional.ofNullable(entry.cgroup())
          .ifPresent(cgroup -> entries.naming(cgroup).forEach(entries::withdrawKill));
    }
    return answer(call, ended(entries, aliases, call, cancelled));
  }

  /** Leaves out the deadlines of the directories above. */
  private static List<DeadlineRow> ownDeadlines(
      DeadlineTable entries, BindAliases aliases, Call call) {
    List<BytePath> paths = aliases.pathsOf(call.path());
    return call.deadlines().stream()
        .filter(entry -> paths.contains(entry.path()))
        .flatMap(entry -> entries.withTwins(entry).stream())
        .distinct()
        .toList();
  }

  /**
   * The deadline of a tree that has left its name stays as long as it has trash or a cgroup to see
   * to. It may no longer kill, since the caller's next job may get the same cgroup.
   */
  private static void withdrawKill(Ledger ledger, DeadlineRow entry) {
    CgroupBinding cgroup = entry.cgroup();
    if (cgroup != null && cgroup.kill() && ledger.entries().contains(entry)) {
      // Under a new id, so that a batch which has read the old one leaves it alone.
      Origin origin = requireNonNull(ledger.entries().get(entry.path())).origin();
      ledger
          .entries()
          .put(
              entry.path(),
              entry.fingerprint(),
              entry.scheduled(),
              entry.due(),
              cgroup.withoutKill(),
              origin);
    }
  }

  private static Answer ended(
      DeadlineTable entries, BindAliases aliases, Call call, boolean cancelled) {
    List<DeadlineRow> above =
        aliases.above(call.path()).stream().map(entries::get).filter(Objects::nonNull).toList();
    return new Answer(
        cancelled ? call.deadlines().stream().map(DeadlineRow::toDeadline).toList() : List.of(),
        above.isEmpty()
            ? ""
            : call.path()
                + " lies in "
                + above.get(0).path()
                + (above.get(0).lease() != null
                    ? ", which is leased"
                    : ", which is still due at " + Times.exact(above.get(0).due())),
        false);
  }

  private Answer stuck(Call call) {
    return new Answer(
        List.of(),
        "cannot unschedule "
            + call.path()
            + ": a removal of it, or of a directory above it, has not ended in "
            + Durations.format(options.timeout())
            + (call.deadlines().isEmpty() ? "" : "; the deadline stands"),
        true);
  }

  private List<StepResult<State>> statesOf(List<Call> calls, Ledger ledger) {
    return node.watchdog()
        .workers(options)
        .map(calls, (call, heartbeat) -> stateOf(call, ledger, heartbeat));
  }

  private State stateOf(Call call, Ledger ledger, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = OpenTree.open(node.files(), call.path(), null, heartbeat)) {
      if (!tree.isAbsent()) {
        return State.PRESENT;
      }
      if (call.deadlines().isEmpty()) {
        return State.GONE;
      }
      if (new Reachability(node, node.watchdog().host().mountTable())
              .whyUnreachable(ledger, call.deadlines().get(0), tree)
          != null) {
        return State.PRESENT;
      }
      return Trash.find(node.files(), List.of(call.path()), heartbeat).isEmpty()
          ? State.GONE
          : State.IN_TRASH;
    }
  }

  private static Runnable answer(Call call, Answer answer) {
    return () -> call.answer().complete(answer);
  }

  private Runnable fail(Call call, Throwable failure) {
    return () -> tasks.fail(call.answer(), failure);
  }
}
