package sandboxgc.internal.model;

/**
 * What can be read about a tree. Most questions ask for a reason to keep it, and are answered with
 * a {@link Verdict} or with nothing.
 */
public enum Question {
  /** Answered with a {@link Tree.Presence}. */
  PRESENCE,
  /** A pause file above it or in the state directory, or a root in a dry run. */
  PAUSE,
  /** It is or contains a system path, a home, a root, the state directory or an agent's data. */
  PROTECTION,
  /** An exclude matches it, a directory above it or a file in it. */
  EXCLUDE,
  /** It contains a sandbox that another table of its path rules, and its deadline has not come. */
  OTHER_TABLE,
  /** A pin of the ledger; or a marker above it, or in the top of it or of a sandbox in it. */
  PIN,
  /** A marker one level further down, or a pinned file that was moved into it. */
  PIN_BELOW,
  /** It, or a directory above it or in it, has left a path whose deadline has not come. */
  MOVED_DEADLINE,
  /** A lease stands on it, or on a directory in it. */
  LEASE,
  /** Answered with the {@link Tree.Deadline}s on it, above it and in it. */
  DEADLINES,
  /** Its root's layout shows that its job runs. */
  LAYOUT,
  /** The embedding agent says that it is live. */
  VETO,
  /** It contains a sandbox that was made after its own deadline was set. */
  NEW_SANDBOX,
  /** Answered with a {@link Tree.Age}. */
  AGE,
  /** It lies in or contains the directory of an agent that no configuration names. */
  AGENT,
  /** A live-command or the API server lists it, or cannot be asked. */
  LISTED,
  /** It is a pod whose volumes contain data, or that kubelet may still need. */
  POD,
  /** Another configuration has a setting for it that this run cannot follow. */
  OTHER_CONFIGURATION,
  /** A companion has appeared beside it since its sandbox was found. */
  NEW_COMPANION,
  /** It was replaced or written to since the plan was saved. */
  CHANGE_SINCE_PLAN,
  /** Its before-delete command has failed, and the daemon waits before it tries again. */
  BACK_OFF,
  /** Only its mounts are to be removed, and it has none. */
  NO_MOUNTS,
  /** Its cgroup has processes that may not be killed. */
  CGROUP,
  /** It is locked or in use, or a mount that no tree of the run contains is built on its files. */
  LIFE,
  /** Answered with the trees of the run that have mounted its files. */
  IMPORTERS,
  /** Its mounts cannot be taken safely, or its deletion is sure to fail. */
  OBSTACLE,
  /** Answered with the user id of its top. */
  OWNER,
  /** Answered with a {@link TreeSize}. */
  SIZE,
  /** Answered with its {@link Tree.Ties}. */
  TIES,
  /** Known, and true, only while another collector is removing it. */
  UNDER_WAY,
  /** Answered with the mounts and loop devices that would be removed with it. */
  MOUNTS,
  /** Answered with a sentence on what its removal leaves for the operator to do. */
  NOTE
}
