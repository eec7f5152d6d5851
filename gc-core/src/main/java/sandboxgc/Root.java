package sandboxgc;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * A work directory, with the policy by which it is swept. Immutable. Each setting means what the
 * key of that name does in the configuration file.
 */
public final class Root {
  /**
   * Where the sandboxes lie, and how their agent shows that one is live. Later releases add more.
   */
  public enum Layout {
    /** Every directory that {@link Root#match} chooses is a sandbox. */
    PLAIN,
    /** A Mesos agent's work directory. */
    MESOS,
    /** HTCondor's execute directory. */
    HTCONDOR,
    /** Nomad's data directory. */
    NOMAD,
    /** kubelet's directory. It needs {@link Root#liveCommand} or {@link Root#kubeNode}. */
    KUBELET;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** What is aged and deleted as a whole. */
  public enum Unit {
    /** Each directory that {@link Root#match} names. */
    DIRECTORY,
    /** Whatever {@link Root#match} names: also a file, a link or a socket. */
    ENTRY,
    /** Each file at any depth in what {@link Root#match} names. */
    FILE
  }

  /** What gives a sandbox its age. */
  public enum AgeBy {
    /** The newest change of anything in it. */
    TREE,
    /** The last change of its top directory. */
    DIR,
    /** Like {@link #TREE}, but a read of a file counts too. */
    ACCESS
  }

  /** What {@link #maxCount}, {@link #maxSize} and {@link #keepNewest} apply to. */
  public enum GroupBy {
    /** All sandboxes of the root together. */
    ROOT,
    /** The sandboxes of each directory. */
    PARENT,
    /** The sandboxes of each user, by the owner of the top directory. */
    OWNER
  }

  /** The settings, with their defaults. Each is immutable, so a shallow copy will do. */
  private static final class Values implements Cloneable {
    private static final Duration LONGEST = Duration.ofDays(36_500);

    final BytePath path;
    Layout layout = Layout.PLAIN;
    List<String> match = List.of();
    List<String> exclude = List.of();
    Unit unit = Unit.DIRECTORY;
    List<String> landmarks = List.of();
    @Nullable Duration olderThan;
    AgeBy ageBy = AgeBy.TREE;
    boolean trustMtime;
    @Nullable Double headroom;
    @Nullable Double high;
    @Nullable Double low;
    @Nullable Long minFree;
    @Nullable Long targetFree;
    @Nullable Long maxSize;
    @Nullable Long maxCount;
    long keepNewest;
    GroupBy groupBy = GroupBy.ROOT;
    Duration minAge = Duration.ofMinutes(10);
    @Nullable Long maxRemovals;
    boolean trustProcesses;
    @Nullable String liveCommand;
    boolean allowEmptyList;
    List<String> companions = List.of();
    @Nullable String kubeNode;
    boolean unmountCsi;
    @Nullable BytePath nomadStateDir;
    @Nullable Duration grace;
    @Nullable String beforeDelete;
    @Nullable String beforeDeleteUser;
    Duration beforeDeleteTimeout = Duration.ofMinutes(10);
    @Nullable Options options;

    Values(BytePath path) {
      this.path = path;
    }

    Values copy() {
      try {
        return (Values) clone();
      } catch (CloneNotSupportedException impossible) {
        throw new AssertionError(impossible);
      }
    }

