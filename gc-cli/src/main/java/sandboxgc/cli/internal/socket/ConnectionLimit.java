package sandboxgc.cli.internal.socket;

import java.util.HashSet;
import java.util.Set;
import org.eclipse.jetty.io.Connection;

/**
 * Finds which connections are over the limit, so that they can be refused. Jetty's own limit would
 * leave them waiting with no answer.
 */
final class ConnectionLimit implements Connection.Listener {
  private static final long MILLIS_TO_ASK = 1000;

  private final int most;
  private final Set<Connection> admitted = new HashSet<>();

  ConnectionLimit(int most) {
    this.most = most;
  }

  int most() {
    return most;
  }

  synchronized boolean admits(Connection connection) {
    return admitted.contains(connection);
  }

  @Override
  public synchronized void onOpened(Connection connection) {
    if (admitted.size() < most) {
      admitted.add(connection);
    } else {
      connection.getEndPoint().setIdleTimeout(MILLIS_TO_ASK);
    }
  }

  @Override
  public synchronized void onClosed(Connection connection) {
    admitted.remove(connection);
  }
}
