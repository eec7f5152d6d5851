package sandboxgc.internal.layout;

import java.util.List;

/**
 * What an agent's data directory is known by.
 *
 * @param name the layout for it
 * @param landmark the child that holds the sandboxes
 * @param entryName a regular expression for the names of the landmark's children
 * @param entryChild a directory that each of those has
 * @param entryMarks paths in each of those, of which any one tells it from a job's own directory
 * @param records the child in which the agent keeps its state
 * @param marks entries two levels down, of which any one tells the agent
 * @param neverOurs the children that are never removed
 */
record Agent(
    String name,
    String landmark,
    String entryName,
    String entryChild,
    List<String> entryMarks,
    String records,
    List<String> marks,
    List<String> neverOurs) {}