    void check() {
      require(path.isAbsolute(), "a root must be absolute");
      require(isAge(olderThan) && isAge(minAge), "an age must be from zero to a century");
      require(isShare(headroom) && isShare(high) && isShare(low), "a share must be from 0 to 1");
      require(
          isCount(minFree)
              && isCount(keepNewest)
              && isCount(maxSize)
              && isCount(maxCount)
              && isCount(maxRemovals),
          "a limit must not be negative");
      require(headroom == null || olderThan != null, "headroom needs olderThan too");
      require(
          high == null ? low == null : low != null && low <= high,
          "high and low need each other, and low must not be above high");
      require(
          minFree == null ? targetFree == null : targetFree != null && targetFree >= minFree,
          "minFree and targetFree need each other, and targetFree must not be below minFree");
      require(maxCount == null || keepNewest <= maxCount, "keepNewest must not be above maxCount");
      require(options == null || !options.force(), "a sweep never forces");
      require(
          layout != Layout.KUBELET || liveCommand != null || kubeNode != null,
          "the kubelet layout needs liveCommand or kubeNode");
      require(kubeNode == null || layout == Layout.KUBELET, "kubeNode needs the kubelet layout");
      require(
          nomadStateDir == null || (layout == Layout.NOMAD && nomadStateDir.isAbsolute()),
          "nomadStateDir must be absolute, and needs the nomad layout");
      require(isAge(grace), "a grace must be from zero to a century");
      require(
          grace == null || grace.isZero() || layout != Layout.KUBELET,
          "the kubelet layout allows no grace");
      require(
          isAge(beforeDeleteTimeout) && !beforeDeleteTimeout.isZero(),
          "beforeDeleteTimeout must be above zero, and at most a century");
      require(
          layout == Layout.PLAIN || (unit == Unit.DIRECTORY && landmarks.isEmpty()),
          "unit and landmarks need the plain layout");
      require(unit == Unit.DIRECTORY || landmarks.isEmpty(), "landmarks need the unit DIRECTORY");
      require(
          unit != Unit.FILE
              || ((grace == null || grace.isZero())
                  && beforeDelete == null
                  && companions.isEmpty()
                  && ageBy != AgeBy.DIR
                  && keepNewest == 0
                  && groupBy == GroupBy.ROOT),
          "the unit FILE allows no grace, beforeDelete, companions, groupBy, keepNewest or age by DIR");
    }

    private static boolean isAge(@Nullable Duration age) {
      return age == null || (!age.isNegative() && age.compareTo(LONGEST) <= 0);
    }

    private static boolean isShare(@Nullable Double share) {
      return share == null || (share >= 0 && share <= 1);
    }

    private static boolean isCount(@Nullable Long count) {
      return count == null || count >= 0;
    }

    private static void require(boolean holds, String otherwise) {
      if (!holds) {
        throw new IllegalArgumentException(otherwise);
      }
    }
  }

  private final Values values;

  private Root(Values values) {
    this.values = values;
  }

  /** Returns a builder for this directory, which may be reached through links. */
  public static Builder at(BytePath path) {
    return new Builder(path);
  }

  /** Like {@link #at(BytePath)}. */
  public static Builder at(Path path) {
    return at(BytePath.of(path.toAbsolutePath()));
  }

  /** Returns the directory, as it was given. */
  public BytePath path() {
    return values.path;
  }

  /** Returns the layout. */
  public Layout layout() {
    return values.layout;
  }

  /** Returns the patterns that choose or narrow the sandboxes. */
  public List<String> match() {
    return values.match;
  }

  /** Returns the patterns of what stays. */
  public List<String> exclude() {
    return values.exclude;
  }

  /** Returns what is aged and deleted as a whole. */
  public Unit unit() {
    return values.unit;
  }

  /** Returns the names of the entries that show a directory at any depth to be a sandbox. */
  public List<String> landmarks() {
    return values.landmarks;
  }

  /** Returns the age at which a sandbox expires. */
  public @Nullable Duration olderThan() {
    return values.olderThan;
  }

  /** Returns what gives a sandbox its age. */
  public AgeBy ageBy() {
    return values.ageBy;
  }

  /** Returns whether only modification times count, and not when files were created. */
  public boolean trustMtime() {
    return values.trustMtime;
  }

  /** Returns how much sooner sandboxes get old as the disk fills, by Mesos's formula. */
  public @Nullable Double headroom() {
    return values.headroom;
  }

  /** Returns the share of blocks or inodes above which the oldest sandboxes are deleted. */
  public @Nullable Double high() {
    return values.high;
  }

  /** Returns the share at which that stops. */
  public @Nullable Double low() {
    return values.low;
  }

  /** Returns the free bytes below which the oldest sandboxes are deleted. */
  public @Nullable Long minFree() {
    return values.minFree;
  }

  /** Returns the free bytes at which that stops. */
  public @Nullable Long targetFree() {
    return values.targetFree;
  }

  /** Returns the most bytes that the sandboxes may take. */
  public @Nullable Long maxSize() {
    return values.maxSize;
  }

  /** Returns the most sandboxes that there may be. */
  public @Nullable Long maxCount() {
    return values.maxCount;
  }

