package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.roots.GivenRule;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;

/** Answers each {@link Question} about one tree, which it opens when it is first asked. */
public final class TreeReader {
  private static final int MOST_EVENTS = 100;

  private static final Verdict NO_LONGER_DUE =
      Verdict.kept(Reason.SCHEDULED, "it is no longer due");

  private static final Duration LOCK_PATIENCE_BY_HAND = Duration.ofSeconds(1);

  /**
   * How the trees of a sandbox are read.
   *
   * @param acts whether the members are about to be changed
   * @param parent the open directory that contains the tree, if the caller has it
   * @param reaped the cgroups that are gone by now
   */
  record Setting(
      Request request,
      KeepSources sources,
      boolean acts,
      @Nullable Directory parent,
      Set<BytePath> reaped,
      Heartbeat heartbeat) {}

  private final Observer observer;
  private final Setting setting;
  private final Request request;
  private final KeepSources sources;
  private final Heartbeat heartbeat;
  private final OpenSandbox sandbox;
  private final BytePath path;
  private final Tree.State state;
  private final boolean isMember;

  private @Nullable OpenTree open;
  private @Nullable KeepFacts keepFacts;
  private @Nullable LifeFacts lifeFacts;
  private @Nullable List<TreeCgroups.Bound> cgroups;
  private @Nullable Verdict absence;
  private @Nullable WholeWalks walks;

  TreeReader(Observer observer, Setting setting, OpenSandbox sandbox, Tree tree) {
    this.observer = observer;
    this.setting = setting;
    this.sandbox = sandbox;
    request = setting.request();
    sources = setting.sources();
    heartbeat = setting.heartbeat();
    path = tree.path();
    state = tree.state();
    isMember = tree.isMember();
    absence = tree.presence().absence();
    walks = request.walks();
  }

  /** Returns the tree with the answer. */
  Tree read(Tree tree, Question question, Instant youngAfter) throws SystemException, Setback {
    return switch (question) {
      case PRESENCE -> tree.with(question, presence());
      case PAUSE -> tree.with(question, keep().pause(request.options().dryRun()));
      case PROTECTION -> tree.with(question, keep().protection());
      case EXCLUDE -> tree.with(question, keep().exclude());
      case OTHER_TABLE -> tree.with(question, keep().otherTable(request));
      case PIN ->
          tree.with(
              question,
              losesOnlyFiles() ? keep().pinAbove() : keep().pin(request.goal().isByHand(), 1));
      case PIN_BELOW -> tree.with(question, pinBelow());
      case MOVED_DEADLINE ->
          tree.with(
              question,
              state == Tree.State.PRESENT ? keep().movedDeadline(observer.movedDeadlines()) : null);
      case LEASE -> tree.with(question, lease());
      case DEADLINES -> tree.with(question, keep().deadlines(request.due()));
      case LAYOUT -> tree.with(question, keep().layout());
      case VETO -> tree.with(question, keep().veto());
      case NEW_SANDBOX -> tree.with(question, keep().newSandbox());
      case AGE ->
          withAge(
              tree.age() == null && isInCommand() ? tree.with(Question.UNDER_WAY, true) : tree,
              youngAfter);
      case BACK_OFF ->
          tree.with(
              question, request.backsOff() ? observer.node().commands().recentFailure(path) : null);
      case AGENT -> tree.with(question, keep().agent());
      case LISTED -> tree.with(question, keep().listed(recordsOrphans()));
      case POD -> {
        RootScan root = observer.rootOf(sandbox.sandbox());
        Verdict kept =
            keep().pod(isChosenByPolicy(), root == null ? null : root.root(), recordsOrphans());
        String note = kept == null ? keep().leftToOperator() : "";
        yield withNote(tree, note).with(question, kept);
      }
      case OTHER_CONFIGURATION -> {
        Verdict unfollowed = unfollowedRule();
        yield tree.with(question, unfollowed != null ? unfollowed : newestOfInnerRoot());
      }
      case NEW_COMPANION -> tree.with(question, newCompanion());
      case CHANGE_SINCE_PLAN -> {
        TreeIdentities identities = request.identities();
        yield tree.with(question, identities == null ? null : identities.check(open(), heartbeat));
      }
      case NO_MOUNTS -> tree.with(question, life().noMounts());
      case CGROUP -> withForeseenKills(tree).with(question, populatedCgroup());
      case LIFE -> withLife(tree);
      case IMPORTERS -> tree.with(question, life().importers());
      case OBSTACLE -> {
        Verdict obstacle = life().obstacle(getsGrace(), !commandRoots().isEmpty());
        yield obstacle != null || request.goal().shown() == null
            ? tree.with(question, obstacle)
            : withDoubt(tree)
                .with(question, null)
                .with(
                    Question.MOUNTS, life().foreseeMounts(getsGrace(), observer.foreseenDevices()));
      }
      case OWNER -> tree.with(question, owner());
      case SIZE -> tree.with(question, size());
      case TIES, UNDER_WAY, MOUNTS, NOTE -> throw new IllegalArgumentException(question.name());
    };
  }

