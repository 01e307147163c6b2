package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.RingcastDestination;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The bounded memory in which one consumer's multicast waits to be read. Messages are packed into
 * pages that are used again, so a backlog gives the garbage collector next to nothing to trace.
 */
final class Pages {
  static final int MAX_BYTES = 64 << 20;

  /** Pages start small, for a connection may have a subscriber for each of thousands of topics. */
  private static final int FIRST_PAGE_BYTES = 1 << 10;

  private static final int PAGE_BYTES = 64 << 10;
  private static final int BYTES_PER_SLOT = 64;
  private static final int SLOT_BYTES = 16;
  private static final int MAX_SPARE_PAGES = 16;

  static final class Page {
    final byte[] bytes;
    final int[] ends;
    final long[] sequences;
    final RingcastDestination[] topics;

    /** How many of its messages the consumer is done with. */
    final AtomicInteger taken = new AtomicInteger();

    private int count;
    private int used;

    private Page(int capacity) {
      int slots = capacity > PAGE_BYTES ? 1 : capacity / BYTES_PER_SLOT;
      bytes = new byte[capacity];
      ends = new int[slots];
      sequences = new long[slots];
      topics = new RingcastDestination[slots];
    }

    private long memoryBytes() {
      return bytes.length + (long) SLOT_BYTES * ends.length;
    }
  }

  private final ArrayDeque<Page> unread = new ArrayDeque<>();
  private final ArrayDeque<Page> spare = new ArrayDeque<>();
  private long unreadBytes;
  private int nextPageBytes = FIRST_PAGE_BYTES;
  private Page page = new Page(0);

  /** How many of the page's messages are in batches. */
  private int batched;

  boolean fits(int length) {
    return page.count < page.ends.length && length <= page.bytes.length - page.used;
  }

  /** Starts a page that fits the message, unless the limit is reached. Take the batch first. */
  boolean turn(int length) {
    while (!unread.isEmpty() && unread.peek().taken.get() == unread.peek().count) {
      Page read = unread.poll();
      unreadBytes -= read.memoryBytes();
      if (read.bytes.length == PAGE_BYTES && spare.size() < MAX_SPARE_PAGES) {
        spare.push(read);
      }
    }
    if (unreadBytes >= MAX_BYTES) {
      return false;
    }
    page =
        length <= PAGE_BYTES && !spare.isEmpty()
            ? spare.pop()
            : new Page(Math.max(length, nextPageBytes));
    page.taken.set(0);
    page.count = 0;
    page.used = 0;
    batched = 0;
    nextPageBytes = Math.min(2 * nextPageBytes, PAGE_BYTES);
    unread.add(page);
    unreadBytes += page.memoryBytes();
    return true;
  }

  /** Adds a message that {@link #fits}. */
  void add(RingcastDestination topic, long sequence, byte[] bytes, int offset, int length) {
    Page open = page;
    int slot = open.count++;
    System.arraycopy(bytes, offset, open.bytes, open.used, length);
    open.used += length;
    open.ends[slot] = open.used;
    open.sequences[slot] = sequence;
    open.topics[slot] = topic;
  }

  /** The messages added since the last batch, or null. */
  Batch takeBatch() {
    if (batched == page.count) {
      return null;
    }
    Batch batch = new Batch(page, batched, page.count);
    batched = page.count;
    return batch;
  }
}