  /** Returns how many of the newest sandboxes are kept despite age, budgets and pressure. */
  public long keepNewest() {
    return values.keepNewest;
  }

  /** Returns what the budgets and {@link #keepNewest} apply to. */
  public GroupBy groupBy() {
    return values.groupBy;
  }

  /** Returns the age below which neither pressure nor a budget takes a sandbox. */
  public Duration minAge() {
    return values.minAge;
  }

  /** Returns the most sandboxes that one sweep removes. */
  public @Nullable Long maxRemovals() {
    return values.maxRemovals;
  }

  /** Returns whether processes alone decide where the layout cannot tell that a job has ended. */
  public boolean trustProcesses() {
    return values.trustProcesses;
  }

  /** Returns the command that lists what is live. */
  public @Nullable String liveCommand() {
    return values.liveCommand;
  }

  /** Returns whether the live command may print nothing. Otherwise that is a failure. */
  public boolean allowEmptyList() {
    return values.allowEmptyList;
  }

  /** Returns the suffixes that make siblings one sandbox. */
  public List<String> companions() {
    return values.companions;
  }

  /** Returns Nomad's {@code client.state_dir}, or null if that is {@code client} in the root. */
  public @Nullable BytePath nomadStateDir() {
    return values.nomadStateDir;
  }

  /** Returns the node whose pods the API server is asked for. */
  public @Nullable String kubeNode() {
    return values.kubeNode;
  }

  /** Returns whether an orphaned pod's CSI volume may be unmounted without its driver. */
  public boolean unmountCsi() {
    return values.unmountCsi;
  }

  /** Returns how long an expired sandbox is set aside before it is deleted. */
  public @Nullable Duration grace() {
    return values.grace;
  }

  /** Returns the command that must succeed in a tree before it is set aside or deleted. */
  public @Nullable String beforeDelete() {
    return values.beforeDelete;
  }

  /** Returns the name or number of the user who runs that command, if not the tree's owner. */
  public @Nullable String beforeDeleteUser() {
    return values.beforeDeleteUser;
  }

  /** Returns how long that command may take. */
  public Duration beforeDeleteTimeout() {
    return values.beforeDeleteTimeout;
  }

  /** Returns how trees are removed here, if not as the service does. */
  public @Nullable Options options() {
    return values.options;
  }

  /** Builds a {@link Root}. A limit that is null does not apply. */
  public static final class Builder {

    private final Values values;

    private Builder(BytePath path) {
      values = new Values(path);
    }

    /** Sets the layout: plain unless set. */
    public Builder layout(Layout layout) {
      values.layout = layout;
      return this;
    }

    /** Sets the patterns that choose or narrow the sandboxes. */
    public Builder match(List<String> match) {
      values.match = List.copyOf(match);
      return this;
    }

    /** Sets the patterns of what stays. */
    public Builder exclude(List<String> exclude) {
      values.exclude = List.copyOf(exclude);
      return this;
    }

    /** Sets what is aged and deleted as a whole: a directory unless set. */
    public Builder unit(Unit unit) {
      values.unit = unit;
      return this;
    }

    /** Sets the names of the entries that show a directory at any depth to be a sandbox. */
    public Builder landmarks(List<String> landmarks) {
      values.landmarks = List.copyOf(landmarks);
      return this;
    }

    /** Sets the age at which a sandbox expires. */
    public Builder olderThan(@Nullable Duration olderThan) {
      values.olderThan = olderThan;
      return this;
    }

    /** Sets what gives a sandbox its age: its whole tree unless set. */
    public Builder ageBy(AgeBy ageBy) {
      values.ageBy = ageBy;
      return this;
    }

    /** Sets whether only modification times count, and not when files were created. */
    public Builder trustMtime(boolean trustMtime) {
      values.trustMtime = trustMtime;
      return this;
    }

    /** Sets how much sooner sandboxes get old as the disk fills, by Mesos's formula. */
    public Builder headroom(@Nullable Double headroom) {
      values.headroom = headroom;
      return this;
    }

    /** Sets the share of blocks or inodes above which the oldest sandboxes are deleted. */
    public Builder high(@Nullable Double high) {
      values.high = high;
      return this;
    }

    /** Sets the share at which that stops. */
    public Builder low(@Nullable Double low) {
      values.low = low;
      return this;
    }

