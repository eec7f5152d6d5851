package sandboxgc;

import java.util.List;

/** The answer of {@link GcService#unschedule}. */
public interface Unscheduled {
  /**
   * Returns the path's own deadline and then those above it; nothing if the path had none, is gone,
   * or is held by a removal.
   */
  List<Deadline> cancelled();

  /** Returns false only while a removal may still touch what is at the path, or is put there. */
  boolean reusable();

  /** Returns why it is not reusable, in a sentence; empty if it is. */
  String detail();
}
