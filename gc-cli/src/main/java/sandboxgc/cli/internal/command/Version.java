package sandboxgc.cli.internal.command;

import java.util.Objects;
import picocli.CommandLine;

/** What {@code --version} prints. */
final class Version implements CommandLine.IVersionProvider {
  @Override
  public String[] getVersion() {
    return new String[] {
      "sandbox-gc "
          + Objects.requireNonNullElse(
              Version.class.getPackage().getImplementationVersion(), "(unpackaged)")
    };
  }
}
