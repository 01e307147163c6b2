package io.ringcast.jms.internal.wire;

/** The types of frame, and the sizes that hold for all of them. */
public final class FrameType {
  /** A frame opens with a {@code u24} length and a {@code u8} type. */
  public static final int HEADER_BYTES = 4;

  public static final int MAX_FIRST_PAYLOAD_BYTES = 4 * 1024;
  public static final int MAX_PAYLOAD_BYTES = 256 * 1024;

  public static final int HEARTBEAT = 0x00;
  public static final int HELLO = 0x01;
  public static final int OPEN_PRODUCER = 0x02;
  public static final int CLOSE_PRODUCER = 0x03;
  public static final int PUBLISH = 0x04;
  public static final int SUBSCRIBE = 0x05;
  public static final int UNSUBSCRIBE = 0x06;
  public static final int CREDIT = 0x07;
  public static final int ACK = 0x08;
  public static final int DRAIN = 0x09;
  public static final int LOOKUP = 0x0a;
  public static final int MOVE_TO_TCP = 0x0b;
  public static final int ANNOUNCE_NAMES = 0x0c;
  public static final int STATISTICS = 0x0d;
  public static final int COMMIT = 0x0e;
  public static final int ROLL_BACK = 0x0f;
  public static final int RECOVER = 0x10;
  public static final int DELETE_DURABLE = 0x11;
  public static final int SNAPSHOT = 0x12;
  public static final int CREATE_TEMPORARY = 0x13;
  public static final int DELETE_TEMPORARY = 0x14;
  public static final int ADMIN = 0x15;
  public static final int RESOLVE = 0x16;
  public static final int REJECT = 0x17;
  public static final int COMMIT_TAGS = 0x18;
  public static final int RELEASE = 0x19;
  public static final int NUMBERED_COMMIT = 0x1a;
  public static final int OUTCOME = 0x1b;
  public static final int CLOSE = 0x7f;
  public static final int WELCOME = 0x81;
  public static final int DONE = 0x82;
  public static final int FAILED = 0x83;
  public static final int WINDOW = 0x84;
  public static final int CONFIRM = 0x85;
  public static final int REFUSE = 0x86;
  public static final int PAUSE = 0x87;
  public static final int RESUME = 0x88;
  public static final int SUBSCRIBED = 0x89;
  public static final int DELIVER = 0x8a;
  public static final int JOIN = 0x8b;
  public static final int STREAM_END = 0x8c;
  public static final int STATISTIC = 0x8d;
  public static final int SNAPSHOT_AT = 0x8e;
  public static final int END = 0x8f;
  public static final int ANSWER = 0x90;
  public static final int CANCEL = 0x91;

  private FrameType() {}

  /** The name on the protocol page. */
  public static String name(int code) {
    return switch (code) {
      case HEARTBEAT -> "HEARTBEAT";
      case HELLO -> "HELLO";
      case OPEN_PRODUCER -> "OPEN_PRODUCER";
      case CLOSE_PRODUCER -> "CLOSE_PRODUCER";
      case PUBLISH -> "PUBLISH";
      case SUBSCRIBE -> "SUBSCRIBE";
      case UNSUBSCRIBE -> "UNSUBSCRIBE";
      case CREDIT -> "CREDIT";
      case ACK -> "ACK";
      case DRAIN -> "DRAIN";
      case LOOKUP -> "LOOKUP";
      case MOVE_TO_TCP -> "MOVE_TO_TCP";
      case ANNOUNCE_NAMES -> "ANNOUNCE_NAMES";
      case STATISTICS -> "STATISTICS";
      case COMMIT -> "COMMIT";
      case ROLL_BACK -> "ROLL_BACK";
      case RECOVER -> "RECOVER";
      case DELETE_DURABLE -> "DELETE_DURABLE";
      case SNAPSHOT -> "SNAPSHOT";
      case CREATE_TEMPORARY -> "CREATE_TEMPORARY";
      case DELETE_TEMPORARY -> "DELETE_TEMPORARY";
      case ADMIN -> "ADMIN";
      case RESOLVE -> "RESOLVE";
      case REJECT -> "REJECT";
      case COMMIT_TAGS -> "COMMIT_TAGS";
      case RELEASE -> "RELEASE";
      case NUMBERED_COMMIT -> "NUMBERED_COMMIT";
      case OUTCOME -> "OUTCOME";
      case CLOSE -> "CLOSE";
      case WELCOME -> "WELCOME";
      case DONE -> "DONE";
      case FAILED -> "FAILED";
      case WINDOW -> "WINDOW";
      case CONFIRM -> "CONFIRM";
      case REFUSE -> "REFUSE";
      case PAUSE -> "PAUSE";
      case RESUME -> "RESUME";
      case SUBSCRIBED -> "SUBSCRIBED";
      case DELIVER -> "DELIVER";
      case JOIN -> "JOIN";
      case STREAM_END -> "STREAM_END";
      case STATISTIC -> "STATISTIC";
      case SNAPSHOT_AT -> "SNAPSHOT_AT";
      case END -> "END";
      case ANSWER -> "ANSWER";
      case CANCEL -> "CANCEL";
      default -> "FRAME_" + code;
    };
  }
}