  /**
   * Returns the tree. One that is about to change keeps an unschedule waiting until it is closed.
   */
  public OpenTree open() throws SystemException {
    if (open == null) {
      Directory parent = setting.parent();
      open = parent == null ? sources.open(path, heartbeat) : OpenTree.in(parent, path);
      if (setting.acts() && isMember && request.goal().kind() != Goal.Kind.UNMOUNT) {
        lockDeadlines(open);
      }
    }
    return open;
  }

  private void lockDeadlines(OpenTree tree) throws SystemException {
    if (!request.goal().isByHand()) {
      sources.deadlines().lock(tree, sandbox.options().timeout(), heartbeat);
    } else if (!observer.skipsLedger() || hasCommand()) {
      try {
        sources.deadlines().lock(tree, LOCK_PATIENCE_BY_HAND, heartbeat);
      } catch (SystemException | UncheckedIOException | RefusedException stuckOrDamaged) {
        observer.noteStuckLedger();
      }
    }
  }

  private @Nullable Verdict pinBelow() throws SystemException {
    Verdict pin = keep().pin(request.goal().isByHand(), Markers.LEVELS);
    return pin != null ? pin : keep().markerOfNested(observer.nestedIn(path));
  }

  private boolean hasCommand() {
    return sources.roots().positionsOf(path).stream()
        .anyMatch(position -> position.root().given().beforeDelete() != null);
  }

  private boolean isChosenByPolicy() {
    return request.goal().kind() == Goal.Kind.SWEEP
        && !sandbox.sandbox().isDue(request.goal().now());
  }

  /** No fault of the ledger stops a removal by hand: the other signs of life decide. */
  private @Nullable Verdict lease() throws SystemException {
    boolean isByHand = request.goal().isByHand();
    try {
      return isByHand && observer.skipsLedger()
          ? null
          : new LeaseFacts(observer.node()).keeping(keep().relatedDeadlines(), request);
    } catch (UncheckedIOException | RefusedException damaged) {
      if (isByHand) {
        return null;
      }
      throw damaged;
    }
  }

  private @Nullable Verdict unfollowedRule() throws SystemException {
    KeepSettings own = observer.node().keep();
    GivenRule given = own.configured().given();
    return given != null
            && (given.bindsByHand() || !request.goal().isByHand())
            && state == Tree.State.PRESENT
            && absence == null
            && (request.goal().kind() != Goal.Kind.SWEEP || sandbox.sandbox().root() == null)
            && sources.roots().positionsOf(path).stream().noneMatch(at -> own.has(at.root()))
        ? given.outsideRoots()
        : keep().otherConfiguration();
  }

  /** A sweep that enters a root from above does not rank that root's sandboxes. */
  private @Nullable Verdict newestOfInnerRoot() {
    RootScan swept = observer.rootOf(sandbox.sandbox());
    if (swept == null || state != Tree.State.PRESENT || !isChosenByPolicy()) {
      return null;
    }
    int depth = path.relativeTo(swept.root().path()).components().size();
    for (RootPosition position : sources.roots().positionsOf(path)) {
      ManagedRoot root = position.root();
      if (root.policy().keepNewest() > 0
          && position.path().relativeTo(root.path()).components().size() < depth) {
        return Verdict.kept(
            Reason.NEWEST, root.path() + " sets keep-newest; sweep that root itself");
      }
    }
    return null;
  }

