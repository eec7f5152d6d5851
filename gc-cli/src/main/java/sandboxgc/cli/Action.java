package sandboxgc.cli;

import java.util.List;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Key;

/** A command whose arguments have been filled in. */
interface Action {
  /** Returns the {@link Exit} code. Bad input is a {@link RefusedException}. */
  int run(Session session);

  /** Returns the settings that this command also takes as flags. */
  default List<Key<?>> keys() {
    return List.of();
  }
}
