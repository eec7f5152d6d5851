package sandboxgc.internal.select;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.remove.Quota;
import sandboxgc.internal.remove.RemovalBatch;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.remove.Selector;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * Finds the trees that free nothing alone, but do together with others that would go: they hold all
 * the hard links of a file between them, or one has mounted the files of another. It looks only
 * when first asked.
 */
final class TreesThatFreeTogether {
  // The largest files are followed, which bounds the memory.
  private static final int MOST_FILES = 200_000;

  private final Watchdog watchdog;
  private final List<BytePath> trees;
  private final Options options;
  private final KeepRules keepRules;
  private @Nullable Map<BytePath, Set<BytePath>> sources;
  private @Nullable Set<BytePath> sharers;

  /** Takes the trees that pressure may remove. */
  TreesThatFreeTogether(
      Watchdog watchdog, Collection<BytePath> trees, Options options, KeepRules keepRules) {
    this.watchdog = watchdog;
    this.trees = List.copyOf(trees);
    this.options = options;
    this.keepRules = keepRules;
  }

  synchronized boolean contains(BytePath tree, TreeSize size, Heartbeat heartbeat) {
    if (size.shared().isEmpty() && !sources().containsKey(tree)) {
      return false;
    }
    if (sharers == null) {
      sharers = heartbeat.excused(this::find);
    }
    return sharers.contains(tree);
  }

  /** Returns, by tree, the other trees that its binds and overlays are built on. */
  private Map<BytePath, Set<BytePath>> sources() {
    if (sources == null) {
      MountTable table = keepRules.sources().table();
      MountIndex index = new MountIndex(table, List.of(), trees);
      sources = new HashMap<>();
      for (Mount mount : table.root().subtree()) {
        for (BytePath tree : index.treesOver(mount)) {
          List<Location> places = new ArrayList<>(List.of(mount.row().source()));
          mount
              .row()
              .layers()
              .forEach(layer -> places.add(table.shownAt(BytePath.ROOT.resolve(layer))));
          for (Location place : places) {
            BytePath source = index.treeHolding(place);
            if (source != null && !source.equals(tree)) {
              sources.computeIfAbsent(tree, any -> new HashSet<>()).add(source);
            }
          }
        }
      }
    }
    return sources;
  }

  private Set<BytePath> find() {
    Map<BytePath, Map<Long, TreeSize.Links>> byTree = new ConcurrentHashMap<>();
    Set<BytePath> freeing = ConcurrentHashMap.newKeySet();
    Map<BytePath, Set<BytePath>> imports = sources();
    int mostOfATree = Math.max(16, MOST_FILES / trees.size());
    Selector measuring =
        new Selector() {
          @Override
          public @Nullable Verdict withdrawal(OpenTree tree, Heartbeat heartbeat)
              throws SystemException {
            TreeSize size = TreeSize.of(tree, heartbeat);
            byTree.put(tree.path(), largest(size.shared(), mostOfATree));
            if (size.freeableBytes() > size.directoryBytes()) {
              freeing.add(tree.path());
            }
            return null;
          }
        };
    Options dry =
        options.toBuilder()
            .dryRun(true)
            .countBytes(false)
            .progress((done, all, entries) -> {})
            .build();
    for (Result row :
        RemovalBatch.run(
                watchdog,
                new Request(trees, dry, keepRules, measuring, Quota.UNLIMITED, Request.Mode.TRIAL))
            .results()) {
      if (row.outcome() != Outcome.WOULD_REMOVE) {
        byTree.remove(row.path());
      }
    }
    Map<Long, TreeSize.Links> together = new HashMap<>();
    byTree
        .values()
        .forEach(
            files ->
                files.forEach((file, links) -> together.merge(file, links, TreeSize.Links::plus)));
    together.values().removeIf(links -> !links.areAll());
    freeing.retainAll(byTree.keySet());
    for (int known = -1; known != freeing.size(); ) {
      known = freeing.size();
      byTree.forEach(
          (tree, files) -> {
            if (files.keySet().stream().anyMatch(together::containsKey)
                || !Collections.disjoint(freeing, imports.getOrDefault(tree, Set.of()))) {
              freeing.add(tree);
            }
          });
    }
    return freeing;
  }

  /**
   * Files of one size are chosen by their numbers, so that trees with the same files choose the
   * same.
   */
  private static Map<Long, TreeSize.Links> largest(Map<Long, TreeSize.Links> files, int most) {
    return files.entrySet().stream()
        .filter(file -> file.getValue().bytes() > 0)
        .sorted(
            Comparator.comparingLong(
                    (Map.Entry<Long, TreeSize.Links> file) -> -file.getValue().bytes())
                .thenComparing(Map.Entry::getKey))
        .limit(most)
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }
}
