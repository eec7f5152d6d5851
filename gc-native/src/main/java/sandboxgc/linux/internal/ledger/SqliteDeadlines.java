package sandboxgc.linux.internal.ledger;

import static java.util.Objects.requireNonNull;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.LeaseHold;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Verdict;

/** The table of deadlines. */
record SqliteDeadlines(Database database) implements DeadlineTable {
  // The id alone is not enough: a ledger that was made anew or restored gives its ids again.
  private static final String THIS_ENTRY = " WHERE id = ? AND path = ? AND scheduled = ?";

  @Override
  public DeadlineRow put(
      BytePath path,
      Fingerprint fingerprint,
      Instant scheduled,
      Instant due,
      @Nullable CgroupBinding cgroup,
      Origin origin) {
    database.update(
        "REPLACE INTO entries (path, fingerprint, scheduled, due, cgroup, cgroup_identity, cgroup_kill, mount, filesystem, agent) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        path,
        fingerprint.toString(),
        scheduled,
        due,
        cgroup == null ? null : cgroup.path(),
        cgroup == null ? null : cgroup.identity(),
        cgroup != null && cgroup.kill(),
        origin.mount(),
        origin.filesystem(),
        origin.agent());
    long id = database.number("SELECT last_insert_rowid()");
    return new DeadlineRow(
        id, path, fingerprint, scheduled, due, cgroup, 0, null, null, origin, false, null);
  }

  @Override
  public @Nullable DeadlineRow get(BytePath path) {
    return database.first("SELECT * FROM entries WHERE path = ?", SqliteDeadlines::read, path);
  }

  @Override
  public DeadlineRow hold(DeadlineRow entry, LeaseHold lease) {
    database.update(
        "UPDATE entries SET lease_key = ?, lease_holder = ?, lease_until = ?, lease_keep = ? WHERE id = ?",
        lease.key(),
        lease.holder(),
        lease.until(),
        lease.keep().toString(),
        entry.id());
    return requireNonNull(get(entry.path()));
  }

  @Override
  public List<DeadlineRow> leases() {
    return database.query(
        "SELECT * FROM entries WHERE lease_key IS NOT NULL ORDER BY path", SqliteDeadlines::read);
  }

  @Override
  public void tie(List<DeadlineRow> twins) {
    for (DeadlineRow twin : twins) {
      database.update("UPDATE entries SET twins = ? WHERE id = ?", twins.get(0).id(), twin.id());
    }
  }

  @Override
  public List<DeadlineRow> withTwins(DeadlineRow entry) {
    List<DeadlineRow> all = new ArrayList<>(List.of(entry));
    if (entry.hasTwins()) {
      all.addAll(
          database.query(
              "SELECT * FROM entries WHERE twins = (SELECT twins FROM entries WHERE id = ?1) AND id != ?1",
              SqliteDeadlines::read,
              entry.id()));
    }
    return all;
  }

  @Override
  public List<DeadlineRow> naming(CgroupBinding cgroup) {
    return database.query(
        "SELECT * FROM entries WHERE cgroup_identity = ? AND cgroup = ?",
        SqliteDeadlines::read,
        cgroup.identity(),
        cgroup.path());
  }

  @Override
  public void withdrawKill(DeadlineRow entry) {
    update(entry, "UPDATE entries SET cgroup_kill = 0");
  }

  @Override
  public void setAgent(DeadlineRow entry, long agent) {
    update(entry, "UPDATE entries SET agent = ?", agent);
  }

  @Override
  public List<Long> agents() {
    return database.query(
        "SELECT DISTINCT agent FROM entries WHERE agent != 0", row -> row.getLong(1));
  }

  @Override
  public void reassign(long from, long to) {
    database.update("UPDATE entries SET agent = ? WHERE agent = ?", to, from);
  }

  @Override
  public List<DeadlineRow> below(BytePath path) {
    return database.query(
        "SELECT * FROM entries WHERE path > ? AND path < ? ORDER BY path",
        SqliteDeadlines::read,
        Database.rangeBelow(path));
  }

  /** One query, since each takes and releases the file's locks, and a sweep asks for each tree. */
  @Override
  public List<DeadlineRow> around(BytePath path) {
    List<BytePath> upward = Ancestors.andSelf(path).toList();
    return database.query(
        "SELECT * FROM entries WHERE path > ? AND path < ? UNION ALL SELECT * FROM entries WHERE path IN ("
            + String.join(",", Collections.nCopies(upward.size(), "?"))
            + ")",
        SqliteDeadlines::read,
        Stream.concat(Arrays.stream(Database.rangeBelow(path)), upward.stream()).toArray());
  }

