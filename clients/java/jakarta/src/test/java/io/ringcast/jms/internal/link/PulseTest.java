package io.ringcast.jms.internal.link;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Heartbeats and timeouts, tick by tick. */
class PulseTest {
  /** The times, up to 40 s, of each verdict on a link where no byte moves. */
  private static List<Long> times(Pulse pulse, boolean isAwaited, Pulse.Verdict verdict) {
    List<Long> times = new ArrayList<>();
    for (long nowMs = pulse.tickMs(); nowMs <= 40_000; nowMs += pulse.tickMs()) {
      if (pulse.tick(0, 0, isAwaited) == verdict) {
        times.add(nowMs);
      }
    }
    return times;
  }

  @Test
  void anIdleLinkSendsHeartbeatsUntilItGivesUp() {
    assertEquals(
        List.of(5_000L, 10_000L, 15_000L),
        times(new Pulse(5_000, 17_500), false, Pulse.Verdict.SEND_HEARTBEAT));
    assertEquals(17_500, times(new Pulse(5_000, 17_500), false, Pulse.Verdict.GIVE_UP).get(0));
  }

  @Test
  void withHeartbeatsOffOnlyAWaitingCallProbesAndGivesUp() {
    assertEquals(List.of(), times(new Pulse(0, 0), false, Pulse.Verdict.GIVE_UP));
    assertEquals(List.of(10_000L), times(new Pulse(0, 0), true, Pulse.Verdict.PROBE));
    assertEquals(30_000, times(new Pulse(0, 0), true, Pulse.Verdict.GIVE_UP).get(0));
  }

  @Test
  void anyByteIsASignOfLife() {
    Pulse pulse = new Pulse(0, 1_000);
    for (int tick = 0; tick < 100; tick++) {
      assertEquals(Pulse.Verdict.NOTHING, pulse.tick(tick / 3, 0, true));
    }
  }
}
