package sandboxgc.internal.observe;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.NameVisitor;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.PinTable;

/** Searches a directory for pinned files that have left their paths, and for their replacements. */
final class MovedPins implements NameVisitor {
  private final List<PinTable.Row> rows;
  private final Deque<FileStatus> directories = new ArrayDeque<>();
  private PinTable.@Nullable Row found;
  private @Nullable SystemException failure;

  private MovedPins(List<PinTable.Row> rows) {
    this.rows = rows;
  }

  /** Returns one of these pins that holds in the directory, or null. */
  static PinTable.@Nullable Row find(List<PinTable.Row> rows, Directory top, Heartbeat heartbeat)
      throws SystemException {
    MovedPins search = new MovedPins(rows);
    search.enter(top.path().name(), top.status());
    top.walkNames(search, heartbeat);
    if (search.found == null && search.failure != null) {
      throw search.failure;
    }
    return search.found;
  }

  @Override
  public void file(BytePath name, FileStatus status) {
    for (PinTable.Row row : rows) {
      if (row.file().describes(status)
          || (row.pin().path().name().equals(name)
              && row.directory().describes(directories.element()))) {
        found = row;
      }
    }
  }

  @Override
  public void enter(BytePath name, FileStatus status) {
    directories.push(status);
    rows.stream().filter(row -> row.file().describes(status)).forEach(row -> found = row);
  }

  @Override
  public void leave() {
    directories.pop();
  }

  @Override
  public void unreadable(SystemException cause) {
    if (!cause.errno().isDenied()) {
      failure = cause;
    }
  }
}
