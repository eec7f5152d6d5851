package sandboxgc.cli.internal.command;

import picocli.CommandLine.Command;
import sandboxgc.cli.internal.demo.DemoNamespace;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "demo",
    header = "Build a leaky work directory, and really collect it.",
    description =
        "Everything happens on a tmpfs in a private mount namespace, so this machine is not touched. It needs no root where user namespaces are allowed.",
    footer = {"", "Example:", "  sandbox-gc demo"})
final class DemoCommand implements Action {
  @Override
  public int run(Session session) {
    return DemoNamespace.run(session);
  }
}