  /** A real run judges the files beneath the mounts after the unmounts. A dry run cannot. */
  private Tree withDoubt(Tree tree) throws SystemException {
    String doubt =
        "cannot tell whether files beneath its mounts would keep it: they show only after the"
            + " unmounts, since open_tree (Linux 5.2) is not available";
    return request.goal().kind() == Goal.Kind.UNMOUNT || !life().cannotSeeBeneath()
        ? tree
        : withNote(tree, doubt);
  }

  private boolean recordsOrphans() {
    return !request.options().dryRun() && !request.goal().isByHand();
  }

  private KeepFacts keep() throws SystemException {
    if (keepFacts == null) {
      keepFacts = new KeepFacts(open(), state, sources, heartbeat);
    }
    return keepFacts;
  }

  /** Returns what the scans of processes and mounts say of it. */
  public LifeFacts life() throws SystemException {
    if (lifeFacts == null) {
      lifeFacts = new LifeFacts(observer, sandbox, open(), isMember, heartbeat);
    }
    return lifeFacts;
  }

  void forget(Set<Question> questions) {
    if (questions.contains(Question.DEADLINES)) {
      keepFacts = null;
      cgroups = null;
    }
  }

  /** Returns the scan that the last answers went by, or null. */
  public @Nullable MachineSnapshot lastSnapshot() {
    return lifeFacts == null ? null : lifeFacts.lastSnapshot();
  }

  boolean followSnapshot(boolean afterUnmounts) throws SystemException, Setback {
    return absence == null && lifeFacts != null && lifeFacts.followSnapshot(afterUnmounts);
  }

  /** Returns what to report if the tree is gone, replaced or out of reach; otherwise null. */
  public @Nullable Verdict absence() {
    return absence;
  }

  private Tree.Presence presence() throws SystemException {
    OpenTree tree = open();
    DeadlineRow entry = isMember ? request.due().entries().get(path) : null;
    absence =
        entry != null
            ? absenceOf(entry, tree)
            : tree.isAbsent() ? Verdict.ABSENT : isMember ? absenceInSweep(tree) : null;
    if (absence == null) {
      return Tree.Presence.THERE;
    }
    boolean hasCgroup =
        entry != null
            ? entry.cgroup() != null
            : isMember && state != Tree.State.TRASH && !request.cgroups().isEmpty();
    return new Tree.Presence(absence, hasCgroup && absence.outcome() == Outcome.ABSENT);
  }

  private @Nullable Verdict absenceOf(DeadlineRow entry, OpenTree tree) throws SystemException {
    Ledger ledger = requireNonNull(observer.node().ledgers().existing());
    if (!ledger.entries().contains(entry)) {
      return NO_LONGER_DUE;
    }
    if (Deadlines.isSetOn(entry, tree)) {
      return null;
    }
    Verdict whyUnreachable =
        new Reachability(observer.node(), sources.table()).whyUnreachable(ledger, entry, tree);
    if (whyUnreachable != null) {
      return whyUnreachable;
    }
    if (!tree.isAbsent()) {
      return Verdict.of(Outcome.ABSENT, "another file has taken its name, and is left alone");
    }
    return tree.isBehindLink()
        ? Verdict.of(Outcome.ABSENT, "a link stands where its parent was")
        : Verdict.ABSENT;
  }

  /** What a sweep has found may since have been covered, or replaced by something else. */
  private @Nullable Verdict absenceInSweep(OpenTree tree) throws SystemException {
    if (request.goal().kind() != Goal.Kind.SWEEP) {
      return null;
    }
    if (sandbox.sandbox().kind() == Sandbox.Kind.NAMED) {
      return setting.acts() || !sources.deadlines().on(tree).own().isEmpty()
          ? null
          : Verdict.ABSENT;
    }
    Discovery discovery = requireNonNull(observer.rootOf(sandbox.sandbox())).discovery();
    if (setting.acts() && requireNonNull(discovery).isCovered(tree)) {
      return Verdict.failed(Reason.MOUNT_APPEARED, "a mount appeared above " + path);
    }
    boolean isSandbox =
        state == Tree.State.SET_ASIDE
            ? AsideDirectory.isOurs(tree.parent(), sources.host().userId())
            : tree.top() != null || tree.isMountPoint() || takesFiles();
    return isSandbox ? null : Verdict.ABSENT;
  }

  private boolean losesOnlyFiles() {
    RootScan root = observer.rootOf(sandbox.sandbox());
    return state == Tree.State.PRESENT
        && sandbox.sandbox().kind() == Sandbox.Kind.MATCHED
        && root != null
        && root.root().purgesFiles();
  }

