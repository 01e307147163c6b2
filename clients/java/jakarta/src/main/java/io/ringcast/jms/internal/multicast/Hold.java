package io.ringcast.jms.internal.multicast;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/**
 * What multicast brings a consumer while its snapshot is open. It waits here until the broker has
 * said where the snapshot cuts each channel. The consumer's {@link Pages} bound it.
 */
final class Hold {
  private static final class Item {
    final int channel;

    /** Null for a loss: of so many messages, all before {@code end}. */
    final Batch batch;

    long lost;
    long end;

    Item(int channel, Batch batch) {
      this.channel = channel;
      this.batch = batch;
    }
  }

  private final List<Item> items = new ArrayList<>();

  /** For each channel, the loss that no message has followed yet. */
  private final Map<Integer, Item> openLosses = new HashMap<>();

  /** For each channel, the first sequence number that the snapshot does not cover. */
  private final Map<Integer, Long> cuts = new HashMap<>();

  void cut(int channel, long sequence) {
    cuts.merge(channel, sequence, Math::max);
  }

  long cutOf(int channel) {
    return cuts.getOrDefault(channel, 0L);
  }

  void add(int channel, Batch batch) {
    openLosses.remove(channel);
    items.add(new Item(channel, batch));
  }

  void lose(int channel, long first, long end) {
    Item loss = openLosses.get(channel);
    if (loss == null) {
      loss = new Item(channel, null);
      openLosses.put(channel, loss);
      items.add(loss);
    }
    loss.lost += end - first;
    loss.end = end;
  }

  /** Drops what has come on a channel that turns out not to be the consumer's. */
  void discard(int channel) {
    openLosses.remove(channel);
    for (Item item : items) {
      if (item.channel == channel && item.batch != null) {
        item.batch.dropBefore(Long.MAX_VALUE);
      }
    }
    items.removeIf(item -> item.channel == channel);
  }

  /** Hands out, in order, all that is not before a cut. */
  void release(Consumer<Batch> messages, LongConsumer gaps) {
    for (Item item : items) {
      long cut = cutOf(item.channel);
      if (item.batch != null) {
        item.batch.dropBefore(cut);
        if (!item.batch.isEmpty()) {
          messages.accept(item.batch);
        }
      } else if (item.end > cut) {
        gaps.accept(Math.min(item.lost, item.end - cut));
      }
    }
  }
}
