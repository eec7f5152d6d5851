package sandboxgc;

import java.util.List;

/** What one call to sweep did, or would do. */
public interface SweepReport {
  /** Returns a row for each sandbox of each root, and for each deadline that was due. */
  Report report();

  /** Returns the part of each root. */
  List<RootReport> roots();

  /** Returns a row for each cgroup that was tried. */
  Report cgroups();

  /** Returns why a root could not be swept, or its disk not relieved. */
  List<String> problems();

  /** Returns whether there was no problem and nothing failed. What a sweep keeps is no failure. */
  boolean succeeded();
}
