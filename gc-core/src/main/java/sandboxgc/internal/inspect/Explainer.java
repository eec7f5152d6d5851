package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Explanation;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.decide.AgeRules;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.History;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.Deadlines;
import sandboxgc.internal.observe.FileSurvey;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Markers;
import sandboxgc.internal.observe.NamedPaths;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.PathSurvey;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.observe.RootSurvey;
import sandboxgc.internal.observe.Survey;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;

/** Works out an {@link Explanation} from the plan of the sweep that would remove the path. */
public final class Explainer {
  private static final int MOUNTS_NAMED = 5;

  /**
   * A deadline, and the latest one in its tree, for which it waits. That may be itself.
   *
   * @param due when it can be carried out, since it also waits for {@link LaterSandboxes}
   */
  private record Scheduled(DeadlineRow entry, DeadlineRow latest, Instant due) {}

  private final Node node;
  private final List<RootCheck.Checked> roots;
  private final BytePath path;
  private final Instant now;
  private final Options dry;
  private final boolean nodeIsDry;
  private final @Nullable Ledger ledger;
  private final Map<String, String> facts = new LinkedHashMap<>();
  private @Nullable Root root;
  private Node withChosenRoot;
  private boolean rootIsDry;
  private Map<BytePath, Instant> parentsWait = Map.of();

  /** Takes the roots that are swept together, of which any may contain the path. */
  public Explainer(Node node, List<RootCheck.Checked> roots, BytePath path, Options options) {
    this.node = node;
    withChosenRoot = node;
    this.roots = roots;
    this.path = path;
    now = node.clock().instant();
    dry = options.toBuilder().dryRun(true).build();
    nodeIsDry = options.dryRun();
    ledger = node.ledgers().existing();
  }

  /** {@code isChosen} says that the user named a root, which must then contain the path. */
  public Explanation explain(boolean isChosen) {
    List<ManagedRoot> managed = roots.stream().map(RootCheck.Checked::root).toList();
    KeepSources sources =
        node.keep().sweeping(managed).lookUp(List.of(path.parent()), dry).orRefuse();
    RootCheck.Checked checked = isChosen ? roots.get(0) : null;
    BytePath seenFromRoot = null;
    for (RootPosition position : sources.roots().positionsOf(path)) {
      for (RootCheck.Checked each : roots) {
        if (seenFromRoot == null
            && each.root().given().equals(position.root().given())
            && !position.isRuledByAnotherTable()) {
          checked = each;
          seenFromRoot = position.path();
        }
      }
    }
    root = checked == null ? null : checked.root().given();
    withChosenRoot = isChosen && seenFromRoot != null ? node.withRoots(managed) : node;
    Result tried = foresee(path, Request.of(Goal.Kind.REMOVE, withChosenRoot, dry));
    if (tried.outcome() == Outcome.ABSENT) {
      return explanation(
          Verdict.of(Outcome.ABSENT, "nothing is at this path").on(tried.path()), "", null, "");
    }
    if (tried.reason() == Reason.EXCLUDED) {
      return explanation(tried, "protected paths are never removed", null, "never");
    }
    if (checked != null && checked.fault() == null && seenFromRoot == null) {
      throw new RefusedException(path + " is not below the root " + checked.root().path());
    }
    if (!tried.unmounts().isEmpty()) {
      facts.put(
          "mounts",
          tried.unmounts().stream()
                  .limit(MOUNTS_NAMED)
                  .map(mount -> mount.target().toString())
                  .collect(Collectors.joining(", "))
              + (tried.unmounts().size() > MOUNTS_NAMED ? ", ..." : ""));
    }
    noteIgnoredMarkers(sources);
    rootIsDry = checked != null && checked.root().options().dryRun();
    Explanation planned =
        fromPlan(checked, orItsTrash(requireNonNullElse(seenFromRoot, path)), isChosen, tried);
    if (planned != null) {
      return planned;
    }
    noteHolder(tried);
    Scheduled scheduled = firstDeadline();
    if (scheduled != null) {
      return ofDeadline(scheduled, tried, tried);
    }
    if (checked != null && seenFromRoot != null) {
      ManagedRoot table = tableOfFile(checked.root(), seenFromRoot);
      if (table.purgesFiles()) {
        root = table.given();
        rootIsDry = table.options().dryRun();
        return ofFiles(table, seenFromRoot, isChosen);
      }
    }
    for (RootPosition position :
        checked == null ? sources.roots().positionsOf(path) : List.<RootPosition>of()) {
      if (sources.others().recordedRoots().stream()
          .anyMatch(other -> other.given().equals(position.root().given()))) {
        String why = "it is in " + position.root().path() + ", a root of another configuration";
        return explanation(
            tried.outcome().stays() ? tried : Verdict.kept(Reason.EXCLUDED, why).on(path),
            "that of the configuration which has the root " + position.root().path(),
            null,
            "unknown; explain it with that --config, which the file roots in the state directory names");
      }
    }
    String why =
        checked == null
            ? "it is under no configured root and has no deadline"
            : checked.problem() != null
                ? "its root cannot be swept"
                : "it is not one of the sandboxes of "
                    + checked.root().path()
                    + " and has no deadline";
    return explanation(
        tried.outcome().stays() ? tried : Verdict.kept(Reason.EXCLUDED, why).on(path),
        "only rm removes it",
        null,
        tried.reason() == Reason.PINNED ? PolicyText.condition(tried) : "when somebody runs rm");
  }

