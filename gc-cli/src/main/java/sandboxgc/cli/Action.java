package sandboxgc.cli;

import sandboxgc.RefusedException;

/** A command whose arguments have been filled in. */
interface Action {
  /** Returns the {@link Exit} code. Bad input is a {@link RefusedException}. */
  int run();
}