  private boolean takesFiles() {
    RootScan root = observer.rootOf(sandbox.sandbox());
    return state != Tree.State.TRASH && root != null && root.root().takesFiles();
  }

  /** Has the walk for the age go to the end, and measure the tree too. */
  void measureOnTheWay() {
    walks = walks != null ? walks : new WholeWalks();
  }

  /** What another collector's before-delete is writing must not make a sandbox the newest. */
  private boolean isInCommand() {
    RootScan scan = setting.acts() ? null : observer.rootOf(sandbox.sandbox());
    return scan != null
        && scan.root().given().beforeDelete() != null
        && scan.root().policy().hasRivals()
        && sources.deadlines().isLockedByCollector(path);
  }

  /** Reads the top first. Only if the rules ask again is the tree walked. */
  private Tree withAge(Tree tree, Instant youngAfter) throws SystemException {
    RootScan root = observer.rootOf(sandbox.sandbox());
    SandboxAge ages =
        new SandboxAge(
            state == Tree.State.SET_ASIDE || root == null ? Policy.OF_WRITES : root.root().policy(),
            observer.node().clock(),
            observer.sharedFiles(),
            sandbox.links(),
            observer.node().commands().changesOf(open()),
            observer.unmountedImages(),
            walks,
            observer.hintsOf(sandbox.sandbox()));
    Tree.Age known = tree.age();
    TreeTimes times =
        known != null
            ? known.times()
            : ages.ofTop(open(), takesFiles() || state == Tree.State.SET_ASIDE, heartbeat);
    if (times == null) {
      absence = Verdict.ABSENT;
      return tree.with(Question.PRESENCE, new Tree.Presence(absence, false));
    }
    Discovery listing = root == null || state != Tree.State.PRESENT ? null : root.discovery();
    if (listing != null && listing.arrivalOf(path.parent()).isAfter(times.touched())) {
      times =
          new TreeTimes(
              times.used(), listing.arrivalOf(path.parent()), times.use(), times.fileUsed());
    }
    Predicate<TreeTimes> isYoung = newest -> walks == null && newest.touched().isAfter(youngAfter);
    if (!times.touched().isAfter(youngAfter)) {
      times = ages.withHintedFile(open(), times, heartbeat);
    }
    if (known == null && request.walks() == null) {
      return tree.with(Question.AGE, new Tree.Age(times, false));
    }
    times = ages.ofTree(open(), times, isYoung, heartbeat);
    if (root != null && root.root().policy().keepNewest() > 0) {
      times = asBuild(times);
    }
    return tree.with(Question.AGE, new Tree.Age(times, !isYoung.test(times)));
  }

  /**
   * If a main tree has no files of its own below its top, a restore or the deletion of a part makes
   * it look like a new build. So its birth and its history are noted.
   */
  private TreeTimes asBuild(TreeTimes times) throws SystemException {
    FileStatus top = open().status();
    if (top == null
        || !path.equals(sandbox.sandbox().first().path())
        || (top.isDirectory() && !times.fileUsed().equals(Instant.MIN))) {
      return times;
    }
    Instant born = top.born();
    return new TreeTimes(
        times.used(),
        times.touched(),
        isRestoredSince(times.used()) ? TreeTimes.Use.RESTORED : times.use(),
        born != null && born.isBefore(times.used()) ? born : times.fileUsed());
  }

  private boolean isRestoredSince(Instant time) {
    Ledger ledger = observer.node().ledgers().existing();
    return ledger != null
        && ledger.history().about(path, time.truncatedTo(ChronoUnit.MILLIS), MOST_EVENTS).stream()
            .anyMatch(event -> event.result().outcome() == Outcome.RESTORED);
  }

  /** The directory beneath a mounted sandbox is the agent's, so the mount's top comes first. */
  private @Nullable Integer owner() throws SystemException {
    Integer mounted = open().searchMount(top -> top.status().owner(), heartbeat);
    return mounted != null ? mounted : open().ownerOfOwnFiles();
  }

  private TreeSize size() throws SystemException {
    OpenTree tree = open();
    if (absence != null) {
      return TreeSize.NOTHING;
    }
    TreeSize size =
        requireNonNullElseGet(walks, WholeWalks::new).measure(tree, file -> true, heartbeat).size();
    // The directory beneath a mounted sandbox is one inode, which is no reason to take that early.
    return size.following(observer.mostSharedOfATree(), tree.isMountPoint() && size.entries() <= 1);
  }

