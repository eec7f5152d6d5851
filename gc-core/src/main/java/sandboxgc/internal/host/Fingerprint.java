package sandboxgc.internal.host;

/**
 * Tells a file from a later one with its name and inode number, also after a reboot. The device
 * number is left out, because a reboot may change it. Parts that the filesystem does not give are
 * empty.
 *
 * @param handle its export handle, which holds the inode's generation
 * @param changed its ctime, which decides only where there is nothing better
 */
public record Fingerprint(String inode, String born, String handle, String changed) {
  /** Matches nothing. */
  public static final Fingerprint NONE = new Fingerprint("", "", "", "");

  /** Reads what {@link #toString} wrote. The ledger stores that form, so it must not change. */
  public static Fingerprint parse(String text) {
    String[] parts = text.split("/", -1);
    return parts.length == 4 ? new Fingerprint(parts[0], parts[1], parts[2], parts[3]) : NONE;
  }

  /** When in doubt the answer is no, which leaves a directory alone. */
  public boolean matches(Fingerprint other) {
    boolean byBirth = !born.isEmpty() && !other.born.isEmpty();
    boolean byHandle = !handle.isEmpty() && !other.handle.isEmpty();
    return !inode.isEmpty()
        && inode.equals(other.inode)
        && (!byBirth || born.equals(other.born))
        && (!byHandle || handle.equals(other.handle))
        && (byBirth || byHandle || changed.equals(other.changed));
  }

  @Override
  public String toString() {
    return String.join("/", inode, born, handle, changed);
  }
}
