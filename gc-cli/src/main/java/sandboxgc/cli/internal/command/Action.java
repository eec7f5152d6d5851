package sandboxgc.cli.internal.command;

import java.util.List;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

/** A command whose arguments have been filled in. */
public interface Action {
  /** Returns the {@link Exit} code. Bad input is a {@link RefusedException}. */
  int run(Session session);

  /** Returns the settings that this command also takes as flags. */
  default List<Key<?>> keys() {
    return List.of();
  }
}
