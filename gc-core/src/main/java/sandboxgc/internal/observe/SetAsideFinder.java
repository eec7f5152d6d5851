package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.SetAside;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.History;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;

/** Finds the trees that are set aside. It lists their directories, and needs no ledger. */
public record SetAsideFinder(Node node, Options options) {
  /** Lists what was set aside from a resolved path or below it, oldest first. */
  public List<SetAside> list(BytePath top, List<RootCheck.Checked> roots) {
    Map<BytePath, SetAside> found = new HashMap<>();
    for (RootCheck.Checked root : roots) {
      BytePath path = root.root().path();
      if (path.startsWith(top) || top.startsWith(path)) {
        inRoot(root.root()).forEach(tree -> found.put(tree.location(), tree));
      }
    }
    for (StepResult<List<SetAside>> listing :
        node.watchdog()
            .workers(options)
            .map(
                likelyDirectories(top),
                (directory, heartbeat) -> in(directory, empty -> {}, heartbeat))) {
      listing.orElse(this::warn).forEach(tree -> found.putIfAbsent(tree.location(), tree));
    }
    return found.values().stream()
        .filter(tree -> tree.path().startsWith(top))
        .sorted(Comparator.comparing(SetAside::at).thenComparing(SetAside::path))
        .toList();
  }

  private List<SetAside> inRoot(ManagedRoot root) {
    return node.watchdog()
        .workers(root.options())
        .call(
            heartbeat ->
                new Discovery(node.watchdog().host(), root, null, heartbeat)
                    .found().entrySet().stream()
                        .filter(found -> found.getValue() == Tree.State.SET_ASIDE)
                        .map(
                            found ->
                                AsideDirectory.describe(
                                    found.getKey(), root.graceAt(found.getKey())))
                        .toList())
        .orElse(this::warn);
  }

  private List<SetAside> warn(Verdict failure) {
    node.watchdog().warnings().warn(failure.detail());
    return List.of();
  }

  /** Outside the roots, and inside sandboxes, the history or a deadline says where to look. */
  private List<BytePath> likelyDirectories(BytePath top) {
    Set<BytePath> directories = new LinkedHashSet<>(List.of(top, top.parent()));
    try {
      Ledger ledger = node.ledgers().existing();
      if (ledger != null) {
        ledger.history().below(top, History.MOST_EVENTS).stream()
            .map(Event::result)
            .filter(row -> row.outcome() == Outcome.SET_ASIDE)
            .forEach(row -> directories.add(row.path().parent()));
        ledger.entries().below(top).stream()
            .map(DeadlineRow::path)
            .filter(AsideDirectory::isLocation)
            .forEach(location -> directories.add(location.parent().parent()));
      }
    } catch (RefusedException | UncheckedIOException damaged) {
      node.watchdog()
          .warnings()
          .warn("ledger", damaged.getMessage() + "; the list may be incomplete");
    }
    return List.copyOf(directories);
  }

  /**
   * Lists what was set aside from the entries of one directory.
   *
   * @param whenEmpty hears of each aside directory that a kill has left without a tree
   */
  public List<SetAside> in(BytePath directory, Consumer<BytePath> whenEmpty, Heartbeat heartbeat)
      throws SystemException {
    List<SetAside> found = new ArrayList<>();
    int user = node.watchdog().host().userId();
    heartbeat.inside("list", directory);
    try (Directory parent = node.files().open(directory)) {
      for (BytePath name : parent.list(true, AsideDirectory::isName, heartbeat)) {
        List<BytePath> entries =
            AsideDirectory.entriesOf(
                parent, name, user, node.watchdog().warnings()::warn, heartbeat);
        if (entries != null && entries.isEmpty()) {
          whenEmpty.accept(directory.resolve(name));
        }
        for (BytePath entry : requireNonNullElse(entries, List.<BytePath>of())) {
          BytePath location = directory.resolve(name).resolve(entry);
          if (AsideDirectory.isLocation(location)) {
            found.add(AsideDirectory.describe(location, null));
          }
        }
      }
    } catch (SystemException failure) {
      if (!failure.errno().isMissing() && failure.errno() != Errno.ELOOP) {
        throw failure;
      }
    }
    return found;
  }
}
