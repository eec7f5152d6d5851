package sandboxgc.internal.roots;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.model.Texts;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.policy.Companions;
import sandboxgc.internal.policy.Policy;

/**
 * A {@link Root} in the form that is worked with.
 *
 * @param path with its links resolved, once that has been done
 * @param tables all the roots of this path in their order, if there are several
 */
public record ManagedRoot(
    Root given,
    BytePath path,
    Layout layout,
    Policy policy,
    Options options,
    List<ManagedRoot> tables) {
  /** Takes the service's options where the root has none, and its progress in any case. */
  public static ManagedRoot of(Root root, Options ofService) {
    String command = root.liveCommand();
    String node = root.kubeNode();
    if (command != null) {
      Texts.command(command);
    }
    if (node != null) {
      Texts.nodeName(node);
    }
    String beforeDelete = root.beforeDelete();
    String user = root.beforeDeleteUser();
    if (beforeDelete != null) {
      Texts.command(beforeDelete);
    }
    if (user != null) {
      Texts.user(user);
    }
    for (String suffix : root.companions()) {
      Texts.suffix(suffix);
    }
    for (String landmark : root.landmarks()) {
      Texts.landmark(landmark);
    }
    Layout layout =
        Layout.all(root.trustProcesses(), root.nomadStateDir()).stream()
            .filter(each -> each.name().equals(root.layout().toString()))
            .findAny()
            .orElseThrow();
    Options options =
        requireNonNullElse(root.options(), ofService).toBuilder()
            .progress(ofService.progress())
            .build();
    return new ManagedRoot(root, root.path(), layout, Policy.of(root), options, List.of());
  }

  public ManagedRoot among(List<ManagedRoot> all) {
    return new ManagedRoot(given, path, layout, policy, options, all);
  }

  public Stream<ManagedRoot> earlierTables() {
    return tables.stream().takeWhile(table -> !table.given.equals(given));
  }

  /** Returns whether a match that is no directory is a sandbox too. */
  public boolean takesFiles() {
    return given.unit() != Root.Unit.DIRECTORY;
  }

  public boolean purgesFiles() {
    return given.unit() == Root.Unit.FILE;
  }

  public Companions companions() {
    return policy.companions();
  }

  /**
   * Returns whether its patterns choose the path from which a tree in it was set aside. Another
   * sweep of the same directory may have other sandboxes, and another grace.
   */
  public boolean choosesOriginOf(BytePath location) {
    RootPosition origin = originOf(location);
    return origin != null
        && origin.isSandbox()
        && origin.narrowing() == null
        && origin.excludedBy() == null
        && !origin.isRuledByAnotherTable();
  }

  /** Returns where a tree lay before it was set aside, or null if that is not in this root. */
  public @Nullable RootPosition originOf(BytePath location) {
    BytePath origin = AsideDirectory.describe(location, null).path();
    return origin.startsWith(path) ? RootPosition.of(this).along(origin.relativeTo(path)) : null;
  }

  /** Returns its grace for a tree that is set aside, or null if that keeps the one it was given. */
  public @Nullable Duration graceAt(BytePath location) {
    return choosesOriginOf(location) ? given.grace() : null;
  }

  public ManagedRoot at(BytePath resolved, Layout fitted) {
    return new ManagedRoot(given, resolved, fitted, policy, options, tables);
  }

  /** Returns this root with other options. */
  public ManagedRoot with(UnaryOperator<Options.Builder> adjust) {
    return new ManagedRoot(
        given, path, layout, policy, adjust.apply(options.toBuilder()).build(), tables);
  }

  /** Returns the warning that other nodes' jobs cannot be seen here, or null if it is local. */
  public @Nullable String otherNodesWarning(MountTable table) {
    MountRow mount = table.visibleAt(path).row();
    return mount.isNetwork()
        ? path
            + " is on "
            + mount.type()
            + ", where the processes and directory locks of other nodes cannot be seen"
        : null;
  }
}
