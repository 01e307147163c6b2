package io.ringcast.jms.internal.wire;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** A frame from the broker, decoded. */
public sealed interface BrokerFrame {
  record Welcome(
      int version,
      long features,
      String serverName,
      byte[] sessionToken,
      int window,
      int largestBody,
      int heartbeatMillis,
      int timeoutMillis,
      int confirmationPolicy,
      long connectionId,
      long publisherMark,
      long reconnectTimeoutMillis)
      implements BrokerFrame {
    // Which NON_PERSISTENT sends ask for confirmation.
    public static final int CONFIRM_NEVER = 0;
    public static final int CONFIRM_TEMPORARY = 1;
    public static final int CONFIRM_ALWAYS = 2;

    public boolean isFaultTolerant() {
      return (features & ClientFrames.FAULT_TOLERANT) != 0;
    }
  }

  record Done(int request) implements BrokerFrame {}

  record Failed(int request, Refusal refusal) implements BrokerFrame {}

  record Window(int bytes) implements BrokerFrame {}

  record Confirm(int producer, long nextSequence) implements BrokerFrame {}

  record Refuse(int producer, long firstSequence, int count, Refusal refusal)
      implements BrokerFrame {}

  record Pause(int producer, int alias) implements BrokerFrame {}

  record Resume(int producer, int alias) implements BrokerFrame {}

  record Subscribed(int request, int prefetch, int window) implements BrokerFrame {
    /** The prefetch that means that messages are not counted: 4,294,967,295 on the wire. */
    public static final int NOT_COUNTED = -1;
  }

  /** {@code records} is the very input that the frame was read from, at its first record. */
  record Deliver(int consumer, Input records) implements BrokerFrame {}

  record Join(
      int consumer,
      int channel,
      String name,
      InetAddress group,
      int port,
      InetAddress brokerInterface,
      long streamId,
      long token,
      long firstDatagram,
      long firstSequence)
      implements BrokerFrame {}

  record StreamEnd(int channel, long nextSequence) implements BrokerFrame {}

  record Statistic(int request, String name, long value, Map<String, String> labels)
      implements BrokerFrame {}

  record SnapshotAt(int consumer, int channel, long sequence) implements BrokerFrame {}

  record End(int consumer) implements BrokerFrame {}

  record Answer(int request, byte[] piece) implements BrokerFrame {}

  record Cancel(int consumer, Refusal refusal) implements BrokerFrame {}

  record Heartbeat() implements BrokerFrame {}

  record Close(Refusal refusal) implements BrokerFrame {}

  /**
   * Decodes a frame's payload, ignoring any fields that a later version has appended.
   *
   * @throws MalformedException if the type is not a broker's, or the payload does not fit it
   */
  static BrokerFrame read(int type, Input in) {
    return switch (type) {
      case FrameType.DELIVER -> new Deliver(in.varint32(), in);
      case FrameType.WELCOME -> welcome(in);
      case FrameType.DONE -> new Done(in.varint32());
      case FrameType.FAILED -> new Failed(in.varint32(), Refusal.read(in));
      case FrameType.WINDOW -> new Window(in.varint32());
      case FrameType.CONFIRM -> new Confirm(in.varint32(), in.varint());
      case FrameType.REFUSE ->
          new Refuse(in.varint32(), in.varint(), in.varint32(), Refusal.read(in));
      case FrameType.PAUSE -> new Pause(in.varint32(), in.varint32());
      case FrameType.RESUME -> new Resume(in.varint32(), in.varint32());
      case FrameType.SUBSCRIBED -> new Subscribed(in.varint32(), in.varint32(), in.varint32());
      case FrameType.JOIN ->
          new Join(
              in.varint32(),
              in.varint32(),
              in.text(),
              address(in),
              in.u16(),
              address(in),
              in.u64(),
              in.u64(),
              in.varint(),
              in.varint());
      case FrameType.STREAM_END -> new StreamEnd(in.varint32(), in.varint());
      case FrameType.STATISTIC -> new Statistic(in.varint32(), in.text(), in.varint(), labels(in));
      case FrameType.SNAPSHOT_AT -> new SnapshotAt(in.varint32(), in.varint32(), in.varint());
      case FrameType.END -> new End(in.varint32());
      case FrameType.ANSWER -> new Answer(in.varint32(), in.bytes());
      case FrameType.CANCEL -> new Cancel(in.varint32(), Refusal.read(in));
      case FrameType.HEARTBEAT -> new Heartbeat();
      case FrameType.CLOSE -> new Close(Refusal.read(in));
      default -> throw new MalformedException("a broker does not send " + FrameType.name(type));
    };
  }

  private static Welcome welcome(Input in) {
    if (in.u32() != ClientFrames.MAGIC) {
      throw new MalformedException("the peer is not a Ringcast broker");
    }
    int version = in.u16();
    long features = in.varint();
    return new Welcome(
        version,
        features,
        in.text(),
        in.bytes(),
        in.varint32(),
        in.varint32(),
        in.varint32(),
        in.varint32(),
        in.u8(),
        in.u64(),
        in.u64(),
        (features & ClientFrames.FAULT_TOLERANT) == 0 ? 0 : in.varint());
  }

  private static InetAddress address(Input in) {
    int start = in.skip(4);
    try {
      return InetAddress.getByAddress(Arrays.copyOfRange(in.array(), start, start + 4));
    } catch (UnknownHostException e) {
      throw new AssertionError("any four bytes are an address", e);
    }
  }

  private static Map<String, String> labels(Input in) {
    Map<String, String> labels = new LinkedHashMap<>();
    for (int left = in.u8(); left > 0; left--) {
      labels.put(in.text(), in.text());
    }
    return labels;
  }
}
