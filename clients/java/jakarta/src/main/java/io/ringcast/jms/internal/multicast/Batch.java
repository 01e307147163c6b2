package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.RingcastDestination;
import java.util.Arrays;
import java.util.function.BiFunction;

/**
 * A run of one channel's messages for one consumer, still encoded. Its room is free again once
 * every message has been taken.
 */
public final class Batch {

  private final Pages.Page page;
  private final int first;
  private final int end;
  private int next;

  Batch(Pages.Page page, int first, int end) {
    this.page = page;
    this.first = first;
    this.end = end;
    this.next = first;
  }

  public boolean isEmpty() {
    return next == end;
  }

  /** The next message. It has its own bytes, so an application that keeps it keeps no more. */
  public <T> T take(BiFunction<byte[], RingcastDestination, T> wrap) {
    int start = next == 0 ? 0 : page.ends[next - 1];
    byte[] bytes = Arrays.copyOfRange(page.bytes, start, page.ends[next]);
    var topic = page.topics[next];
    advance();
    return wrap.apply(bytes, topic);
  }

  void dropBefore(long sequence) {
    while (!isEmpty() && page.sequences[next] < sequence) {
      advance();
    }
  }

  private void advance() {
    if (++next == end) {
      page.taken.addAndGet(end - first);
    }
  }
}
