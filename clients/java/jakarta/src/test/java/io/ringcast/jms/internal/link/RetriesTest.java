package io.ringcast.jms.internal.link;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** The pauses between reconnect attempts, and when the attempts are used up. */
class RetriesTest {
  private static List<Long> range(Retries retries, long outageMs) {
    LongSummaryStatistics pauses =
        LongStream.generate(() -> retries.pauseMs(outageMs)).limit(20_000).summaryStatistics();
    return List.of(pauses.getMin(), pauses.getMax());
  }

  @Test
  void pausesAreSpreadAndGrowWithTheOutageUpToTheDelay() {
    Retries retries = new Retries(4, 500, 0);
    assertEquals(List.of(10L, 20L), range(retries, 0));
    assertEquals(List.of(50L, 100L), range(retries, 400));
    assertEquals(List.of(250L, 500L), range(retries, 60_000));
    assertEquals(List.of(10L, 20L), range(new Retries(4, 0, 0), 60_000));
  }

  @Test
  void theyAreSpentOnlyAfterBothTheCountAndItsDelays() {
    Retries retries = new Retries(4, 500, 0);
    assertFalse(retries.areSpent(30, 1_999));
    assertFalse(retries.areSpent(3, 30_000));
    assertTrue(retries.areSpent(4, 2_000));
  }
}
