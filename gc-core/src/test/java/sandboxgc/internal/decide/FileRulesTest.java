package sandboxgc.internal.decide;

import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Known.HALF_FULL;
import static sandboxgc.internal.decide.Known.tenHours;
import static sandboxgc.internal.decide.ModelNode.DISK;
import static sandboxgc.internal.decide.ModelNode.NOW;
import static sandboxgc.internal.decide.ModelNode.hoursAgo;

import java.time.Instant;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.policy.Policy;

/** The rules of a root whose unit is the file. */
class FileRulesTest {
  @ParameterizedTest
  @CsvSource({
    "EXPIRY, 10, true",
    "EXPIRY,  9, false",
    "SIZE,    2, true",
    "SIZE,    1, false",
    "SIZE,   10, false",
  })
  void aBudgetTakesOnlyFilesBetweenMinAgeAndTheLimit(Demand demand, int hours, boolean goes) {
    FileRules rules = FileRules.of(root(tenHours().minAge(ofHours(2))), NOW);

    assertThat(rules.allows(demand, hoursAgo(hours))).isEqualTo(goes);
  }

  @Test
  void aBudgetIsShortOfWhatExceedsIt() {
    FileLoad load = new FileLoad(10, 100, 10, 100);

    assertThat(load.over(root(tenHours().maxCount(9L).maxSize(90L)).policy()))
        .isEqualTo(new FileLoad(1, 10, 0, 0));
    assertThat(load.over(root(tenHours().maxCount(11L).maxSize(101L)).policy()))
        .isEqualTo(FileLoad.NONE);
    assertThat(load.over(root(tenHours()).policy())).isEqualTo(FileLoad.NONE);
  }

  @Test
  void blocksAndInodesAreMissingApart() {
    SweptRoot root = root(tenHours().high(0.29).low(0.29));

    assertThat(root.missing(Shortage.BLOCKS, new DiskUsage(40, 100, 29, 100))).isEqualTo(11);
    assertThat(root.missing(Shortage.INODES, new DiskUsage(40, 100, 29, 100))).isZero();
    assertThat(root.missing(Shortage.INODES, new DiskUsage(0, 100, 5, 10))).isEqualTo(3);
    assertThat(root(tenHours().high(0.9).low(0.1)).missing(Shortage.BLOCKS, HALF_FULL)).isZero();
    assertThat(Shortage.isHopeless(300, 2)).isTrue();
    assertThat(Shortage.isHopeless(300, 3)).isFalse();
  }

  @Test
  void onlyTheLastNameOfAFileFreesSpace() {
    assertThat(FileLoad.ofName(8, 1)).isEqualTo(new FileLoad(1, 8, 1, 8));
    assertThat(FileLoad.ofName(8, 2)).isEqualTo(new FileLoad(1, 4, 0, 0));
  }

  @Test
  void loadsAddUpInEachMeasure() {
    FileLoad some = new FileLoad(1, 2, 3, 4);
    FileLoad sum = some.plus(new FileLoad(10, 20, 30, 40));

    assertThat(Stream.of(Shortage.values()).map(sum::in)).containsExactly(11L, 22L, 44L, 33L);
    assertThat(sum.less(some)).isEqualTo(new FileLoad(10, 20, 30, 40));
    assertThat(some.offDisk(new DiskUsage(9, 10, 9, 10))).isEqualTo(new DiskUsage(5, 10, 6, 10));
  }

  @Test
  void aHistogramSaysUpToWhenEveryFileIsNeededAlsoOnceItsSpansHaveWidened() {
    AgeHistogram ages = new AgeHistogram();
    assertThat(ages.allNeededBefore(1_000)).isEqualTo(Instant.MAX);
    for (int i = 0; i < 5_000; i++) {
      ages.add(NOW.plusMillis(i), 2);
    }

    assertThat(ages.allNeededBefore(1_000)).isEqualTo(NOW.plusMillis(498));
  }

  private static SweptRoot root(Root.Builder root) {
    return new SweptRoot(Policy.of(root.build()), DISK, HALF_FULL, NOW);
  }
}
