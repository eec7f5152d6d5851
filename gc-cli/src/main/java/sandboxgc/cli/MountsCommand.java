package sandboxgc.cli;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.cli.internal.output.MountListing;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountTable;

@Command(
    name = "mounts",
    header = "Show the mount tree at or below a path.",
    description =
        "Lists hidden and stacked mounts too. It reads the table and looks into no mount.",
    footer = {"", "Example:", "  sandbox-gc mounts /var/lib/mesos"})
final class MountsCommand implements Action {
  @Parameters(paramLabel = "PATH", arity = "0..1", description = "Where to start (/).")
  private BytePath path = BytePath.ROOT;

  @Option(
      names = "--mountinfo",
      paramLabel = "FILE",
      description = "Read a saved table, not this machine's.")
  private @Nullable BytePath saved;

  @Override
  public int run(Session session) {
    BytePath given = session.paths().fromRoot(path);
    MountTable table =
        saved == null
            ? session.host().mountTable()
            : MountInfo.parse(session.paths().read(saved, MountInfo.MOST_BYTES), saved.toString());
    Resolver resolver = new Resolver(session.host().files());
    BytePath top =
        saved != null
            ? given
            : session
                .engine()
                .workers(Options.builder().build())
                .call(heartbeat -> resolver.resolveLocally(given, table, heartbeat))
                .orRefuse();
    MountListing listing = new MountListing(table, top);
    session.display().show(listing::write, listing::print);
    return Exit.DONE;
  }
}
