package sandboxgc.it.bench;

/** The least that a Java command can cost. */
public final class Empty {
  private Empty() {}

  public static void main(String[] arguments) {}
}
