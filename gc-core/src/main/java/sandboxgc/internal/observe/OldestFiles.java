package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.decide.AgeHistogram;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.decide.Shortage;
import sandboxgc.internal.observe.FileSurvey.Turn;
import sandboxgc.internal.observe.FileWalk.Item;

/** Takes the oldest files of some roots for one shortage, as if they lay in one root. */
final class OldestFiles {
  private record Candidate(Turn turn, Item item, FileSurvey root) {}

  private static final Comparator<Candidate> ORDER =
      Comparator.comparing(Candidate::turn, Turn.ORDER);

  private final List<FileSurvey> roots;
  private final Shortage shortage;
  private final AgeHistogram ages = new AgeHistogram();
  private final PriorityQueue<Candidate> oldest = new PriorityQueue<>(ORDER.reversed());

  private OldestFiles(List<FileSurvey> roots, Shortage shortage) {
    this.roots = roots;
    this.shortage = shortage;
  }

  /**
   * Walks the roots to find the oldest batch, and how old all the other files are. Returns null if
   * none can be taken.
   */
  static @Nullable OldestFiles find(List<FileSurvey> roots, Shortage shortage) {
    OldestFiles found = new OldestFiles(roots, shortage);
    roots.forEach(root -> root.offerEach(shortage, item -> found.add(root, item)));
    return found.oldest.isEmpty() || found.isStopped() ? null : found;
  }

  private void add(FileSurvey root, Item item) {
    Turn turn = root.turnOf(item);
    ages.add(turn.used(), item.load().in(shortage));
    oldest.add(new Candidate(turn, item, root));
    if (oldest.size() > FileBatches.SIZE) {
      oldest.remove();
    }
  }

  private boolean isStopped() {
    return roots.stream().allMatch(FileSurvey::isStopped);
  }

  /**
   * Takes files towards an amount, and returns what went. If that needs more than the batch, a
   * second walk takes all that are surely needed.
   */
  FileLoad take(long amount) {
    Instant surely = ages.allNeededBefore(amount);
    if (oldest.size() < FileBatches.SIZE
        || !oldest.element().turn().used().isBefore(surely)
        || roots.stream().anyMatch(FileSurvey::hasLimit)) {
      return takeInTurn(oldest.stream().sorted(ORDER).toList(), amount);
    }
    oldest.clear();
    FileLoad taken = FileLoad.NONE;
    for (FileSurvey root : roots) {
      taken = taken.plus(root.takeBefore(surely, shortage));
    }
    return taken;
  }

  /** Takes as many as would be enough, and more in place of those that turn out to be kept. */
  private FileLoad takeInTurn(List<Candidate> candidates, long amount) {
    FileLoad taken = FileLoad.NONE;
    for (int next = 0; next < candidates.size() && taken.in(shortage) < amount && !isStopped(); ) {
      List<Candidate> enough = new ArrayList<>();
      for (long sum = taken.in(shortage); next < candidates.size() && sum < amount; next++) {
        enough.add(candidates.get(next));
        sum += candidates.get(next).item().load().in(shortage);
      }
      for (FileSurvey root : roots) {
        List<Item> own =
            enough.stream().filter(one -> one.root().equals(root)).map(Candidate::item).toList();
        taken = own.isEmpty() ? taken : taken.plus(root.take(own, shortage));
      }
    }
    return taken;
  }
}
