package io.ringcast.jms.internal.link;

import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The one timer thread of all links. Its tasks never wait, and it ends when there are none. */
final class Clock {
  private static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(
          1,
          task -> {
            Thread thread = new Thread(task, "ringcast-clock");
            thread.setDaemon(true);
            return thread;
          });

  static {
    TIMER.setRemoveOnCancelPolicy(true);
    TIMER.setKeepAliveTime(1, TimeUnit.SECONDS);
    TIMER.allowCoreThreadTimeOut(true);
  }

  private Clock() {}

  static Future<?> after(long delayMs, Runnable task) {
    return TIMER.schedule(task, delayMs, TimeUnit.MILLISECONDS);
  }

  static Future<?> every(long periodMs, Runnable task) {
    return TIMER.scheduleWithFixedDelay(task, periodMs, periodMs, TimeUnit.MILLISECONDS);
  }
}
