package sandboxgc.linux.internal.ledger;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Event;
import sandboxgc.Motive;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.internal.cgroup.UsageFields;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.History;

/** The table of what became of paths. Lists are stored as comma-separated text. */
record SqliteHistory(Database database) implements History {
  private static final int MOST_LISTED = 100;
  private static final int MOST_DETAIL = 4096;
  private static final int TRIMMED_AT_ONCE = 1000;

  /** Events of one cause and command that are no further apart than this are one run. */
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(10);

  /**
   * The order in which events are dropped for room: those from a run's 10,000th on, then from its
   * 1,000th, then from its 100th, and then all others.
   */
  static final String BULK_FIRST = "max(length(place_in_run), 2) DESC";

  private static final String INSERT =
      """
      INSERT INTO history (at, cause, command, actor, rule, path, outcome, reason, detail, action,
        motive, pids, unmounts, entries, bytes, usage, entry_id, place_in_run)
      VALUES (?1, ?2, ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1 + coalesce((
        SELECT place_in_run FROM history
        WHERE id > (SELECT max(id) FROM history) - 100 AND cause = ?2 AND command IS ?3 AND at > ?
        ORDER BY id DESC LIMIT 1), 0))
      """;

  @Override
  public void add(Event event, long entryId) {
    Result result = event.result();
    CgroupUsage usage = result.usage();
    database.update(
        INSERT,
        event.at(),
        event.cause(),
        event.command(),
        event.actor(),
        event.rule(),
        result.path(),
        result.outcome(),
        result.reason(),
        result.detail().substring(0, Math.min(result.detail().length(), MOST_DETAIL)),
        result.action(),
        result.motive(),
        join(result.pids().stream()),
        join(result.unmounts().stream().map(SqliteHistory::write)),
        result.entries(),
        result.outcome() == Outcome.KEPT ? null : result.bytes(),
        usage == null ? null : join(UsageFields.of(usage).values().stream()),
        entryId,
        event.at().minus(LONGEST_PAUSE));
    trim(event.at());
    database.wakeWaiters();
  }

  /** The newest event always stays, so that no id is given twice. */
  private void trim(Instant now) {
    database.update(
        "DELETE FROM history WHERE id < (SELECT id FROM history WHERE at >= ? ORDER BY id LIMIT 1)",
        now.minus(KEPT_FOR));
    long last = lastId();
    if (last % TRIMMED_AT_ONCE == 0) {
      database.update(
          "DELETE FROM history WHERE id IN (SELECT id FROM history WHERE +id <= ? ORDER BY "
              + BULK_FIRST
              + ", id LIMIT max(0, (SELECT count(*) FROM history) - ?))",
          last - ALWAYS_KEPT,
          MOST_EVENTS - TRIMMED_AT_ONCE);
    }
  }

  @Override
  public List<Event> below(BytePath path, int limit) {
    return below(path, Instant.EPOCH, limit);
  }

  private List<Event> below(BytePath path, Instant since, int limit) {
    Object[] range = Database.rangeBelow(path);
    return database.query(
        "SELECT * FROM (SELECT * FROM history WHERE (path = ? OR (path > ? AND path < ?)) AND at >= ? ORDER BY id DESC LIMIT ?) ORDER BY id",
        SqliteHistory::read,
        path,
        range[0],
        range[1],
        since,
        limit);
  }

  @Override
  public List<Event> about(BytePath path, Instant since, int limit) {
    List<Event> events =
        new ArrayList<>(below(path, since.isBefore(Instant.EPOCH) ? Instant.EPOCH : since, limit));
    for (BytePath tree = path; !tree.equals(BytePath.ROOT); tree = tree.parent()) {
      events.addAll(ofSetAside(tree));
      events.addAll(ofTrash(tree));
      events.addAll(
          database.query(
              "SELECT * FROM history WHERE path = ? AND (outcome IN ('REMOVED', 'SET_ASIDE', 'RESTORED') OR cause IN ('pin', 'unpin'))",
              SqliteHistory::read,
              tree.parent()));
    }
    events.removeIf(event -> event.at().isBefore(since));
    events.sort(Comparator.comparingLong(Event::id));
    return List.copyOf(events.subList(Math.max(0, events.size() - limit), events.size()));
  }

