package io.ringcast.jms.internal.wire;

/** A writer for each frame that this client sends. Each appends one whole frame. */
public final class ClientFrames {
  /** The one version of the protocol that this client speaks. */
  public static final int VERSION = 1;

  /** What a PUBLISH costs of the window, beyond the length of its records. */
  public static final int PUBLISH_COST = 64;

  /** The feature bit of a connection that may come back under its session token. */
  public static final long FAULT_TOLERANT = 1;

  // The flags of SUBSCRIBE.
  public static final int NO_ACKNOWLEDGE = 1;
  public static final int ACCEPTS_MULTICAST = 2;
  public static final int SHARED = 4;
  public static final int NO_LOCAL = 8;
  public static final int BROWSE = 16;
  public static final int SNAPSHOT = 32;
  public static final int TRANSIENT = 64;
  public static final int LEASED = 128;

  /** {@code RCST}, as a little-endian {@code u32}. */
  static final int MAGIC = 0x5453_4352;

  private ClientFrames() {}

  public static void hello(
      Output out,
      int oldestVersion,
      int newestVersion,
      long features,
      String clientId,
      String user,
      String password,
      byte[] sessionToken) {
    int start = out.startFrame(FrameType.HELLO);
    out.u32(MAGIC).u16(oldestVersion).u16(newestVersion).varint(features);
    out.text(clientId).text(user).text(password).bytes(sessionToken).finishFrame(start);
  }

  public static void heartbeat(Output out) {
    out.finishFrame(out.startFrame(FrameType.HEARTBEAT));
  }

  public static void close(Output out, int code, String reason) {
    int start = out.startFrame(FrameType.CLOSE);
    out.u16(code).text(reason).finishFrame(start);
  }

  public static void publish(
      Output out,
      int producer,
      boolean confirm,
      long firstSequence,
      byte[] records,
      int offset,
      int length) {
    int start = startPublish(out, producer, confirm, firstSequence);
    out.raw(records, offset, length).finishFrame(start);
  }

  /** Opens a PUBLISH. The caller appends records, and gives the result to {@code finishFrame}. */
  public static int startPublish(Output out, int producer, boolean confirm, long firstSequence) {
    int start = out.startFrame(FrameType.PUBLISH);
    out.varint32(producer).u8(confirm ? 1 : 0).u48(firstSequence);
    return start;
  }

  /** {@code ranges} holds pairs: a first tag, then a count. */
  public static void ack(Output out, int consumer, long... ranges) {
    int start = out.startFrame(FrameType.ACK);
    out.varint32(consumer);
    finishWithVarints(out, start, ranges);
  }

  /** {@code reads} holds pairs: a consumer, then how many messages it has read. */
  public static void commit(Output out, int request, int transaction, long... reads) {
    int start = out.startFrame(FrameType.COMMIT);
    out.varint32(request).varint32(transaction);
    finishWithVarints(out, start, reads);
  }

  /** A COMMIT whose outcome can be asked for later, by its number. */
  public static void numberedCommit(
      Output out, int request, int transaction, long number, long... reads) {
    int start = out.startFrame(FrameType.NUMBERED_COMMIT);
    out.varint32(request).varint32(transaction).varint(number);
    finishWithVarints(out, start, reads);
  }

  public static void outcome(Output out, int request, long number) {
    int start = out.startFrame(FrameType.OUTCOME);
    out.varint32(request).varint(number).finishFrame(start);
  }

  public static void release(Output out, int request, int consumer, long messagesRead) {
    int start = out.startFrame(FrameType.RELEASE);
    out.varint32(request);
    out.varint32(consumer);
    finishWithVarints(out, start, messagesRead);
  }

  private static void finishWithVarints(Output out, int start, long... values) {
    for (long value : values) {
      out.varint(value);
    }
    out.finishFrame(start);
  }

  public static void openProducer(Output out, int producer, long producerId, int transaction) {
    int start = out.startFrame(FrameType.OPEN_PRODUCER);
    out.varint32(producer).u64(producerId).varint32(transaction).finishFrame(start);
  }

  public static void closeProducer(Output out, int producer) {
    int start = out.startFrame(FrameType.CLOSE_PRODUCER);
    out.varint32(producer).finishFrame(start);
  }

  public static void subscribe(
      Output out,
      int request,
      int consumer,
      boolean isQueue,
      String pattern,
      int flags,
      int prefetch,
      String subscription,
      String selector) {
    int start = out.startFrame(FrameType.SUBSCRIBE);
    out.varint32(request).varint32(consumer).kind(isQueue).text(pattern);
    out.u8(flags).varint32(prefetch).text(subscription).text(selector).finishFrame(start);
  }

  public static void unsubscribe(Output out, int request, int consumer, long messagesRead) {
    int start = out.startFrame(FrameType.UNSUBSCRIBE);
    out.varint32(request).varint32(consumer).varint(messagesRead).finishFrame(start);
  }

  public static void credit(Output out, int consumer, int messages, int bytes) {
    int start = out.startFrame(FrameType.CREDIT);
    out.varint32(consumer).varint32(messages).varint32(bytes).finishFrame(start);
  }

  public static void drain(Output out, int request, int consumer) {
    int start = out.startFrame(FrameType.DRAIN);
    out.varint32(request).varint32(consumer).finishFrame(start);
  }

  public static void lookup(Output out, int request, boolean isQueue, String name) {
    int start = out.startFrame(FrameType.LOOKUP);
    out.varint32(request).kind(isQueue).text(name).finishFrame(start);
  }

  public static void moveToTcp(Output out, int consumer, int channel, long sequence) {
    int start = out.startFrame(FrameType.MOVE_TO_TCP);
    out.varint32(consumer).varint32(channel).varint(sequence).finishFrame(start);
  }

  public static void announceNames(Output out, int channel) {
    int start = out.startFrame(FrameType.ANNOUNCE_NAMES);
    out.varint32(channel).finishFrame(start);
  }

  public static void rollBack(Output out, int transaction) {
    int start = out.startFrame(FrameType.ROLL_BACK);
    out.varint32(transaction).finishFrame(start);
  }

  public static void recover(Output out, int consumer, long messagesRead) {
    int start = out.startFrame(FrameType.RECOVER);
    out.varint32(consumer).varint(messagesRead).finishFrame(start);
  }

  public static void deleteDurable(Output out, int request, String name) {
    int start = out.startFrame(FrameType.DELETE_DURABLE);
    out.varint32(request).text(name).finishFrame(start);
  }

  public static void snapshot(Output out, int consumer) {
    int start = out.startFrame(FrameType.SNAPSHOT);
    out.varint32(consumer).finishFrame(start);
  }

  public static void createTemporary(Output out, int request, boolean isQueue, String name) {
    int start = out.startFrame(FrameType.CREATE_TEMPORARY);
    out.varint32(request).kind(isQueue).text(name).finishFrame(start);
  }

  public static void deleteTemporary(Output out, int request, boolean isQueue, String name) {
    int start = out.startFrame(FrameType.DELETE_TEMPORARY);
    out.varint32(request).kind(isQueue).text(name).finishFrame(start);
  }

  public static void resolve(Output out, int request, String name) {
    int start = out.startFrame(FrameType.RESOLVE);
    out.varint32(request).text(name).finishFrame(start);
  }
}
