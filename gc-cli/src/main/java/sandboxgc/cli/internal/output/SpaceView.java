package sandboxgc.cli.internal.output;

import static java.util.Objects.requireNonNullElse;

import java.io.StringWriter;
import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SpaceReport;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.linux.internal.sys.Invocation;

/**
 * A {@link SpaceReport} for people. A terminal gets bars and the first rows of each list, so that
 * one screen has it all.
 *
 * @param byEntries whether files are counted, and not bytes
 */
public record SpaceView(Console console, List<Root> roots, boolean complete, boolean byEntries) {
  private static final int FEWEST_SHOWN = 5;
  private static final int OWNERS_SHOWN = 3;
  private static final int FILES_SHOWN = 2;
  private static final int BAR = 10;
  private static final int AMOUNT = 10;

  /** Unless {@code whole}, some sandboxes were chosen, and the filesystems are left out. */
  public void print(SpaceReport space, boolean whole) {
    // The last line is the prompt's.
    int height = Invocation.terminalRows(1) - 1;
    int shown = FEWEST_SHOWN;
    for (int step = Integer.highestOneBit(Math.max(0, height));
        step > 0 && console.isTerminal() && !complete;
        step /= 2) {
      shown += lines(space, whole, shown + step) <= height ? step : 0;
    }
    print(space, whole, shown);
  }

  private long lines(SpaceReport space, boolean whole, int shown) {
    StringWriter text = new StringWriter();
    int width = console.columns();
    new SpaceView(console.into(text, width), roots, false, byEntries).print(space, whole, shown);
    return text.toString()
        .lines()
        .mapToLong(
            line ->
                Math.max(
                    1, (Console.width(line.replaceAll("\033\\[\\d+m", "")) + width - 1) / width))
        .sum();
  }

  private void print(SpaceReport space, boolean whole, int shown) {
    printSandboxes(space, shown);
    printOwners(space.owners());
    if (whole) {
      space.filesystems().forEach(each -> printFilesystem(each, !space.sandboxes().isEmpty()));
    } else if (!space.sandboxes().isEmpty()) {
      console.println(
          "\nA sweep would free " + Sizes.format(space.reclaimableBytes()) + " of this now.");
    }
    String refusal = space.loose().isEmpty() ? "" : space.loose().get(0).verdict().detail();
    if (!refusal.isEmpty() && roots.size() == 1) {
      console.hanging("", 2, "No sweep may run here: " + refusal);
      return;
    }
    for (Root root : roots) {
      String note = PolicyNotes.of(root, roots);
      if (!note.isEmpty()) {
        console.hanging("", 2, root.path() + ": " + note);
      }
    }
  }

  private void printSandboxes(SpaceReport space, int most) {
    ToLongFunction<SpaceReport.Sandbox> amount =
        row -> requireNonNullElse(byEntries ? row.entries() : row.bytes(), 0L);
    List<SpaceReport.Sandbox> all =
        largestFirst(
            Stream.concat(space.sandboxes().stream(), space.loose().stream()).toList(), amount);
    List<SpaceReport.Sandbox> shown = first(all, most);
    Prefix prefix = Prefix.forLastColumn(console, all.stream().map(row -> row.verdict().path()));
    prefix.announce(console);
    Set<SpaceReport.Sandbox> loose = Collections.newSetFromMap(new IdentityHashMap<>());
    loose.addAll(space.loose());
    Table table = new Table(heading(), "OWNER", "VERDICT", "DUE", "SANDBOX");
    for (SpaceReport.Sandbox row : shown) {
      Instant due = row.due();
      table.add(
          measure(
              row.bytes() == null ? null : amount.applyAsLong(row),
              amount.applyAsLong(all.get(0)),
              byEntries),
          requireNonNullElse(row.owner(), "?"),
          loose.contains(row) ? "no sandbox" : verdict(row),
          due == null ? "-" : due.isAfter(space.at()) ? Times.relative(due, space.at()) : "now",
          name(row, prefix));
    }
    table.abbreviatePaths(!complete);
    table.printEndingInPaths(console, "No sandboxes.");
    printRest(all, shown, amount);
  }

  private String name(SpaceReport.Sandbox row, Prefix prefix) {
    BytePath path = row.verdict().path();
    BytePath from = row.setAsideFrom();
    if (from == null || complete || !console.isTerminal()) {
      return prefix.shorten(path);
    }
    return waits(row) ? prefix.shorten(from) : prefix.familiar(path);
  }

  private static boolean waits(SpaceReport.Sandbox row) {
    return row.setAsideFrom() != null && row.verdict().reason() == Reason.SCHEDULED;
  }

  private String verdict(SpaceReport.Sandbox row) {
    Result verdict = row.verdict();
    if (verdict.reason() == Reason.YOUNG) {
      return PolicyNotes.young(roots, verdict.path());
    }
    if (verdict.outcome() == Outcome.FAILED) {
      return ReportTable.kind(verdict);
    }
    return waits(row)
        ? Outcome.SET_ASIDE.toString()
        : Objects.toString(verdict.reason(), ReportTable.kind(verdict));
  }