  @Override
  public List<DeadlineRow> dueBy(Instant horizon) {
    return database.query(
        "SELECT * FROM entries WHERE due <= ? ORDER BY due, id", SqliteDeadlines::read, horizon);
  }

  @Override
  public @Nullable Instant nextDue(Instant after) {
    return database.first(
        """
        SELECT due FROM (
          SELECT min(due) AS due FROM entries WHERE due > ?1
          UNION ALL SELECT min(retry) FROM entries WHERE due <= ?1 AND retry > ?1)
        WHERE due IS NOT NULL ORDER BY due
        """,
        row -> Database.time(row, "due"),
        after);
  }

  @Override
  public Counts count(Instant now) {
    String count = "SELECT count(*) FROM entries WHERE (lease_key IS NULL OR attempts > 0)";
    // As DeadlineRow.isScheduledBeyond.
    String orScheduled = " OR (due IS NOT lease_until AND due > scheduled AND due > ?)";
    return new Counts(
        database.number(count + orScheduled, now), database.number(count + " AND due <= ?", now));
  }

  @Override
  public long lastId() {
    return database.number("SELECT max(id) FROM entries");
  }

  @Override
  public boolean contains(DeadlineRow entry) {
    return database.number(
            "SELECT count(*) FROM entries" + THIS_ENTRY,
            entry.id(),
            entry.path(),
            entry.scheduled())
        > 0;
  }

  @Override
  public Map<Long, BytePath> pathsById() {
    return database
        .query(
            "SELECT id, path FROM entries",
            row -> Map.entry(row.getLong("id"), Database.path(row, "path")))
        .stream()
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  @Override
  public void postpone(DeadlineRow entry, Instant retry, Verdict obstacle) {
    // A deadline is dropped after many attempts as unreachable, so the count restarts at the first.
    Verdict before = entry.obstacle();
    boolean anew =
        obstacle.reason() == Reason.UNREACHABLE
            && (before == null || before.reason() != Reason.UNREACHABLE);
    String attempts = anew ? "1" : "attempts + 1";
    update(
        entry,
        "UPDATE entries SET attempts = " + attempts + ", retry = ?, reason = ?, detail = ?",
        retry,
        obstacle.reason(),
        obstacle.detail());
  }

  /** The mark is a retry time without a reason. */
  @Override
  public void markBroughtForward(DeadlineRow entry, Instant now) {
    update(entry, "UPDATE entries SET retry = coalesce(retry, ?)", now);
  }

  @Override
  public List<DeadlineRow> broughtForward(Instant now) {
    return database.query(
        "SELECT * FROM entries INDEXED BY entries_by_retry WHERE retry IS NOT NULL AND due > ?",
        SqliteDeadlines::read,
        now);
  }

  @Override
  public void remove(DeadlineRow entry) {
    update(entry, "DELETE FROM entries");
  }

  /** Runs a statement on this entry alone. */
  private void update(DeadlineRow entry, String statement, @Nullable Object... values) {
    Stream<Object> key = Stream.of(entry.id(), entry.path(), entry.scheduled());
    database.update(statement + THIS_ENTRY, Stream.concat(Arrays.stream(values), key).toArray());
  }

  private static DeadlineRow read(ResultSet row) throws SQLException {
    String identity = row.getString("cgroup_identity");
    String key = row.getString("lease_key");
    Reason reason = Database.constantOrNull(row, "reason", Reason.class);
    return new DeadlineRow(
        row.getLong("id"),
        Database.path(row, "path"),
        Fingerprint.parse(row.getString("fingerprint")),
        Database.time(row, "scheduled"),
        Database.time(row, "due"),
        identity == null
            ? null
            : new CgroupBinding(
                Database.path(row, "cgroup"), identity, row.getBoolean("cgroup_kill")),
        row.getInt("attempts"),
        reason == null ? null : Database.time(row, "retry"),
        reason == null ? null : Verdict.kept(reason, row.getString("detail")),
        new Origin(
            Database.pathOrNull(row, "mount"), row.getString("filesystem"), row.getLong("agent")),
        row.getLong("twins") != 0,
        key == null
            ? null
            : new LeaseHold(
                key,
                row.getString("lease_holder"),
                row.getObject("lease_until") == null ? null : Database.time(row, "lease_until"),
                Duration.parse(row.getString("lease_keep"))));
  }
}
