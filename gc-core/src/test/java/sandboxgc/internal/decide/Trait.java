package sandboxgc.internal.decide;

import static sandboxgc.internal.decide.ModelNode.NOW;
import static sandboxgc.internal.decide.ModelNode.hoursAgo;

import java.util.function.Consumer;
import sandboxgc.Action;
import sandboxgc.Reason;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;

/**
 * One way in which a sandbox of a scene differs from a plain directory. A new fact joins {@link
 * AllScenesTest} by a line here.
 */
@SuppressWarnings("ImmutableEnumChecker") // The lambdas have no state.
enum Trait {
  IN_OTHER_ROOT("root", dir -> dir.root = ModelNode.OTHER_ROOT),
  IN_OTHER_GROUP("root", dir -> dir.group = 1),

  /** Only a walk shows that it is younger than the others. */
  WRITTEN_INSIDE("time", dir -> dir.written = hoursAgo(1)),
  JUST_WRITTEN("time", dir -> dir.written = NOW.minusSeconds(60)),
  /** A restore has touched its directory, and none of its files. */
  RESTORED(
      "time",
      dir -> {
        dir.fileWritten = dir.written;
        dir.written = hoursAgo(1);
      }),
  JUST_MOVED_HERE("time", dir -> dir.arrived = NOW.minusSeconds(60)),

  DUE("state", dir -> dir.due = hoursAgo(1)),
  DUE_SOON("state", dir -> dir.due = hoursAgo(-3)),
  SET_ASIDE("state", dir -> dir.setAside(NOW.minusSeconds(5400))),
  PAST_ITS_GRACE("state", dir -> dir.setAside(hoursAgo(3))),
  TRASH("state", dir -> dir.state = Tree.State.TRASH),
  /** Another collector is deleting it. */
  UNDER_WAY(
      "state",
      dir -> {
        dir.state = Tree.State.TRASH;
        dir.hold(Question.LIFE, Reason.LOCKED);
      }),
  CONTAINS_DUE("state", dir -> dir.addInner().due = hoursAgo(1)),
  CONTAINS_DUE_SOON("state", dir -> dir.addInner().due = hoursAgo(-3)),
  CONTAINS_SET_ASIDE(
      "state",
      dir -> {
        Dir part = dir.addInner();
        part.setAside(NOW.minusSeconds(5400));
        part.due = NOW.plusSeconds(1800);
      }),
  /** Its table comes first, and a later one matches the directory around it. */
  IN_A_SANDBOX("state", Dir::addOuter),
  IN_A_DUE_SANDBOX("state", dir -> dir.addOuter().due = hoursAgo(1)),
  IN_A_SANDBOX_DUE_SOON("state", dir -> dir.addOuter().due = hoursAgo(-3)),
  IN_A_BUSY_SANDBOX("state", dir -> dir.addOuter().hold(Question.LIFE, Reason.IN_USE)),

  DUE_SOON_IN_A_BUSY_SANDBOX(
      "state",
      dir -> {
        dir.addOuter().hold(Question.LIFE, Reason.IN_USE);
        dir.due = hoursAgo(-3);
      }),
  WITH_COMPANION("companion", Dir::addCompanion),
  WITH_YOUNG_COMPANION("companion", dir -> dir.addCompanion().written = hoursAgo(1)),
  WITH_DUE_COMPANION("companion", dir -> dir.addCompanion().due = hoursAgo(1)),
  WITH_BUSY_COMPANION("companion", dir -> dir.addCompanion().hold(Question.LIFE, Reason.IN_USE)),

  EXCLUDED("hold", dir -> dir.hold(Question.EXCLUDE, Reason.EXCLUDED)),
  PINNED("hold", dir -> dir.hold(Question.PIN, Reason.PINNED)),
  IN_USE("hold", dir -> dir.hold(Question.LIFE, Reason.IN_USE)),
  /** A process enters it between the plan and the first step. */
  COMES_ALIVE("hold", dir -> dir.comesAlive = true),
  UNREADABLE("hold", dir -> dir.isUnreadable = true),
  NOT_APPROVED("hold", dir -> dir.approved = null),
  APPROVED_TO_BE_SET_ASIDE("hold", dir -> dir.approved = Action.SET_ASIDE),

  /** It is asked first, and so hides the other reasons. */
  PAUSED("pause", dir -> dir.hold(Question.PAUSE, Reason.PAUSED)),

  EMPTY("size", dir -> dir.fileBytes = 0),
  LARGE("size", dir -> dir.fileBytes += 2 * Dir.BYTES),
  /** Its file is a hard link of that of the others with this trait, or else of one outside. */
  HARD_LINKED("size", dir -> dir.isHardLinked = true),

  MOUNTS_NEXT("next", dir -> dir.mountNeighbour(1)),
  MOUNTS_PREVIOUS("previous", dir -> dir.mountNeighbour(-1));

  /** A sandbox has at most one trait of a subject. */
  final String subject;

  final Consumer<Dir> change;

  Trait(String subject, Consumer<Dir> change) {
    this.subject = subject;
    this.change = change;
  }
}
