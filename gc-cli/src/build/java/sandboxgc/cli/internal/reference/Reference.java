package sandboxgc.cli.internal.reference;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import sandboxgc.cli.internal.command.Commands;

/**
 * Writes all that is generated from the commands. The build gives it a {@code share} directory and
 * the version.
 */
final class Reference {
  private Reference() {}

  public static void main(String[] args) throws IOException {
    Path share = Path.of(args[0]);
    Page top = topPage();
    for (Page page : top.all()) {
      write(share.resolve("man/man1"), page.slug() + ".1", ManPage.of(page, top, args[1]));
    }
    write(share.resolve("bash-completion/completions"), "sandbox-gc", Completion.bash(top));
    write(share.resolve("zsh/site-functions"), "_sandbox-gc", Completion.zsh(top));
    write(share.resolve("doc/sandbox-gc"), "commands.md", Markdown.of(top));
  }

  static Page topPage() {
    return Page.of(Commands.parser().getCommandSpec());
  }

  private static void write(Path directory, String name, String text) throws IOException {
    Files.writeString(Files.createDirectories(directory).resolve(name), text);
  }
}
