package sandboxgc;

import java.time.Instant;

/**
 * A tree in its grace period, which can still be restored.
 *
 * @param path where it was, and where {@link GcService#restore} brings it back
 * @param location where it lies now
 * @param at when it was set aside
 * @param until when a sweep deletes it, unless pressure or a budget does so sooner
 */
public record SetAside(BytePath path, BytePath location, Instant at, Instant until) {}
