package io.ringcast.jms.internal.wire;

/** The kinds of note among records. A reader skips those that it does not know. */
public final class NoteKind {
  public static final int NAME = 1;
  public static final int FORGET = 2;
  public static final int PART = 3;
  public static final int GAP = 4;
  public static final int REDELIVERY = 5;
  public static final int RESTART = 6;
  public static final int LAST_VALUE = 7;

  private NoteKind() {}

  /** The name on the protocol page. */
  public static String name(int code) {
    return switch (code) {
      case NAME -> "NAME";
      case FORGET -> "FORGET";
      case PART -> "PART";
      case GAP -> "GAP";
      case REDELIVERY -> "REDELIVERY";
      case RESTART -> "RESTART";
      case LAST_VALUE -> "LAST_VALUE";
      default -> "NOTE_" + code;
    };
  }
}
