package sandboxgc.internal.model;

/** Numbers in sentences. */
public final class Words {
  private Words() {}

  /** Returns "1 mount" or "2 mounts", say. */
  public static String count(long number, String one, String many) {
    return number + " " + (number == 1 ? one : many);
  }
}