  private void printOwners(List<SpaceReport.Owner> owners) {
    if (owners.isEmpty()) {
      return;
    }
    ToLongFunction<SpaceReport.Owner> amount = owner -> byEntries ? owner.entries() : owner.bytes();
    List<SpaceReport.Owner> all = largestFirst(owners, amount);
    List<SpaceReport.Owner> shown = first(all, OWNERS_SHOWN);
    Table table = new Table(heading(), "OWNER", "SANDBOXES");
    for (SpaceReport.Owner owner : shown) {
      table.add(
          measure(amount.applyAsLong(owner), amount.applyAsLong(all.get(0)), byEntries),
          owner.name(),
          "" + owner.sandboxes());
    }
    console.out().println();
    table.print(console, "");
    printRest(all, shown, amount);
  }

  private <T> void printRest(List<T> all, List<T> shown, ToLongFunction<T> amount) {
    if (shown.size() < all.size()) {
      long rest = all.stream().skip(shown.size()).mapToLong(amount).sum();
      console.println(
          amount(rest, byEntries)
              + " in "
              + (all.size() - shown.size())
              + " more; --verbose lists them");
    }
  }

  private void printFilesystem(SpaceReport.Filesystem filesystem, boolean hasSandboxes) {
    RootReport.Disk disk = filesystem.disk();
    Double blocks = disk.blocks();
    Double inodes = disk.inodes();
    console.out().println();
    console.hanging(
        "",
        0,
        "The disk of "
            + filesystem.roots().stream().map(BytePath::toString).collect(Collectors.joining(", "))
            + (blocks == null
                ? " does not say how full it is"
                : " is "
                    + Shares.format(blocks)
                    + " full: "
                    + Sizes.format(disk.usedBytes())
                    + " of "
                    + Sizes.format(disk.totalBytes()))
            + (inodes == null || inodes <= requireNonNullElse(blocks, 0.0)
                ? ""
                : ", and "
                    + Shares.format(inodes)
                    + " of its inodes"
                    + (byEntries ? "" : "; see --inodes")));
    long used = Math.max(blocks == null ? 0 : disk.usedBytes(), filesystem.sandboxBytes());
    if (hasSandboxes) {
      printSandboxParts(filesystem, used);
    }
    printFiles(filesystem.deletedFiles(), used, "deleted, but still open");
    printFiles(filesystem.loopImages(), used, "attached to loop devices");
    part(filesystem.otherBytes(), used, "outside the sandboxes");
  }

  private void printSandboxParts(SpaceReport.Filesystem filesystem, long used) {
    part(filesystem.reclaimableBytes(), used, "a sweep would free now");
    if (filesystem.setAsideBytes() > 0) {
      part(
          filesystem.setAsideBytes(),
          used,
          "is or would be set aside; to free it, sweep with "
              + (roots.stream().allMatch(PolicyNotes::hasPolicy)
                  ? "the same ROOT and flags"
                  : "this ROOT, a policy")
              + ", and --grace 0s; rm takes any .gc-aside-* that is left");
    }
    part(
        filesystem.sandboxBytes() - filesystem.reclaimableBytes() - filesystem.setAsideBytes(),
        used,
        "in sandboxes that would be kept");
  }

  private void printFiles(@Nullable List<SpaceReport.HeldFile> files, long used, String kind) {
    if (files == null) {
      part(null, used, kind);
    } else if (!files.isEmpty()) {
      part(
          files.stream()
              .map(SpaceReport.HeldFile::bytes)
              .filter(Objects::nonNull)
              .reduce(Long::sum)
              .orElse(null),
          used,
          kind + ":");
      List<SpaceReport.HeldFile> shown = first(files, FILES_SHOWN);
      String indent = " ".repeat(measure(0L, 0, false).length() + 4);
      for (SpaceReport.HeldFile file : shown) {
        console.hanging(
            indent,
            indent.length() + 2,
            amount(file.bytes(), false).strip()
                + " by "
                + file.holder()
                + ": "
                + file.path()
                + (file.inSandbox() ? " (part of its sandbox)" : ""));
      }
      if (shown.size() < files.size()) {
        console.println(indent + Console.andMore(files.size() - shown.size()));
      }
    }
  }

  private void part(@Nullable Long bytes, long used, String text) {
    String lead = measure(bytes, used, false) + "  ";
    console.hanging(lead, lead.length(), text);
  }

  private String heading() {
    return Console.padLeft(byEntries ? "ENTRIES" : "SIZE", AMOUNT);
  }

  /** Returns the amount, and on a terminal a bar that is full at {@code most}. */
  private String measure(@Nullable Long amount, long most, boolean entries) {
    if (!console.isTerminal()) {
      return amount(amount, entries);
    }
    long filled =
        amount == null || most == 0 ? 0 : Math.round((double) Math.min(amount, most) * BAR / most);
    return amount(amount, entries) + " " + Console.pad("#".repeat((int) filled), BAR);
  }

  private static String amount(@Nullable Long amount, boolean entries) {
    return Console.padLeft(
        amount == null ? "?" : entries ? amount.toString() : Sizes.format(amount), AMOUNT);
  }

  private static <T> List<T> largestFirst(List<T> rows, ToLongFunction<T> amount) {
    return rows.stream().sorted(Comparator.comparingLong(amount).reversed()).toList();
  }

  /** A line that says "1 more" would take the room of that one. */
  private <T> List<T> first(List<T> rows, int most) {
    return complete || !console.isTerminal() || rows.size() <= most + 1
        ? rows
        : rows.subList(0, most);
  }
}