    /** Sets the free bytes below which the oldest sandboxes are deleted. */
    public Builder minFree(@Nullable Long minFree) {
      values.minFree = minFree;
      return this;
    }

    /** Sets the free bytes at which that stops. */
    public Builder targetFree(@Nullable Long targetFree) {
      values.targetFree = targetFree;
      return this;
    }

    /** Sets how many of the newest sandboxes are kept despite age, budgets and pressure. */
    public Builder keepNewest(long keepNewest) {
      values.keepNewest = keepNewest;
      return this;
    }

    /** Sets what the budgets and {@link #keepNewest} apply to: the whole root unless set. */
    public Builder groupBy(GroupBy groupBy) {
      values.groupBy = groupBy;
      return this;
    }

    /** Sets the most bytes that the sandboxes may take. */
    public Builder maxSize(@Nullable Long maxSize) {
      values.maxSize = maxSize;
      return this;
    }

    /** Sets the most sandboxes that there may be. */
    public Builder maxCount(@Nullable Long maxCount) {
      values.maxCount = maxCount;
      return this;
    }

    /**
     * Sets the age below which neither pressure nor a budget takes a sandbox: 10 minutes unless
     * set.
     */
    public Builder minAge(Duration minAge) {
      values.minAge = minAge;
      return this;
    }

    /** Sets the most sandboxes that one sweep removes. */
    public Builder maxRemovals(@Nullable Long maxRemovals) {
      values.maxRemovals = maxRemovals;
      return this;
    }

    /** Sets whether processes alone decide where the layout cannot tell that a job has ended. */
    public Builder trustProcesses(boolean trustProcesses) {
      values.trustProcesses = trustProcesses;
      return this;
    }

    /** Sets the command that lists what is live. */
    public Builder liveCommand(@Nullable String liveCommand) {
      values.liveCommand = liveCommand;
      return this;
    }

    /** Sets whether the live command may print nothing. Otherwise that is a failure. */
    public Builder allowEmptyList(boolean allowEmptyList) {
      values.allowEmptyList = allowEmptyList;
      return this;
    }

    /** Sets the suffixes that make siblings one sandbox. */
    public Builder companions(List<String> companions) {
      values.companions = List.copyOf(companions);
      return this;
    }

    /** Sets Nomad's {@code client.state_dir}, the directory of its {@code state.db}. */
    public Builder nomadStateDir(@Nullable BytePath nomadStateDir) {
      values.nomadStateDir = nomadStateDir;
      return this;
    }

    /** Sets the node whose pods the API server is asked for. */
    public Builder kubeNode(@Nullable String kubeNode) {
      values.kubeNode = kubeNode;
      return this;
    }

    /** Sets whether an orphaned pod's CSI volume may be unmounted without its driver. */
    public Builder unmountCsi(boolean unmountCsi) {
      values.unmountCsi = unmountCsi;
      return this;
    }

    /** Sets how long an expired sandbox is set aside before it is deleted. */
    public Builder grace(@Nullable Duration grace) {
      values.grace = grace;
      return this;
    }

    /** Sets the command that must succeed in a tree before it is set aside or deleted. */
    public Builder beforeDelete(@Nullable String beforeDelete) {
      values.beforeDelete = beforeDelete;
      return this;
    }

    /** Sets the name or number of the user who runs that command, if not the tree's owner. */
    public Builder beforeDeleteUser(@Nullable String beforeDeleteUser) {
      values.beforeDeleteUser = beforeDeleteUser;
      return this;
    }

    /** Sets how long that command may take: 10 minutes unless set. */
    public Builder beforeDeleteTimeout(Duration beforeDeleteTimeout) {
      values.beforeDeleteTimeout = beforeDeleteTimeout;
      return this;
    }

    /**
     * Sets how trees are removed here, if not as the service does. A service that runs dry still
     * does.
     */
    public Builder options(@Nullable Options options) {
      values.options = options;
      return this;
    }

    /**
     * Returns the root. Its patterns, command, suffixes and node name are checked when a service
     * takes it.
     *
     * @throws IllegalArgumentException if a value is out of range, or lacks its partner
     */
    public Root build() {
      values.check();
      return new Root(values.copy());
    }
  }
}
