package sandboxgc;

import java.time.Instant;

/**
 * A tree in its grace period, which can still be restored.
 *
 * @param path where it was, and where {@link GcService#restore} brings it back
 * @param location where it lies now
 * @param at when it was set aside
 * @param until when its grace ends. Pressure or a budget may delete it sooner, and a keep rule
 *     later.
 */
public record SetAside(BytePath path, BytePath location, Instant at, Instant until) {}