  private @Nullable Verdict newCompanion() throws SystemException {
    if (setting.acts() && state == Tree.State.PRESENT) {
      for (BytePath sibling : sources.groupOf(path, heartbeat)) {
        if (!sandbox.has(sibling)) {
          return Verdict.kept(
              Reason.YOUNG, "its companion " + sibling.name() + " has just appeared");
        }
      }
    }
    return null;
  }

  /** Returns the cgroups that are yet to go before it, or that show whether its job runs. */
  public List<TreeCgroups.Bound> cgroups() throws SystemException, Setback {
    if (cgroups == null) {
      // While planning, a companion's own kill is taken to come first.
      cgroups =
          new TreeCgroups(observer, request, sources, sandbox.options(), heartbeat)
              .of(open(), absence != null, isMember || !setting.acts());
    }
    cgroups.removeIf(bound -> setting.reaped().contains(bound.cgroup().path()));
    return cgroups;
  }

  private Tree withForeseenKills(Tree tree) throws SystemException, Setback {
    Tree noted = tree;
    for (TreeCgroups.Bound bound :
        request.options().dryRun() ? cgroups() : List.<TreeCgroups.Bound>of()) {
      if (bound.isReaped() && bound.cgroup().mayKill()) {
        noted =
            withNote(noted, "any process in cgroup " + bound.cgroup().path() + " would be killed");
      }
    }
    return noted;
  }

  private static Tree withNote(Tree tree, String note) {
    return tree.note().contains(note)
        ? tree
        : tree.with(Question.NOTE, tree.note().isEmpty() ? note : tree.note() + "; " + note);
  }

  private @Nullable Verdict populatedCgroup() throws SystemException, Setback {
    for (TreeCgroups.Bound bound : cgroups()) {
      Verdict populated = bound.cgroup().life(heartbeat);
      if (populated != null && (isMember || !sandbox.kills(bound.cgroup().path()))) {
        return populated;
      }
    }
    return null;
  }

  private Tree withLife(Tree tree) throws SystemException, Setback {
    List<BytePath> inner = new ArrayList<>(observer.nestedIn(path));
    if (isMember && !request.goal().isByHand()) {
      // Looked up anew, since one may have been made while processes were scanned.
      inner.addAll(new KeepFacts(open(), state, sources, heartbeat).inside());
    }
    Verdict life = life().find(inner, setting.acts());
    life = life != null ? life : lifeOfFolders();
    boolean isUnderWay =
        life != null
            && life.reason() == Reason.LOCKED
            && isMember
            && !setting.acts()
            && request.goal().kind() == Goal.Kind.SWEEP
            && (state == Tree.State.TRASH || sources.deadlines().isLockedByCollector(path));
    return (isUnderWay ? tree.with(Question.UNDER_WAY, true) : tree).with(Question.LIFE, life);
  }

  /** What is taken for a folder may be a workspace whose only checkouts lie further down. */
  private @Nullable Verdict lifeOfFolders() throws SystemException, Setback {
    if (state != Tree.State.PRESENT || !isChosenByPolicy()) {
      return null;
    }
    for (BytePath folder : keep().foldersAbove()) {
      Verdict life = life().snapshot().usersAbove(folder);
      if (life != null) {
        return life;
      }
    }
    return null;
  }

  private boolean getsGrace() {
    return state == Tree.State.PRESENT && !sandbox.sandbox().grace().isZero();
  }

  /** Returns where it stands in each root whose before-delete has yet to run in it. */
  public List<RootPosition> commandRoots() throws SystemException {
    Directory top = open().top();
    boolean isDirectory = top != null || open().isMountPoint();
    List<RootPosition> positions = sources.roots().positionsOf(path);
    return positions.isEmpty()
            || state != Tree.State.PRESENT
            || !isDirectory
            || (top != null && AsideDirectory.isOurs(top, sources.host().userId()))
        ? List.of()
        : positions.stream()
            .filter(position -> position.root().given().beforeDelete() != null)
            .filter(position -> position.mayHoldOwnSandboxes() || !position.isRuledByAnotherTable())
            .toList();
  }

  void close() {
    if (open != null) {
      open.close();
    }
  }
}
