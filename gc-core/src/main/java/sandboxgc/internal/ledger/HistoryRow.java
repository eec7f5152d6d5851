package sandboxgc.internal.ledger;

import java.time.Instant;
import sandboxgc.Event;
import sandboxgc.Result;

/**
 * One row of the history.
 *
 * @param id 0 until the row is stored
 * @param cause what asked for the removal, such as {@code rm}, {@code sweep} or {@code deadline}
 * @param entryId the deadline that it ended, or 0
 */
public record HistoryRow(long id, Instant at, String cause, Result result, long entryId)
    implements Event {}