  /** By its name alone, a file may seem to be an earlier table's directory. */
  private ManagedRoot tableOfFile(ManagedRoot byName, BytePath file) {
    return roots.stream()
        .map(RootCheck.Checked::root)
        .filter(table -> table.path().equals(byName.path()) && table.purgesFiles())
        .filter(table -> RootPosition.of(table).along(file.relativeTo(table.path())).isChosen())
        .findFirst()
        .orElse(byName);
  }

  /**
   * Shows the totals of a dry run, in which the files at and below the path have a row of their
   * own.
   */
  private Explanation ofFiles(ManagedRoot own, BytePath subject, boolean isChosen) {
    Result row =
        RootSweep.foresee(
                node,
                roots,
                Request.toShow(node, dry).showing(subject),
                isChosen ? List.of() : RootSurvey.dueNow(node))
            .stream()
            .flatMap(sweep -> sweep.report().results().stream())
            .filter(each -> each.path().equals(subject))
            .findFirst()
            .orElseGet(
                () -> Verdict.kept(Reason.EXCLUDED, "it is excluded, or in no match").on(subject));
    String when =
        row.reason() == Reason.YOUNG ? PolicyText.ofFiles(own.policy()) : PolicyText.condition(row);
    return explanation(row, PolicyText.rule(own), null, PolicyText.unlessDry(rootIsDry, when));
  }

  /** Returns the deadline on the path or above it that can be carried out first, or null. */
  private @Nullable Scheduled firstDeadline() {
    if (ledger == null) {
      return null;
    }
    DeadlineTable table = ledger.entries();
    return Stream.concat(Stream.ofNullable(table.get(path)), table.above(path).stream())
        .filter(this::hasItsTree)
        .map(entry -> scheduled(entry, latestIn(entry, table)))
        .min(Comparator.comparing(Scheduled::due))
        .orElse(null);
  }

  private Scheduled scheduled(DeadlineRow entry, DeadlineRow latest) {
    return new Scheduled(entry, latest, Times.latest(parentsWait.get(entry.path()), latest.due()));
  }

  /** The survey is planned by now, so what else it reads changes no verdict. */
  private void noteLaterSandboxes(Survey survey) {
    if (firstDeadline() != null) {
      LaterSandboxes later = LaterSandboxes.among(survey.sandboxes(), node, dry);
      survey.read(later::contains, Question.SIZE);
      parentsWait = later.waits(survey.sandboxes(), survey.goal());
    }
  }

  private DeadlineRow latestIn(DeadlineRow entry, DeadlineTable table) {
    return table.below(entry.path()).stream()
        .filter(inner -> inner.due().isAfter(entry.due()))
        .sorted(Comparator.comparing(DeadlineRow::due).reversed())
        .filter(this::hasItsTree)
        .findFirst()
        .orElse(entry);
  }

  /** Returns false if the scheduled directory is gone, or another has taken its name. */
  private boolean hasItsTree(DeadlineRow entry) {
    return node.watchdog()
        .workers(dry)
        .call(
            heartbeat -> {
              try (OpenTree tree = OpenTree.open(node.files(), entry.path(), null, heartbeat)) {
                return Deadlines.isSetOn(entry, tree)
                    || Deadlines.whyItMayBeSetOn(entry, tree) != null;
              }
            })
        .orElse(unknown -> true);
  }

  /** Returns what rm, or a deadline, would do to a tree. */
  private Result foresee(BytePath tree, Request request) {
    try {
      return new NamedPaths(withChosenRoot, List.of(tree), dry)
          .report(request, PathSurvey::foresee)
          .results()
          .get(0);
    } catch (RefusedException refusal) {
      if (refusal.objections().isEmpty()) {
        throw refusal;
      }
      return Verdict.kept(Reason.EXCLUDED, refusal.getMessage()).on(tree);
    }
  }

