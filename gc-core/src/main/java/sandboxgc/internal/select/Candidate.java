package sandboxgc.internal.select;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Glob;

/**
 * A directory that a sweep has found.
 *
 * @param excludedBy the pattern that matches it or a directory above it
 * @param excludes where the exclude patterns stand, since one may match something in it
 */
record Candidate(BytePath path, Facts.Kind kind, @Nullable Glob excludedBy, Glob.Cursor excludes) {}
