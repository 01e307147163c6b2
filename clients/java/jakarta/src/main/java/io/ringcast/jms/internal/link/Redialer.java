package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Refusal;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * Finds the active broker during an outage. Each attempt has a thread, and a URL has one attempt at
 * a time, so a broker that hangs delays the others only briefly. Its monitor guards its state.
 */
final class Redialer {
  /**
   * How long an attempt has to itself. They do not all start at once, since two URLs may lead to
   * one broker, where a second HELLO would end the first's connection.
   */
  private static final long HEAD_START_MS = 200;

  private static final class Place {
    final ServerUrl url;
    Attempt running;
    int failures;

    Place(ServerUrl url) {
      this.url = url;
    }
  }

  private final List<ServerUrl> urls;
  private final Retries retries;
  private final Function<ServerUrl, Attempt> attempts;

  // Of the present outage.
  private final List<Place> places = new ArrayList<>();
  private long startNanos;
  private long limitMs;
  private String lastFailure;
  private Attempt.Greeting found;

  /** Why there will be no more attempts, or null. */
  private Refusal end;

  Redialer(List<ServerUrl> urls, Retries retries, Function<ServerUrl, Attempt> attempts) {
    this.urls = urls.stream().distinct().toList();
    this.retries = retries;
    this.attempts = attempts;
  }

  /** Starts an outage's clock. The broker that was lost is tried last. */
  synchronized void begin(ServerUrl lost, long timeoutMs) {
    places.clear();
    urls.forEach(url -> places.add(new Place(url)));
    Collections.rotate(places, -1 - urls.indexOf(lost));
    startNanos = System.nanoTime();
    limitMs = timeoutMs;
    lastFailure = "no broker has answered";
  }

  synchronized long outageMs() {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
  }

  /** Waits for a broker's welcome. Returns null on giving up, and {@link #end} then says why. */
  synchronized Attempt.Greeting dial() {
    while (!isDecided()) {
      // Also before the first, so that a broker that drops each new connection sees a bounded rate.
      await(retries.pauseMs(outageMs()), () -> false);
      for (Place place : places) {
        if (place.running == null && !isDecided()) {
          start(place);
          await(HEAD_START_MS, () -> place.running == null);
        }
      }
    }
    for (Place place : places) {
      if (place.running != null) {
        place.running.abandon();
        place.running = null;
      }
    }
    Attempt.Greeting greeting = found;
    found = null;
    return greeting;
  }

  synchronized Refusal end() {
    return end;
  }

  /** Ends this outage's attempts, and those of any later one. */
  synchronized void stop(Refusal reason) {
    end = end == null ? reason : end;
    notifyAll();
  }

  private boolean isDecided() {
    long outageMs = outageMs();
    int failures = places.stream().mapToInt(place -> place.failures).min().orElseThrow();
    if (found == null && (outageMs >= limitMs || retries.areSpent(failures, outageMs))) {
      stop(
          new Refusal(
              ErrorCode.CONNECTION_LOST,
              "lost the connection, and gave up reconnecting after "
                  + outageMs
                  + " ms: "
                  + lastFailure));
    }
    return found != null || end != null;
  }

  private void await(long forMs, BooleanSupplier isOver) {
    long untilMs = Math.min(limitMs, outageMs() + forMs);
    try {
      for (long left;
          !isDecided() && !isOver.getAsBoolean() && (left = untilMs - outageMs()) > 0; ) {
        wait(left);
      }
    } catch (InterruptedException interrupt) {
      stop(new Refusal(ErrorCode.CONNECTION_LOST, "the thread that reconnects was interrupted"));
    }
  }

  private void start(Place place) {
    Attempt attempt = attempts.apply(place.url);
    place.running = attempt;
    Thread thread = new Thread(() -> run(place, attempt), "ringcast-redial " + place.url);
    thread.setDaemon(true);
    thread.start();
  }

  private void run(Place place, Attempt attempt) {
    try {
      succeed(place, attempt, attempt.run());
    } catch (IOException | RuntimeException cause) {
      fail(place, attempt, cause);
    }
  }

  private synchronized void succeed(Place place, Attempt attempt, Attempt.Greeting greeting) {
    if (place.running == attempt && found == null) {
      found = greeting;
      notifyAll();
    } else {
      greeting.transport().close();
    }
  }

  private synchronized void fail(Place place, Attempt attempt, Exception cause) {
    if (place.running != attempt || found != null) {
      return;
    }
    place.running = null;
    place.failures++;
    lastFailure = attempt.explain(cause);
    if (cause instanceof Attempt.Rejection it && !ErrorCode.isPassing(it.refusal.code())) {
      stop(it.refusal);
    }
    notifyAll();
  }
}