  /** Returns null if the sweep has no row for the path, nor for a tree that contains it. */
  private @Nullable Explanation fromPlan(
      RootCheck.@Nullable Checked own, BytePath subject, boolean isChosen, Result tried) {
    RootSurvey all =
        new RootSurvey(
            node,
            roots.stream()
                .filter(each -> each.equals(own) || each.problem() == null)
                .filter(each -> own == null || isOnTrial(each) == isOnTrial(own))
                .map(RootCheck.Checked::dryRun)
                .toList(),
            Request.toShow(node, dry).showing(subject),
            isChosen ? List.of() : RootSurvey.dueNow(node));
    Survey survey = all.survey();
    all.parts().stream()
        .filter(
            part ->
                own != null
                    && part.problem() != null
                    && part.checked().root().path().equals(own.root().path()))
        .forEach(part -> facts.put("problem", String.valueOf(part.problem())));
    if (survey == null) {
      return null;
    }
    if (survey.observer().roots().stream().anyMatch(scan -> scan.swept().isUnderPressure())) {
      all.takeExpiredFiles(root -> FileSurvey.Taker.NOTHING);
    }
    Map<BytePath, Result> rows = survey.foresee(survey.plan());
    noteLaterSandboxes(survey);
    List<Result> around =
        Ancestors.andSelf(subject)
            .map(rows::get)
            .filter(row -> row != null && row.outcome() != Outcome.ABSENT)
            .toList();
    if (around.isEmpty()) {
      return null;
    }
    Result row =
        around.stream().filter(each -> !each.outcome().stays()).findFirst().orElse(around.get(0));
    Predicate<Sandbox> isIt =
        sandbox -> sandbox.members().stream().anyMatch(tree -> tree.path().equals(row.path()));
    survey.read(isIt, Question.SIZE);
    survey.read(isIt, Question.PIN_BELOW);
    Sandbox sandbox = survey.sandboxes().stream().filter(isIt).findFirst().orElseThrow();
    RootScan scan = survey.observer().rootOf(sandbox);
    if (scan != null && !(row.reason() == Reason.YOUNG && parentsWait.containsKey(row.path()))) {
      return ofSandbox(row, new AgeRules(survey.goal(), sandbox, Demand.EXPIRY), scan, tried);
    }
    noteHolder(tried);
    Scheduled scheduled = firstDeadline();
    return scheduled == null ? null : ofDeadline(scheduled, row, tried);
  }

  private boolean isOnTrial(RootCheck.Checked checked) {
    return node.keep().isOnTrial(checked.root());
  }

  /** A removal that was cut short leaves only trash, which a sweep finds under that name. */
  private BytePath orItsTrash(BytePath sandbox) {
    return node.watchdog()
        .workers(dry)
        .call(
            heartbeat -> {
              try (OpenTree tree = OpenTree.open(node.files(), sandbox, null, heartbeat)) {
                return tree.isAbsent()
                    ? Trash.find(node.files(), List.of(sandbox), heartbeat).keySet().stream()
                        .findFirst()
                        .orElse(sandbox)
                    : sandbox;
              }
            })
        .orElse(failure -> sandbox);
  }

  /** A directory that cannot be read shows in the verdict. */
  private void noteIgnoredMarkers(KeepSources sources) {
    Set<BytePath> tops = new LinkedHashSet<>(List.of(path));
    for (RootPosition position : sources.roots().positionsOf(path)) {
      Optional.ofNullable(position.sandbox()).ifPresent(tops::add);
    }
    node.watchdog()
        .workers(dry)
        .map(
            List.copyOf(tops),
            (top, heartbeat) -> {
              sources.markers().pause(sources.directoriesAbove(top), heartbeat);
              sources.markers().pin(sources.directoriesAbove(top), heartbeat);
              try (OpenTree tree = sources.open(top, heartbeat)) {
                List<Markers.Kind> kinds = List.of(Markers.Kind.values());
                return Optional.ofNullable(
                    sources
                        .markers()
                        .within(tree, BytePath.of(""), kinds, Markers.LEVELS, true, heartbeat));
              }
            });
    List<String> ignored = sources.markers().ignored(BytePath.ROOT);
    if (!ignored.isEmpty()) {
      facts.put("marker", String.join("; ", ignored));
    }
  }

