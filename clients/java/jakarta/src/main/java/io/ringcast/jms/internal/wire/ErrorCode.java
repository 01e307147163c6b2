package io.ringcast.jms.internal.wire;

/** Why a connection ended or a request failed. A later broker may send codes that are not here. */
public final class ErrorCode {
  public static final int CLOSED = 0;
  public static final int SHUTTING_DOWN = 1;
  public static final int BAD_HANDSHAKE = 2;
  public static final int UNSUPPORTED_VERSION = 3;
  public static final int HANDSHAKE_TIMEOUT = 4;
  public static final int MALFORMED_FRAME = 5;
  public static final int FRAME_TOO_LARGE = 6;
  public static final int TRUNCATED_FRAME = 7;
  public static final int STALLED_FRAME = 8;
  public static final int PROTOCOL_VIOLATION = 9;
  public static final int HEARTBEAT_TIMEOUT = 10;
  public static final int SLOW_CONSUMER = 11;
  public static final int TOO_MANY_CONNECTIONS = 12;
  public static final int CONNECTION_LOST = 13;
  public static final int CLIENT_ID_IN_USE = 14;
  public static final int STORE_FAILED = 15;
  public static final int BAD_LOGIN = 16;
  public static final int TOO_MANY_LOGINS = 17;
  public static final int DISCONNECTED_BY_ADMIN = 18;
  public static final int SESSION_IN_USE = 19;
  public static final int INVALID_NAME = 100;
  public static final int NO_SUCH_DESTINATION = 101;
  public static final int MESSAGE_TOO_LARGE = 102;
  public static final int STORE_FULL = 103;
  public static final int OUT_OF_MEMORY = 104;
  public static final int LIMIT_EXCEEDED = 105;
  public static final int DURABLE_IN_USE = 106;
  public static final int NO_SUCH_DURABLE = 107;
  public static final int INVALID_SELECTOR = 108;
  public static final int DESTINATION_FULL = 109;
  public static final int NOT_PERMITTED = 110;
  public static final int DESTINATION_IN_USE = 111;
  public static final int NOT_AUTHORIZED = 112;
  public static final int BAD_COMMAND = 113;
  public static final int NOT_FOUND = 114;
  public static final int ALREADY_EXISTS = 115;
  public static final int CHANGE_FAILED = 116;
  public static final int TOPIC_MOVED = 117;
  public static final int ROLLED_BACK = 118;

  /** The client's own, and so beyond the wire's 16 bits: multicast is required, and fails. */
  public static final int NO_MULTICAST = 1 << 16;

  private ErrorCode() {}

  /** Whether a fault-tolerant connection that ends or is refused for this reason tries again. */
  public static boolean isPassing(int code) {
    return switch (code) {
      case SHUTTING_DOWN,
          HANDSHAKE_TIMEOUT,
          TRUNCATED_FRAME,
          STALLED_FRAME,
          HEARTBEAT_TIMEOUT,
          TOO_MANY_CONNECTIONS,
          CONNECTION_LOST,
          CLIENT_ID_IN_USE,
          STORE_FAILED,
          TOO_MANY_LOGINS,
          SESSION_IN_USE ->
          true;
      default -> false;
    };
  }

  /** The name on the protocol page. */
  public static String name(int code) {
    return switch (code) {
      case CLOSED -> "closed";
      case SHUTTING_DOWN -> "shutting_down";
      case BAD_HANDSHAKE -> "bad_handshake";
      case UNSUPPORTED_VERSION -> "unsupported_version";
      case HANDSHAKE_TIMEOUT -> "handshake_timeout";
      case MALFORMED_FRAME -> "malformed_frame";
      case FRAME_TOO_LARGE -> "frame_too_large";
      case TRUNCATED_FRAME -> "truncated_frame";
      case STALLED_FRAME -> "stalled_frame";
      case PROTOCOL_VIOLATION -> "protocol_violation";
      case HEARTBEAT_TIMEOUT -> "heartbeat_timeout";
      case SLOW_CONSUMER -> "slow_consumer";
      case TOO_MANY_CONNECTIONS -> "too_many_connections";
      case CONNECTION_LOST -> "connection_lost";
      case CLIENT_ID_IN_USE -> "client_id_in_use";
      case STORE_FAILED -> "store_failed";
      case BAD_LOGIN -> "bad_login";
      case TOO_MANY_LOGINS -> "too_many_logins";
      case DISCONNECTED_BY_ADMIN -> "disconnected_by_admin";
      case SESSION_IN_USE -> "session_in_use";
      case INVALID_NAME -> "invalid_name";
      case NO_SUCH_DESTINATION -> "no_such_destination";
      case MESSAGE_TOO_LARGE -> "message_too_large";
      case STORE_FULL -> "store_full";
      case OUT_OF_MEMORY -> "out_of_memory";
      case LIMIT_EXCEEDED -> "limit_exceeded";
      case DURABLE_IN_USE -> "durable_in_use";
      case NO_SUCH_DURABLE -> "no_such_durable";
      case INVALID_SELECTOR -> "invalid_selector";
      case DESTINATION_FULL -> "destination_full";
      case NOT_PERMITTED -> "not_permitted";
      case DESTINATION_IN_USE -> "destination_in_use";
      case NOT_AUTHORIZED -> "not_authorized";
      case BAD_COMMAND -> "bad_command";
      case NOT_FOUND -> "not_found";
      case ALREADY_EXISTS -> "already_exists";
      case CHANGE_FAILED -> "change_failed";
      case TOPIC_MOVED -> "topic_moved";
      case ROLLED_BACK -> "rolled_back";
      case NO_MULTICAST -> "no_multicast";
      default -> "error_" + code;
    };
  }
}
