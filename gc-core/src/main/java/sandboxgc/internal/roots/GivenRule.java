package sandboxgc.internal.roots;

import sandboxgc.Reason;
import sandboxgc.internal.model.Verdict;

/**
 * A flag or variable that protects sandboxes. Only a root can follow it, so the command that was
 * given it takes nothing outside its roots.
 *
 * @param name as the user wrote it
 * @param bindsByHand whether it concerns {@code rm} too
 */
public record GivenRule(String name, boolean bindsByHand) {
  public Verdict outsideRoots() {
    return Verdict.kept(
        Reason.LIVE,
        name + " applies only in a root, and this is in none; configure one, or leave that out");
  }
}
