package sandboxgc.internal.layout;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Glob;

/**
 * Nomad's data directory. A running task's executor holds a file in its allocation open, which the
 * engine sees.
 */
final class NomadLayout implements Layout {
  private static final String UUID = "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}";

  @Override
  public String name() {
    return "nomad";
  }

  @Override
  public Glob sandboxes() {
    return Glob.choosing("alloc/*");
  }

  @Override
  public boolean isSandbox(BytePath name) {
    return name.text().matches(UUID);
  }

  @Override
  public List<String> neverOurs() {
    return List.of("client", "server", "plugins", "host_volumes");
  }

  @Override
  public String landmark() {
    return "alloc";
  }

  @Override
  public boolean recognises(Host host, BytePath root, Heartbeat heartbeat) throws SystemException {
    try (Directory top = host.files().open(root);
        Directory alloc = top.enter(BytePath.of("alloc"))) {
      return !top.list(true, BytePath.of("client")::equals, heartbeat).isEmpty()
          || !alloc.list(true, this::isSandbox, heartbeat).isEmpty();
    }
  }
}