  /** Otherwise a file on a volume would seem to be deleted with the sandbox around it. */
  private void noteVolume(BytePath sandbox) {
    MountTable table = node.watchdog().host().mountTable();
    Mount mount = table.visibleAt(path);
    List<BytePath> around = roots.stream().map(checked -> checked.root().path()).toList();
    if (!path.equals(sandbox)
        && mount.target().startsWith(sandbox)
        && !table.ownTmpfsIn(sandbox, around, Set.of()).contains(mount)) {
      facts.put(
          "volume",
          "the verdict is the sandbox's; this path is on the mount at "
              + mount.target()
              + ", which is only unmounted, never emptied");
    }
  }

  private void noteHolder(Result tried) {
    if (tried.outcome().stays()) {
      facts.put("held", tried.reason() + ": " + tried.detail());
    }
  }

  private Explanation ofSandbox(Result row, AgeRules ages, RootScan scan, Result tried) {
    Sandbox sandbox = ages.sandbox();
    Instant changed = sandbox.changed();
    if (changed != null) {
      facts.put(sandbox.use() == TreeTimes.Use.READ ? "read" : "changed", Times.both(changed, now));
      sandbox.members().stream()
          .map(Tree::age)
          .filter(age -> age != null && age.arrived().isAfter(changed.plusSeconds(1)))
          .forEach(age -> facts.put("ctime", Times.both(age.arrived(), now)));
      if (row.reason() == Reason.YOUNG && !scan.root().policy().trustMtime()) {
        facts.put(
            "note",
            "creation times and ctimes count as changes too; --trust-mtime uses only modification times");
      }
    }
    Instant goesAt = changed == null ? null : ages.expiry();
    Instant deadline = sandbox.setAsideAt() != null ? goesAt : sandbox.ownDeadline();
    // A deadline above the sandbox, in it, or on only one of its members takes the path at any age.
    Scheduled first = sandbox.isPresent() ? firstDeadline() : null;
    Instant taken = first == null || first.due().equals(Instant.MAX) ? now : first.due();
    boolean goesByDeadline = taken.isAfter(now) && (goesAt == null || !taken.isAfter(goesAt));
    if (goesByDeadline) {
      goesAt = taken;
      deadline = taken;
    }
    if (deadline != null) {
      facts.put("deadline", Times.both(deadline, now));
    }
    if (scan.usage().isKnown()) {
      facts.put("disk", Shares.format(scan.usage().fullest()) + " full");
    }
    boolean waits =
        row.reason() == Reason.YOUNG
            || (row.reason() == Reason.SCHEDULED && !RootSweep.hasNoDate(sandbox))
            || (row.reason() == Reason.NEWEST && goesByDeadline);
    if (first != null
        && taken.isAfter(now)
        && first.entry().path().parent().startsWith(row.path())
        && row.outcome().stays()
        && (!waits || RootSweep.isPinnedBelow(sandbox))) {
      return ofPart(first, tried);
    }
    if (row.reason() != tried.reason() && row.outcome().stays()) {
      noteHolder(tried);
    }
    if (waits && RootSweep.isPinnedBelow(sandbox)) {
      Result pinned = Verdict.kept(Reason.PINNED, "").on(row.path());
      return explanation(row, PolicyText.rule(scan.root()), null, PolicyText.condition(pinned));
    }
    String sooner = PolicyText.sooner(scan.root().policy(), scan.usage());
    String when =
        !waits
            ? PolicyText.condition(row)
            : goesAt != null
                ? "after "
                    + Times.both(goesAt, now)
                    + (sooner.isEmpty() ? "" : ", or sooner " + sooner)
                    + (scan.root().policy().keepNewest() > 0 && !goesByDeadline
                        ? ", unless it is then among the newest"
                        : "")
                : sooner.isEmpty() ? "never: no limit is set" : sooner;
    return explanation(
        row,
        PolicyText.rule(scan.root()),
        waits ? goesAt : null,
        PolicyText.unlessDry(rootIsDry, when));
  }

  /** What keeps a sandbox as a whole need not keep a part whose deadline comes. */
  private Explanation ofPart(Scheduled part, Result tried) {
    DeadlineRow entry = part.entry();
    Request.DueChoice asIfDue =
        new Request.DueChoice(
            Map.of(entry.path(), entry), any -> Tree.Deadline.Pull.CHOSEN, any -> false);
    Result then =
        foresee(entry.path(), Request.of(Goal.Kind.COLLECT, withChosenRoot, dry).taking(asIfDue));
    if (then.reason() == Reason.PAUSED
        || then.reason() == Reason.EXCLUDED
        || then.reason() == Reason.PINNED) {
      return explanation(then, ruleOf(entry), null, PolicyText.condition(then));
    }
    noteHolder(tried);
    return ofDeadline(part, then, tried);
  }

