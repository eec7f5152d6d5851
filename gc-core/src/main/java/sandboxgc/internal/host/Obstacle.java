package sandboxgc.internal.host;

import java.util.List;
import sandboxgc.Reason;

/** Why something stays, in the words of the report. */
public record Obstacle(Reason reason, String detail, List<Integer> pids) {
  public Obstacle(Reason reason, String detail) {
    this(reason, detail, List.of());
  }

  public Obstacle(SystemException failure) {
    this(failure.reason(), failure.getMessage());
  }
}
