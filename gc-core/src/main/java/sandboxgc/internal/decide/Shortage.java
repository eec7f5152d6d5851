package sandboxgc.internal.decide;

/** What a budget or a disk can be short of, in the order in which a purge of files makes it up. */
public enum Shortage {
  /** Room for files, under {@code max-count}. */
  FILES(Demand.COUNT),
  /** Room for bytes, under {@code max-size}. */
  BYTES(Demand.SIZE),
  /** Free blocks, counted in bytes. The files that go for them free inodes too. */
  BLOCKS(Demand.PRESSURE),
  /** Free inodes. */
  INODES(Demand.PRESSURE);

  /** Nothing young goes for a disk that all of it would relieve by less than one in so many. */
  private static final int LEAST_PART = 100;

  private final Demand demand;

  Shortage(Demand demand) {
    this.demand = demand;
  }

  public Demand demand() {
    return demand;
  }

  /** Returns whether so much relief is too little to delete anything young for. */
  public static boolean isHopeless(long missing, long relief) {
    return relief < (double) missing / LEAST_PART;
  }
}