  private static String ruleOf(DeadlineRow entry) {
    return "the deadline of " + entry.path() + ", set at " + Times.exact(entry.scheduled());
  }

  /** {@code planned} is the verdict once the deadline has passed; {@code tried} is that of rm. */
  private Explanation ofDeadline(Scheduled scheduled, Result planned, Result tried) {
    DeadlineRow entry = scheduled.entry();
    Verdict leased = new LeaseFacts(node).standing(entry);
    if (leased != null) {
      return explanation(
          leased.on(entry.path()),
          "the lease of " + entry.path(),
          null,
          "once its lease has ended"
              + (entry.isScheduledBeyond(now)
                  ? ", but not before " + Times.both(entry.due(), now)
                  : ""));
    }
    facts.put("deadline", Times.both(entry.due(), now));
    String rule = ruleOf(entry);
    Instant due = scheduled.due();
    if (due.equals(Instant.MAX)
        || (!due.isAfter(now)
            && planned.reason() == Reason.YOUNG
            && parentsWait.containsKey(entry.path()))) {
      String why = "it contains a sandbox that was made after the deadline was set";
      return explanation(
          Verdict.kept(Reason.YOUNG, why).on(entry.path()),
          rule,
          null,
          "once that sandbox is gone");
    }
    if (due.isAfter(now) && tried.reason() != Reason.PINNED) {
      String why =
          due.isAfter(scheduled.latest().due())
              ? "it waits for a sandbox that was made after the deadline was set"
              : scheduled.latest().equals(entry)
                  ? "its deadline has not come"
                  : "it waits for the deadline of " + scheduled.latest().path();
      return explanation(
          Verdict.kept(Reason.SCHEDULED, why).on(entry.path()),
          rule,
          due,
          PolicyText.unlessDry(nodeIsDry || rootIsDry, "after " + Times.both(due, now)));
    }
    String when = PolicyText.condition(planned);
    return explanation(planned, rule, null, PolicyText.unlessDry(nodeIsDry || rootIsDry, when));
  }

  private Explanation explanation(
      Result verdict, String rule, @Nullable Instant goesAt, String when) {
    noteVolume(verdict.path());
    Event last = null;
    // A missing path may have been deleted with a directory above it.
    for (BytePath above = path;
        ledger != null && !above.equals(BytePath.ROOT);
        above = above.parent()) {
      Event event = lastEventOf(above, ledger.history());
      boolean tells =
          event != null
              && (above.equals(path)
                  || (verdict.outcome() == Outcome.ABSENT && Reports.hasLeft(event.result())));
      last = tells && (last == null || supersedes(requireNonNull(event), last)) ? event : last;
    }
    return new Explanation(
        path, root, verdict, rule, Collections.unmodifiableMap(facts), goesAt, when, last);
  }

  /** What was set aside or restored goes with a directory above it. What was deleted is gone. */
  private static boolean supersedes(Event above, Event own) {
    Outcome outcome = own.result().outcome();
    return outcome.stays()
        || (above.id() > own.id() && (outcome == Outcome.SET_ASIDE || outcome == Outcome.RESTORED));
  }

  /** A tree that was set aside, or left as trash, may have been deleted since. */
  private static @Nullable Event lastEventOf(BytePath tree, History history) {
    Event last = history.last(tree);
    if (last == null || !Reports.hasLeft(last.result())) {
      return history.ofTrash(tree).stream()
          .filter(event -> last == null || event.id() > last.id())
          .reduce((older, newer) -> newer)
          .orElse(last);
    }
    if (last.result().outcome() != Outcome.SET_ASIDE) {
      return last;
    }
    // An earlier tree of that name may be deleted after this one was set aside.
    Instant before =
        history.below(tree, History.MOST_EVENTS).stream()
            .filter(event -> event.id() < last.id() && event.result().path().equals(tree))
            .filter(event -> event.result().outcome() == Outcome.SET_ASIDE)
            .map(Event::at)
            .reduce(Instant.MIN, (older, newer) -> newer);
    Event newest = last;
    for (Event event : history.ofSetAside(tree)) {
      BytePath location = AsideDirectory.locationAt(event.result().path(), tree.name());
      if (event.id() > last.id() && AsideDirectory.describe(location, null).at().isAfter(before)) {
        newest = event;
      }
    }
    return newest;
  }
}