  @Override
  public @Nullable Event last(BytePath path) {
    return database.first(
        "SELECT * FROM history WHERE path = ? AND cause NOT IN ('pin', 'unpin') ORDER BY id DESC LIMIT 1",
        SqliteHistory::read,
        path);
  }

  @Override
  public @Nullable Event endOf(DeadlineRow entry) {
    Event last = last(entry.path());
    return last != null
            && database.number("SELECT max(entry_id) FROM history WHERE id = ?", last.id())
                == entry.id()
        ? last
        : null;
  }

  @Override
  public List<Event> ofSetAside(BytePath path) {
    return ofStem(path.parent(), AsideDirectory.stemFor(path.name())).stream()
        .filter(
            event -> {
              BytePath at = event.result().path();
              BytePath location = AsideDirectory.locationAt(at, path.name());
              return AsideDirectory.isLocation(location)
                  && AsideDirectory.describe(location, null).path().equals(path);
            })
        .toList();
  }

  @Override
  public List<Event> ofTrash(BytePath path) {
    return ofStem(path.parent(), Trash.stemFor(path.name()));
  }

  /** A stem is followed by hexadecimal digits, which all sort before "g". */
  private List<Event> ofStem(BytePath directory, String stem) {
    return database.query(
        "SELECT * FROM history WHERE path > ? AND path < ? ORDER BY id",
        SqliteHistory::read,
        directory.resolve(stem),
        directory.resolve(stem + "g"));
  }

  @Override
  public List<Event> between(long after, long last, BytePath path, int limit) {
    Object[] range = Database.rangeBelow(path);
    // The unary plus keeps SQLite from the index on paths: a reader that keeps up wants few ids.
    return database.query(
        "SELECT * FROM history WHERE id > ? AND id <= ? AND (+path = ? OR (+path > ? AND +path < ?)) ORDER BY id LIMIT ?",
        SqliteHistory::read,
        after,
        last,
        path,
        range[0],
        range[1],
        limit);
  }

  @Override
  public boolean hasGap(long after, long last) {
    return database.number("SELECT count(*) FROM history WHERE id > ? AND id <= ?", after, last)
        < last - after;
  }

  @Override
  public long lastId() {
    return database.number("SELECT max(id) FROM history");
  }

  @Override
  public void awaitEventAfter(long id, Duration most) throws InterruptedException {
    database.awaitUnless(() -> lastId() != id, most);
  }

  private static String join(Stream<?> values) {
    return values.limit(MOST_LISTED).map(String::valueOf).collect(Collectors.joining(","));
  }

  private static Stream<String> split(String list) {
    return list.isEmpty() ? Stream.of() : Arrays.stream(list.split(",", -1));
  }

  private static String write(Unmount unmount) {
    return unmount.mountId()
        + " "
        + unmount.status().name()
        + " "
        + Base64.getEncoder().encodeToString(unmount.target().bytes());
  }

  private static Unmount readUnmount(String text) {
    String[] parts = text.split(" ", -1);
    return new Unmount(
        Integer.parseInt(parts[0]),
        BytePath.of(Base64.getDecoder().decode(parts[2])),
        Unmount.Status.valueOf(parts[1]));
  }

  private static Event read(ResultSet row) throws SQLException {
    String usage = row.getString("usage");
    Result result =
        new Result(
            Database.path(row, "path"),
            Outcome.valueOf(row.getString("outcome")),
            Database.constantOrNull(row, "reason", Reason.class),
            row.getString("detail"),
            split(row.getString("pids")).map(Integer::valueOf).toList(),
            split(row.getString("unmounts")).map(SqliteHistory::readUnmount).toList(),
            Database.numberOrNull(row, "entries"),
            Database.numberOrNull(row, "bytes"),
            usage == null ? null : readUsage(usage),
            Database.constantOrNull(row, "action", Action.class),
            Database.constantOrNull(row, "motive", Motive.class));
    return new Event(
        row.getLong("id"),
        Database.time(row, "at"),
        row.getString("cause"),
        result,
        row.getString("actor"),
        row.getString("command"),
        row.getString("rule"));
  }

  private static CgroupUsage readUsage(String text) {
    List<@Nullable Long> figures = new ArrayList<>();
    split(text).forEach(figure -> figures.add(figure.equals("null") ? null : Long.valueOf(figure)));
    return UsageFields.from(figures);
  }
}
