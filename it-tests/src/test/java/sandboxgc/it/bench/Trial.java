package sandboxgc.it.bench;

import java.util.List;

/**
 * One piece of work, and who takes it in turn.
 *
 * @param contenders sandbox-gc first, then its peers
 */
record Trial(
    String title,
    Site.Filesystem filesystem,
    Work work,
    List<Contender> contenders,
    Remark remark) {
  interface Work {
    void generate(Site site) throws Exception;
  }

  /** What to say of our median, given that of the workload's first trial too. */
  interface Remark {
    String on(double seconds, double firstSeconds);
  }

  static Trial of(String title, Work work, Contender... contenders) {
    return new Trial(title, Site.Filesystem.TMPFS, work, List.of(contenders), (now, first) -> "");
  }

  Trial on(Site.Filesystem other) {
    return new Trial(title, other, work, contenders, remark);
  }

  Trial remarking(Remark other) {
    return new Trial(title, filesystem, work, contenders, other);
  }
}
