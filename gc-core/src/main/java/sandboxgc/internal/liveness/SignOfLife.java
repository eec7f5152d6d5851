package sandboxgc.internal.liveness;

import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;

/**
 * One sign that a tree is live.
 *
 * @param pids the processes that it comes from
 * @param forcible whether {@code --force} overlooks it
 * @param onTop whether it is a descriptor on the tree's top, which counts only for a lock or a
 *     plain file
 * @param via the doomed tree whose removal would end it, if there is one
 */
record SignOfLife(
    Reason reason,
    Supplier<String> detail,
    List<Integer> pids,
    boolean forcible,
    boolean onTop,
    @Nullable BytePath via) {}
