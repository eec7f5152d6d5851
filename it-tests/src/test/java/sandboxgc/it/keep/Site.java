package sandboxgc.it.keep;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.EnumSet;
import java.util.UUID;

/** The directories of a {@link Scene}. All but {@link #UNCONFIGURED} are configured roots. */
enum Site {
  PLAIN("plain", "team", "%s/job", "exclude = ['team/excluded_by_name/job', '**/*.ckpt']"),
  PAUSED("plain", "team", "%s/job", ""),
  PAUSED_FROM_ABOVE("plain", "team", "%s/job", ""),
  DRY_RUN("plain", "team", "%s/job", "dry-run = true"),
  LISTING(
      "plain",
      "team",
      "%s/job",
      "live-command = 'echo team/listed_by_the_live_command/job'\ncompanion = ['@tmp']"),
  KUBELET("kubelet", "pods", "%s", "live-command = 'echo none'"),
  MESOS("mesos", "slaves", "S1/frameworks/F1/executors/%s/runs/job", ""),
  MESOS_VOLUMES("mesos", "volumes", "%s/job", ""),
  UNCONFIGURED("plain", "team", "%s/job", "");

  final String layout;

  /** The directory in the root that holds all the trees. */
  final String child;

  /** More keys for the root's table. */
  final String keys;

  private final String sandbox;

  Site(String layout, String child, String sandbox, String keys) {
    this.layout = layout;
    this.child = child;
    this.sandbox = sandbox;
    this.keys = keys;
  }

  /** Returns the path of a sandbox from {@link #child}. The name "*" gives the pattern of all. */
  String sandbox(String name) {
    boolean needsUid = this == KUBELET && !name.equals("*");
    return sandbox.formatted(needsUid ? UUID.nameUUIDFromBytes(name.getBytes(UTF_8)) : name);
  }

  /** Returns where the control of a tree lies: beside it, unless the whole site is kept. */
  Site ofControls() {
    return EnumSet.of(LISTING, KUBELET, MESOS, UNCONFIGURED).contains(this) ? this : PLAIN;
  }
}
